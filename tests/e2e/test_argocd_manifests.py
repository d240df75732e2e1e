"""Argo CD from upstream's own manifests."""

import json

from argocd_harness import (
    TRUSTED,
    UPSTREAM,
    WEB,
    assert_admin_can_log_in,
    assert_trusts,
    data_of,
    needs_upstream,
    node_ports,
    server_keys_survive,
    writers_of,
)
from harness import assert_one_owner, get, kubectl, new_stack, one_per_owner, refused, undisturbed

from sandbox.servers import serve_files
from sandbox.stack import demo_settings


@needs_upstream
def test_manifests_install_into_any_namespace_upgrade_in_place_and_give_way_to_helm(box):
    tools = one_per_owner("web", "web")
    tools["web-app-of-apps"]["dependsOn"] = ["web-argocd"]
    argocd = {"install": "manifests", "namespace": "gitops", "version": "v3.3.14", "expose": True}
    stack = new_stack(box, tools, argocd=argocd, repositories=TRUSTED)
    argocd = stack.settings["argocd"]
    with serve_files(UPSTREAM / "argo-cd") as url:
        argocd["manifestsUrl"] = url
        stack.up()
        assert_one_owner(stack)
        assert "system:serviceaccount:gitops:argocd-application-controller" in writers_of(box, "web-app-of-apps")
        assert node_ports(box, "argocd-server", "gitops")[443] == (8080, 30200)
        assert_trusts(box, "gitops")
        assert "github.com" in data_of(box, "argocd-ssh-known-hosts-cm", "gitops")["ssh_known_hosts"]
        login = assert_admin_can_log_in(stack, "gitops")
        _assert_fit_upstreams_crds(stack)

        argocd |= {"version": "v3.4.3", "ha": True}
        with undisturbed(stack, WEB, preview=False), server_keys_survive(box, "gitops"):
            stack.up()
    # The server is gone, so this preview can download nothing.
    stack.preview("--expect-no-changes")
    pod = get(box, "pod", "argocd-application-controller-0", "gitops")
    assert pod["spec"]["containers"][0]["image"] == "quay.io/argoproj/argocd:v3.4.3"
    assert get(box, "statefulset", "argocd-redis-ha-server", "gitops")["status"]["readyReplicas"] == 3
    assert get(box, "deployment", "argocd-redis", "gitops") is None
    assert assert_admin_can_log_in(stack, "gitops") == login

    by_helm = {**demo_settings()["argocd"], "namespace": "gitops"}
    stack.settings["argocd"] = by_helm
    refused(stack, "installed Argo CD by manifests", "Set every tool's owner to helm")
    with undisturbed(stack, WEB, preview=False):
        stack.settings |= {"argocd": None, "tools": {name: {**each, "owner": "helm"} for name, each in tools.items()}}
        stack.up()
        assert get(box, "clusterrolebinding", "argocd-server") is None
        assert get(box, "crd", "applications.argoproj.io")
        stack.settings |= {"argocd": by_helm, "tools": tools}
        stack.up()


def _assert_fit_upstreams_crds(stack):
    """What we sent, before the API server could drop an unknown field. Strict validation rejects one."""
    resources = json.loads(stack.state())["deployment"]["resources"]
    sent = [each["inputs"] for each in resources if each["type"].startswith("kubernetes:argoproj.io/")]
    assert sorted(each["kind"] for each in sent) == ["AppProject", "Application", "Application"]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": sent})
    flags = ["--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict"]
    kubectl(stack.box, "apply", *flags, "-f", "-", stdin=listed)
