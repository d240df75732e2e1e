"""A root chart of the user's own, and children in Git."""

import yaml
from harness import Repository, get, log_in, new_stack, refused, tool, undisturbed

from sandbox.box import CHARTS
from sandbox.snapshot import take_snapshot

EXTRA = """\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: extra, namespace: argocd}
spec:
  project: theirs
  destination: {server: https://kubernetes.default.svc, namespace: extra}
  source: {repoURL: https://charts.example.test, chart: {{ .Values.extraChart }}, targetRevision: 1.0.0}
"""
REJECT_ONCE = """\
#!/bin/sh
[ -e rejected ] && exit 0
touch rejected
unset GIT_QUARANTINE_PATH GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES
git update-ref refs/heads/main refs/heads/theirs
"""


def test_a_root_of_the_users_own_gets_every_child_and_keeps_its_extras(box):
    bootstrap = Repository(box, "bootstrap").push(
        {"root": CHARTS / "mini-root", "root/templates/extra.yaml": EXTRA}
        | {"deaf/Chart.yaml": "apiVersion: v2\nname: deaf\nversion: 1.0.0", "deaf/templates/extra.yaml": EXTRA}
    )
    stack = new_stack(box, {"web": tool("web", values={"config": {"rule": "{{ kept }}"}}), "gen": tool("generator")})
    stack.up()
    values = {"extraChart": "theirs", "applications": {"platform-web": {"syncPolicy": {"retry": {"limit": 7}}}}}
    stack.settings |= {"owner": "app-of-apps", "root": {"source": bootstrap.source(path="deaf"), "values": values}}
    refused(stack, "root.source: it does not render Application argocd/platform-")

    stack.settings["root"]["source"] = bootstrap.source(path="root")
    with undisturbed(stack):
        stack.up()
    policy = get(box, "application", "platform-web", "argocd")["spec"]["syncPolicy"]
    assert (policy["retry"]["limit"], policy["automated"]["selfHeal"]) == (7, True)
    extra = get(box, "application", "extra", "argocd")
    assert extra["spec"]["source"]["chart"] == "theirs"

    values["applications"]["platform-web"] = {"source": {"targetRevision": "2.0.0"}}
    refused(stack, "root.source: it changes sources[0].targetRevision of Application argocd/platform-web")

    stack.settings["owner"] = "helm"
    with undisturbed(stack):
        stack.up()
    assert {name: each["metadata"]["uid"] for name, each in take_snapshot(box).applications.items()} == {
        "extra": extra["metadata"]["uid"]
    }


def test_children_in_git(box):
    cluster = Repository(box, "cluster", private=True).push({"README.md": "Ours", "apps/notes.txt": "Mine"})
    stack = new_stack(box, {name: tool("generator") for name in ("stays", "moves", "goes")}, owner="app-of-apps")
    log_in(stack, git=box.private_git_url)
    stack.up()
    by_chart, in_git = stack.settings["root"], {"git": {"url": cluster.url, "path": "apps"}}

    stack.settings["root"] = in_git
    assert "write platform-goes.yaml" in stack.preview().output
    assert cluster.files() == ["README.md", "apps/notes.txt"]

    # Someone else's push lands between our fetch and our push.
    before = cluster.git("rev-parse", "main").strip()
    cluster.push({"theirs.txt": "Just in time"})
    cluster.git("branch", "theirs", "main")
    cluster.git("update-ref", "refs/heads/main", before)
    (cluster.bare / "hooks" / "pre-receive").write_text(REJECT_ONCE)
    (cluster.bare / "hooks" / "pre-receive").chmod(0o755)
    with undisturbed(stack):
        stack.up()
    ours = [f"apps/platform-{name}.yaml" for name in ("goes", "moves", "stays")]
    assert cluster.files() == ["README.md", "apps/notes.txt", *ours, "theirs.txt"]
    child = yaml.safe_load(cluster.git("show", "main:apps/platform-stays.yaml"))
    assert child["spec"]["source"]["chart"] == "generator"
    assert get(box, "application", "platform", "argocd")["spec"]["source"]["path"] == "apps"
    head = cluster.git("rev-parse", "main")
    stack.up()
    assert cluster.git("rev-parse", "main") == head

    tools = stack.settings["tools"]
    tools["moves"]["owner"] = "helm"
    del tools["goes"]
    with undisturbed(stack, {"stays", "moves"}):
        stack.up()
    assert [name for name in cluster.files() if name.endswith(".yaml")] == ["apps/platform-stays.yaml"]
    assert set(take_snapshot(box).applications) == {"platform", "platform-stays"}
    history = cluster.git("log", "--patch", "main")
    assert box.password not in history
    assert get(box, "secret", "stays", "stays")["data"]["password"] not in history

    stack.settings["root"] = by_chart
    with undisturbed(stack):
        stack.up()
    assert cluster.files() == ["README.md", "apps/notes.txt", "theirs.txt"]

    stack.settings["root"] = in_git
    stack.up()
    stack.destroy()
    assert cluster.files() == ["README.md", "apps/notes.txt", "theirs.txt"]
