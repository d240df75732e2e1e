"""An Argo CD that is there already."""

from argocd_harness import TRUSTED, writers_of
from harness import assert_one_owner, get, kubectl, new_stack, one_per_owner, our_writes, position, refused, undisturbed

from sandbox.stack import demo_settings

EXTERNAL = {"install": "external"}


def test_stacks_share_an_argocd_and_change_none_of_its_settings(box):
    login = {"name": "charts", "url": box.private_charts_url, "username": box.username}
    guest = new_stack(box, one_per_owner("web", "web"), "guest", argocd=EXTERNAL, namePrefix="guest-")
    guest.settings |= {"chartMirror": box.private_charts_url, "repositories": [login, *TRUSTED]}
    guest.set_secret("secrets.repositories.charts.password", box.password)
    refused(guest, "the cluster has no CRD for Application")

    host = new_stack(box, {"web": one_per_owner("web", "web")["web-argocd"]}, "host", repositories=[login])
    host.set_secret("secrets.repositories.charts.password", box.password)
    host.settings["argocd"]["onRemove"] = "abandon"
    host.up()
    guest.settings["argocd"] = {**EXTERNAL, "namespace": "default"}
    refused(guest, "default holds no Argo CD", "set it to argocd")

    guest.settings["argocd"], start = EXTERNAL, position(box)
    output = guest.up().output
    assert "has no CA for charts.example.test" in output
    assert "lacks the SSH key of git.example.test" in output
    assert_one_owner(guest)
    assert "system:serviceaccount:argocd:argocd-application-controller" in writers_of(box, "guest-web-app-of-apps")
    assert guest.outputs()["credentials"] == {}

    # The stack that installed it lets go, and uses it like any other.
    host.settings["argocd"] = EXTERNAL
    with undisturbed(host, {"web", "guest-web-argocd"}):
        host.up()
    guest.destroy()
    assert [each for each in our_writes(box, start) if "/argocd/argocd-" in each] == []
    assert kubectl(box, "get", "appprojects", "-n", "argocd", "-o", "name") == "appproject.argoproj.io/platform-host\n"
    assert get(box, "secret", "platform-host.charts.helm", "argocd")
    assert get(box, "secret", "guest-platform-guest.charts.helm", "argocd") is None

    host.settings["argocd"] = demo_settings()["argocd"]
    refused(host, "has an Argo CD that this stack did not install", "set install: external")
    host.settings["argocd"] = EXTERNAL
    kubectl(box, "delete", "clusterrolebinding", "argocd-application-controller")
    refused(host, "argocd-application-controller may not write in namespace web")
