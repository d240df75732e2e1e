"""The real engine with the policy pack: one stack that breaks every rule, and ones that keep them."""

import json
import os
import re
from pathlib import Path

import pytest
import yaml
from harness import OWNERS, get, new_stack, one_per_owner, open_sandbox, tool

from pulumi_playground.policy.rules import RULES
from sandbox.box import CHARTS
from sandbox.stack import CHECKOUT, Stack
from tests.cases import origins

MIRROR = os.environ.get("CHART_MIRROR")
PACK = CHECKOUT / "policy"
PASSWORD = "canary-Tr0ub4dor"

RISKY = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: risky}}
  template:
    metadata: {labels: {app: risky}}
    spec:
      containers: [{name: main, image: busybox, securityContext: {privileged: true}}]
"""

# Resources as any other program would declare them. A release's status is unknown in a first preview.
OTHERS = """
import os
from pulumi_kubernetes.apiextensions import CustomResource
from pulumi_kubernetes.helm.v3 import Release

web = {"chart": "web", "version": "1.0.0", "repository_opts": {"repo": os.environ["SANDBOX_CHARTS_URL"]}}
sound = Release("sound", **web, values={"password": pulumi.Output.secret("PASSWORD")})
""".replace("PASSWORD", PASSWORD)
OTHERS_MISTAKES = """
unknown = sound.status.apply(str)
Release("twice", **web, name="twice", atomic=True, description=unknown, values={"env": {"A": unknown}})
source = {"repoURL": web["repository_opts"]["repo"], "chart": "web", "targetRevision": "1.0.0"}
spec = {"project": "team", "source": {**source, "helm": {"valuesFiles": []}}, "destination": {"namespace": "default"}}
metadata = {"name": "twice", "annotations": {"note": unknown}}
CustomResource("twice", "argoproj.io/v1alpha1", "Application", metadata=metadata, spec=spec)
"""


@pytest.fixture(scope="module")
def module_box(tmp_path_factory):
    with open_sandbox(tmp_path_factory, Path(MIRROR) if MIRROR else None) as box:
        box.publish(origins.write(box.directory / "risky", origins.chart("risky", {"templates/pod.yaml": RISKY})))
        yield box


def pack_flags(stack, profile="prod", **changes):
    given = json.loads((PACK / "profiles" / f"{profile}.json").read_text())
    for key, options in changes.items():
        given[key.replace("_", "-")] = {"enforcementLevel": "mandatory", **options}
    (file := stack.directory / "profile.json").write_text(json.dumps(given))
    return f"--policy-pack={PACK}", f"--policy-pack-config={file}"


def extend_program(stack, text):
    program = stack.directory / "__main__.py"
    program.write_text(program.read_text() + text)


def violations(output):
    """Each finding's level, rule and tool."""
    blocks = re.findall(r"- \[(\w+)\] +([\w-]+) .*\n.*\n((?: {10}.*\n)+)", output)
    return {(level, rule, line.split(":")[0].strip()) for level, rule, lines in blocks for line in lines.splitlines()}


def test_every_rule_blocks_and_the_workload_rules_do_so_under_every_owner(module_box):
    box = module_box
    files = {str(file.relative_to(CHARTS)): file.read_text() for file in CHARTS.glob("web/**/*.*")}
    repository = origins.GitRepository(box.git_dir / "charts.git")
    repository.commit(files)
    in_git = {"repoURL": f"{box.git_url}/charts.git", "path": "web", "targetRevision": "HEAD"}
    risky = one_per_owner("risky", "risky", version="1.x", values={"adminPassword": PASSWORD})
    overrides = {"project": "default", "syncPolicy": {"syncOptions": ["Replace=true"]}}
    stack = new_stack(
        box,
        {
            **risky,
            "mail": {"sources": [in_git], "values": {"image": "mailhog/mailhog:v1.0.1"}},
            "child": tool("web", owner="app-of-apps", application=overrides),
        },
        "broken",
    )
    stack.settings["argocd"]["values"] = {"configs": {"cm": {"users.anonymous.enabled": True}}}
    extend_program(stack, OTHERS + OTHERS_MISTAKES)

    result = stack.preview(*pack_flags(stack, allowed_repositories={"allowed": [box.charts_url]}), check=False)

    unrendered = ["no-privileged", "no-latest-image", "resource-requests", "no-dev-mode"]
    expected = {
        **{name: ["pinned-version", "no-inline-secrets", *unrendered[:3]] for name in risky},
        "mail": ["pinned-version", "allowed-repositories", "no-dev-mode"],
        "child": ["no-default-project", "no-destructive-sync"],
        "argocd.install": ["argocd-exposure"],
        "twice": ["single-owner", "valid-sources", "no-destructive-sync", *unrendered],
    }
    assert {rule for rules in expected.values() for rule in rules} == {rule.name for rule in RULES}
    assert violations(result.output) == {("mandatory", rule, name) for name in expected for rule in expected[name]}
    assert not result.ok
    assert PASSWORD not in result.output


def test_secrets_private_charts_and_an_exemption_pass_the_prod_profile(module_box):
    box = module_box
    private = {"chart": {"repo": box.private_charts_url, "name": "database", "version": "1.0.0"}}
    tools = {f"db-{owner}": {**private, "owner": owner} for owner in OWNERS}
    tools["driver"] = {"chart": {"repo": box.charts_url, "name": "risky", "version": "1.0.0"}}
    repositories = [{"name": "private", "url": box.private_charts_url, "username": box.username}]
    stack = new_stack(box, tools, "sound", chartMirror=None, repositories=repositories)
    stack.settings["argocd"]["chart"]["repo"] = stack.settings["root"]["source"]["repoURL"] = box.charts_url
    stack.set_secret("secrets.repositories.private.password", box.password)
    stack.set_secret("secrets.db-helm.values.password", PASSWORD)
    extend_program(stack, OTHERS)
    exempt = {"exempt": {"driver": "It drives hardware"}}

    result = stack.preview(*pack_flags(stack, no_privileged=exempt, no_latest_image=exempt, resource_requests=exempt))

    assert "✅ playground" in result.output
    assert violations(result.output) == set()


def test_without_a_preview_a_range_stops_the_run_before_any_write_to_the_tool(module_box):
    stack = new_stack(module_box, {"ranged": tool("web", "1.x")}, "hurried", argocd=None, root=None)
    result = stack.up(f"--policy-pack={PACK}", check=False)
    assert not result.ok
    assert violations(result.output) == {("mandatory", "pinned-version", "ranged")}
    assert get(module_box, "namespace", "ranged") is None


@pytest.mark.skipif(not MIRROR, reason="needs CHART_MIRROR, a folder of upstream's packaged charts")
@pytest.mark.parametrize(
    ("name", "advised"), [("dev", {"mailhog", "vault"}), ("staging", {"mailhog"}), ("prod", set())]
)
def test_our_stacks_pass_their_profiles_on_upstream_charts(module_box, name, advised):
    stack = Stack(module_box, name, yaml.safe_load((CHECKOUT / "stacks" / f"Pulumi.{name}.yaml").read_text())["config"])
    result = stack.preview(*pack_flags(stack, name))
    assert "playground@" in result.output
    assert violations(result.output) == {("advisory", "no-dev-mode", each) for each in advised}
