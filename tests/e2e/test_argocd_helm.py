"""Argo CD as a Helm release, and what holds for every Argo CD that we install. The module is one story."""

import base64
import shutil

import pytest
from argocd_harness import (
    TRUSTED,
    WEB,
    assert_admin_can_log_in,
    assert_trusts,
    data_of,
    node_ports,
    server_keys_survive,
    writers_of,
)
from harness import (
    OWNERS,
    apply,
    assert_one_owner,
    decoded,
    eventually,
    get,
    kubectl,
    new_stack,
    one_per_owner,
    refused,
    run,
    tool,
    undisturbed,
)

from sandbox.box import CHARTS
from sandbox.stack import demo_settings

MINI = demo_settings()["argocd"]
OIDC = {"oidc": {"issuer": "https://login.example.test", "clientID": "argocd"}, "admins": ["ops"]}
CONTROLLER = "system:serviceaccount:argocd:argocd-application-controller"


@pytest.fixture(scope="module")
def story(module_box, tmp_path_factory):
    """A stack with no Argo CD, whose tools come from a private chart repository and a private Git repository."""
    box, work = module_box, tmp_path_factory.mktemp("work")
    shutil.copytree(CHARTS / "web", work / "web")
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.test"]
    for command in (["init", "-b", "main"], ["add", "."], [*author, "commit", "-m", "Add the chart"]):
        run(box, "git", *command, cwd=work)
    run(box, "git", "clone", "--bare", str(work), str(box.git_dir / "site.git"))
    source = {"repoURL": f"{box.private_git_url}/site.git", "path": "web", "targetRevision": "main"}
    tools = {name: tool("web") for name in WEB} | {f"git-{owner}": {"sources": [source]} for owner in OWNERS}
    repositories = [
        {"name": "charts", "url": box.private_charts_url, "username": box.username},
        {"name": "git", "url": box.private_git_url, "type": "git", "username": box.username},
        *TRUSTED,
    ]
    stack = new_stack(box, tools, argocd=None, chartMirror=box.private_charts_url, repositories=repositories)
    for name in ("charts", "git"):
        stack.set_secret(f"secrets.repositories.{name}.password", box.password)
    stack.up()
    return stack


def test_adding_argocd_and_moving_private_tools_to_it_is_one_run(story):
    box, tools = story.box, story.settings["tools"]
    story.settings["argocd"] = {**MINI, "expose": True, "url": "https://argocd.example.test", "sso": OIDC}
    story.set_secret("secrets.argocd.ssoClientSecret", "canary-client")
    for name, each in tools.items():
        each["owner"] = name.partition("-")[2]
    with undisturbed(story, set(tools)):
        output = story.up().output

    assert CONTROLLER in writers_of(box, "git-app-of-apps")
    assert story.outputs()["argocd"] == {"namespace": "argocd", "url": "https://argocd.example.test"}
    assert node_ports(box, "argocd-server")[443] == (8080, 30200)
    assert_trusts(box)
    project = get(box, "appproject", "platform-test", "argocd")["spec"]
    assert {each["namespace"] for each in project["destinations"]} == {"argocd", *tools} - {"web-helm", "git-helm"}
    assert set(project["sourceRepos"]) == {
        f"{box.private_git_url}/site.git",
        *(each["url"] for each in story.settings["repositories"]),
    }
    assert "$argocd-sso:ssoClientSecret" in data_of(box, "argocd-cm")["oidc.config"]
    assert decoded(get(box, "secret", "argocd-sso", "argocd"), "ssoClientSecret") == "canary-client"
    assert data_of(box, "argocd-rbac-cm")["policy.csv"] == "g, ops, role:admin\n"

    values = run(box, "helm", "get", "values", "argocd", "--namespace", "argocd").stdout
    public = output + story.state() + values + kubectl(box, "get", "configmaps,applications", "-A", "-o", "json")
    for secret in (*assert_admin_can_log_in(story), box.password, "canary-client"):
        assert secret not in public
        assert base64.b64encode(secret.encode()).decode() not in public


def test_a_new_password_and_service_leave_what_the_server_wrote(story):
    box = story.box
    story.set_secret("secrets.argocd.adminPassword", "canary-admin")
    story.settings["argocd"]["expose"] = {"serviceName": "argocd-outside"}
    with server_keys_survive(box):
        story.up()
    assert assert_admin_can_log_in(story)[0] == "canary-admin"
    assert node_ports(box, "argocd-outside") == {443: (8080, 30200)}
    assert node_ports(box, "argocd-server")[443] == (8080, None)
    eventually(lambda: get(box, "endpoints", "argocd-outside", "argocd").get("subsets"))


def test_the_root_by_itself_waits_for_each_wave_on_install_and_on_update(story):
    """No run of ours is there to order these children."""
    box = story.box

    def root(step):
        def child(name, wave, seconds):
            values = {"podAnnotations": {"sandbox/ready-after": str(seconds), "step": step}}
            source = {"repoURL": box.charts_url, "chart": "web", "targetRevision": "1.0.0"}
            return spec(name, source, values) | {"additionalAnnotations": {"argocd.argoproj.io/sync-wave": wave}}

        children = {"first": child("first", "0", 3), "second": child("second", "1", 0)}
        source = {"repoURL": box.charts_url, "chart": "mini-root", "targetRevision": "1.0.0"}
        return ours("Application", "theirs", spec("argocd", source, {"applications": children}))

    def spec(namespace, source, values):
        return {
            "project": "theirs",
            "source": {**source, "helm": {"valuesObject": values}},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": namespace},
            "syncPolicy": {"automated": {"selfHeal": True}, "syncOptions": ["CreateNamespace=true"]},
        }

    def ours(kind, name, spec):
        metadata = {"name": name, "namespace": "argocd"}
        return {"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}

    def pods(namespace, step):
        found = box.api.get(f"/api/v1/namespaces/{namespace}/pods")["items"]
        return [pod for pod in found if pod["metadata"]["annotations"]["step"] == step]

    anything = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    apply(box, ours("AppProject", "theirs", anything | {"clusterResourceWhitelist": [{"group": "*", "kind": "*"}]}))
    for step in ("install", "update"):
        apply(box, root(step))
        eventually(lambda step=step: pods("second", step))
        (first,) = pods("first", step)
        assert ("Ready", "True") in [(each["type"], each["status"]) for each in first["status"].get("conditions", ())]


def test_changes_that_would_harm_a_tool_are_refused_with_the_steps(story):
    argocd = story.settings["argocd"]
    for change, texts in [
        ({**argocd, "namespace": "elsewhere", "expose": False}, ["argocd.namespace", "Set the owner to helm"]),
        ({"install": "operator"}, ["installed Argo CD by helm", "Set every tool's owner to helm"]),
        ({"install": "external"}, ["would uninstall the very Argo CD", "onRemove: abandon"]),
        ({**argocd, "expose": True}, ["Service argocd/argocd-outside has port 30200"]),
        (None, ["needs Argo CD, and this stack has none"]),
    ]:
        secrets = story.settings["secrets"]
        story.settings["argocd"] = change
        if not (change and change.get("sso")):
            story.settings["secrets"] = {"repositories": secrets["repositories"]}
        try:
            refused(story, *texts)
        finally:
            story.settings |= {"argocd": argocd, "secrets": secrets}


def test_dropping_argocd_waits_for_the_applications_of_others_and_keeps_its_crds(story):
    box, tools = story.box, story.settings["tools"]
    story.settings["argocd"] = None
    for each in tools.values():
        each["owner"] = "helm"
    refused(story, "still serves", "Application argocd/theirs")

    for names in (["theirs"], ["first", "second"]):
        kubectl(box, "delete", "application", *names, "--namespace", "argocd")
    with undisturbed(story, set(tools)):
        story.up()
    assert get(box, "statefulset", "argocd-application-controller", "argocd") is None
    assert kubectl(box, "get", "secrets,services,applications", "--namespace", "argocd", "-o", "name") == ""
    assert get(box, "crd", "applications.argoproj.io")


def test_upstreams_chart_serves_all_three_owners_and_hands_its_secret_over(upstream_box):
    box = upstream_box
    argocd = {"expose": True, "values": {"configs": {"secret": {"createSecret": True}}}}
    stack = new_stack(box, one_per_owner("web", "web"), argocd=argocd, root=None, repositories=TRUSTED)
    assert "this stack sets no admin password" in stack.up().output
    assert_one_owner(stack)
    assert CONTROLLER in writers_of(box, "web-app-of-apps")
    assert node_ports(box, "argocd-server")[443] == (8080, 30200)
    assert_trusts(box)

    stack.settings["argocd"] = {"expose": True, "ha": True}
    with undisturbed(stack, WEB), server_keys_survive(box):
        stack.up()
    assert get(box, "statefulset", "argocd-redis-ha-server", "argocd")["status"]["readyReplicas"] == 3
    assert_admin_can_log_in(stack)
