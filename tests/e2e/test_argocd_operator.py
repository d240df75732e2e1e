"""Argo CD as an ArgoCD resource. The test plays the operator; the controller that it starts is real."""

import json

import yaml
from argocd_harness import (
    TRUSTED,
    UPSTREAM,
    assert_admin_can_log_in,
    assert_trusts,
    data_of,
    needs_upstream,
    node_ports,
    playing_operator,
    writers_of,
)
from harness import assert_one_owner, decoded, eventually, get, kubectl, new_stack, one_per_owner, refused, tool

from sandbox.processes import free_port

ALPHA = {
    "apiVersion": "argoproj.io/v1alpha1",
    "kind": "ArgoCD",
    "metadata": {"name": "argocd", "labels": {"team": "ops"}},
    "spec": {"dex": {"config": "connectors: []"}, "applicationSet": {"logFormat": "json"}},
}


def test_an_operator_that_the_stack_installs_serves_all_three_owners(box):
    stack = new_stack(box, one_per_owner("web", "web"), argocd={"install": "operator", "expose": True})
    refused(stack, "the cluster has no CRD argocds.argoproj.io", "argocd.dependsOn")

    stack.settings["tools"]["operator"] = tool("mini-operator")
    stack.settings["argocd"]["dependsOn"] = ["operator"]
    stack.preview()
    with playing_operator(box):
        stack.up()
        assert_one_owner(stack)
        assert "system:serviceaccount:argocd:argocd-application-controller" in writers_of(box, "web-app-of-apps")
        assert node_ports(box, "argocd-server")[443] == (8080, 30200)
        password, _ = assert_admin_can_log_in(stack)
        assert decoded(get(box, "secret", "argocd-cluster", "argocd"), "admin.password") == password
        assert "resource.customizations.health.argoproj.io_Application" in data_of(box, "argocd-cm")

        stack.settings["repositories"] = TRUSTED
        stack.up()
        assert_trusts(box)
        stack.preview("--expect-no-changes")
        stack.destroy()
    assert get(box, "argocd", "argocd", "argocd") is None
    eventually(lambda: not get(box, "statefulset", "argocd-application-controller", "argocd"))
    assert get(box, "crd", "applications.argoproj.io")


@needs_upstream
def test_a_v1alpha1_file_reaches_upstreams_crd_as_v1beta1_while_its_webhook_is_down(box):
    crd = yaml.load((UPSTREAM / "argocd-operator" / "argoproj.io_argocds.yaml").read_text(), yaml.CSafeLoader)
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": {"url": f"https://127.0.0.1:{free_port()}/convert"}}
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    kubectl(box, "create", "-f", "-", stdin=json.dumps(crd))
    argocd = {"install": "operator", "resourceFile": "argocd.yaml", "ha": True, "dependsOn": ["operator"]}
    stack = new_stack(box, {"operator": tool("mini-operator", values={"kinds": {"ArgoCD": ""}})}, argocd=argocd)
    file = stack.directory / "argocd.yaml"
    file.write_text(yaml.safe_dump({**ALPHA, "spec": {"server": {"insecur": True}}}))
    refused(stack, "argocd.resourceFile.spec.server.insecur", "did you mean insecure?")

    file.write_text(yaml.safe_dump(ALPHA))
    with playing_operator(box):
        output = stack.up().output
    assert "v1alpha1 is deprecated" in output
    assert "provider: dex" in output
    live = get(box, "argocds.v1beta1.argoproj.io", "argocd", "argocd")
    assert live["metadata"]["labels"]["team"] == "ops"
    assert live["spec"]["sso"] == {"provider": "dex", "dex": {"config": "connectors: []"}}
    assert (live["spec"]["ha"], live["spec"]["applicationSet"]) == ({"enabled": True}, {"logformat": "json"})
    (ours,) = (each for each in live["metadata"]["managedFields"] if each["manager"] == "pulumi-playground")
    assert (ours["operation"], ours["apiVersion"]) == ("Apply", "argoproj.io/v1beta1")
