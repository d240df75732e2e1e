"""One sandbox, in a path with a space, for a user who has a cluster and logins of their own."""

import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from sandbox import Sandbox
from sandbox.box import CHARTS
from sandbox.cache import cache_dir

USER_KUBECONFIG = "not a kubeconfig: any tool that reads this fails\n"


@pytest.fixture(scope="module")
def home(tmp_path_factory: pytest.TempPathFactory) -> Path:
    home = tmp_path_factory.mktemp("home")
    (home / ".kube").mkdir()
    (home / ".kube" / "config").write_text(USER_KUBECONFIG)
    return home


@pytest.fixture(scope="module")
def box(tmp_path_factory: pytest.TempPathFactory, home: Path) -> Iterator[Sandbox]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLAYGROUND_CACHE", str(cache_dir()))
        patch.setenv("HOME", str(home))
        patch.setenv("KUBECONFIG", str(home / ".kube" / "config"))
        patch.setenv("HELM_KUBECONTEXT", "production")
        with Sandbox(tmp_path_factory.mktemp("box") / "with a space") as box:
            patch.undo()
            yield box


def run(box: Sandbox, *command: str | Path, stdin: str = "", succeeds: bool = True) -> str:
    result = subprocess.run(
        command, env=box.env, cwd=box.directory, input=stdin, capture_output=True, text=True, check=False
    )
    assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
    return result.stdout if succeeds else result.stderr


def apply(box: Sandbox, *objects: dict[str, object]) -> None:
    run(box, "kubectl", "apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def wait_for(box: Sandbox, resource: str, path: str, value: str) -> None:
    run(box, "kubectl", "wait", resource, f"--for=jsonpath={{{path}}}={value}", "--timeout=90s")


def test_argocd_syncs_from_git_only_while_its_controller_has_a_pod(box: Sandbox) -> None:
    run(box, "helm", "install", "argocd", "mini-argocd", "--repo", box.charts_url, "--wait")
    work = shutil.copytree(CHARTS / "database", box.directory / "work")
    run(box, "git", "init", "--bare", box.git_dir / "apps.git")
    for command in ("init", "add .", "commit -m chart", f"push {box.git_url}/apps.git main"):
        run(box, "git", "-C", work, *command.split())
    argo = {"apiVersion": "argoproj.io/v1alpha1", "metadata": {"name": "db"}}
    here = {"server": "https://kubernetes.default.svc", "namespace": "default"}
    source = {"repoURL": f"{box.git_url}/apps.git", "path": ".", "targetRevision": "main"}
    policy = {"automated": {"selfHeal": True}, "syncOptions": ["ServerSideApply=true"]}
    spec = {"project": "db", "source": source, "destination": here, "syncPolicy": policy}
    apply(
        box,
        argo | {"kind": "AppProject", "spec": {"sourceRepos": ["*"], "destinations": [here]}},
        argo | {"kind": "Application", "spec": spec},
    )

    wait_for(box, "application/db", ".status.sync.status", "Synced")
    wait_for(box, "application/db", ".status.health.status", "Healthy")
    wait_for(box, "pvc/data-db-0", ".status.phase", "Bound")
    writes = [json.loads(line) for line in box.audit_log.read_text().split("\n")[:-1]]
    writers = {write["user"]["username"] for write in writes if "/secrets/db" in write["requestURI"]}
    assert writers == {"system:serviceaccount:default:argocd-application-controller"}

    run(box, "kubectl", "scale", "statefulset/argocd-application-controller", "--replicas=0")
    run(box, "kubectl", "wait", "--for=delete", "pod/argocd-application-controller-0")
    run(box, "kubectl", "delete", "secret/db")
    run(box, "kubectl", "annotate", "application/db", "argocd.argoproj.io/refresh=normal")
    time.sleep(1)
    assert "NotFound" in run(box, "kubectl", "get", "secret/db", succeeds=False)

    run(box, "kubectl", "scale", "statefulset/argocd-application-controller", "--replicas=1")
    run(box, "kubectl", "wait", "--for=create", "secret/db", "--timeout=90s")


def test_pods_follow_their_image_and_annotation(box: Sandbox) -> None:
    started = time.monotonic()
    run(box, "kubectl", "run", "slow", "--image=app:1", "--annotations=sandbox/ready-after=2")
    run(box, "kubectl", "run", "broken", "--image=never-ready:1")
    run(box, "kubectl", "create", "job", "once", "--image=app:1")

    run(box, "kubectl", "wait", "pod/slow", "--for=condition=Ready")
    assert time.monotonic() - started >= 2
    wait_for(box, "pod/broken", ".status.containerStatuses[0].state.waiting.reason", "ImagePullBackOff")
    wait_for(box, "job/once", ".status.succeeded", "1")


def test_private_servers_need_the_password(box: Sandbox) -> None:
    box.publish(CHARTS / "web", version="2.0.0")
    show = ("helm", "show", "chart", "web", "--repo", box.private_charts_url)
    assert "401" in run(box, *show, succeeds=False)
    assert "version: 2.0.0" in run(box, *show, "--username", box.username, "--password", box.password)

    run(box, "git", "init", "--bare", box.git_dir / "private.git")
    url = f"{box.private_git_url}/private.git"
    assert "Authentication failed" in run(box, "git", "ls-remote", url.replace("//", "//a:b@"), succeeds=False)
    run(box, "git", "ls-remote", url.replace("//", f"//{box.username}:{box.password}@"))


def test_the_relay_delays_fails_and_heals(box: Sandbox) -> None:
    with box.relay(delay=0.1) as relay:
        kubectl = ("kubectl", "--kubeconfig", relay.kubeconfig)
        started = time.monotonic()
        assert run(box, *kubectl, "get", "--raw", "/readyz") == "ok"
        # One round trip for TLS and one for the request.
        assert time.monotonic() - started >= 0.2

        relay.fail(status=503, methods=("POST",))
        assert "injected" in run(box, *kubectl, "create", "configmap", "relayed", succeeds=False)
        assert "ADDED" in run(box, *kubectl, "get", "--raw", "/api/v1/nodes?watch=true&timeoutSeconds=1")
        relay.heal()
        run(box, *kubectl, "create", "configmap", "relayed")
        assert relay.failed == 1


def test_the_users_own_settings_are_untouched(box: Sandbox, home: Path) -> None:
    (box.directory / "Pulumi.yaml").write_text("name: probe\nruntime: python\n")
    run(box, "pulumi", "stack", "init", "probe")
    run(box, "helm", "repo", "add", "sandbox", box.charts_url)
    run(box, "helm", "install", "inbox", "sandbox/inbox")
    run(box, "kubectl", "get", "deployment/inbox")

    assert (box.directory / "state" / ".pulumi" / "stacks" / "probe" / "probe.json").exists()
    assert sorted(home.rglob("*")) == [home / ".kube", home / ".kube" / "config"]
    assert (home / ".kube" / "config").read_text() == USER_KUBECONFIG
