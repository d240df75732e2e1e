"""What the end-to-end tests do and assert again and again."""

import base64
import json
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from sandbox import Sandbox
from sandbox.snapshot import compare, key_of, ownership_faults, take_snapshot, writes_since
from sandbox.stack import Stack, demo_settings

TEST_CHARTS = Path(__file__).parent.parent / "charts"
OWNERS = ("helm", "argocd", "app-of-apps")
# Starting from helm, this makes each of the six moves once.
SIX_MOVES = ("argocd", "app-of-apps", "helm", "app-of-apps", "argocd", "helm")


@contextmanager
def open_sandbox(tmp_path_factory, mirror=None):
    with Sandbox(tmp_path_factory.mktemp("box"), mirror) as box:
        box.publish(*(path.parent for path in TEST_CHARTS.glob("*/Chart.yaml")))
        yield box


def new_stack(box, tools, name="test", **settings):
    """With the sandbox's small Argo CD and root, unless `settings` say otherwise."""
    return Stack(box, name, {**demo_settings(), "timeout": 120, "tools": tools, **settings})


def tool(chart, version="1.0.0", **settings):
    return {"chart": {"name": chart, "version": version}, **settings}


def one_per_owner(prefix, chart, **settings):
    """Three tools, named <prefix>-<owner>."""
    return {f"{prefix}-{owner}": json.loads(json.dumps(tool(chart, owner=owner, **settings))) for owner in OWNERS}


def next_owner(owner, by=1):
    return OWNERS[(OWNERS.index(owner) + by) % len(OWNERS)]


def run(box, *command, stdin=None, check=True, cwd=None):
    done = subprocess.run(command, env=box.env, input=stdin, cwd=cwd, text=True, capture_output=True, check=False)
    assert done.returncode == 0 or not check, done.stderr
    return done


def kubectl(box, *arguments, stdin=None):
    return run(box, "kubectl", *arguments, stdin=stdin).stdout


def get(box, kind, name, namespace="default"):
    """None if it does not exist."""
    flags = ["--namespace", namespace, "--output=json", "--ignore-not-found", "--show-managed-fields"]
    return json.loads(kubectl(box, "get", kind, name, *flags) or "null")


def apply(box, *objects):
    kubectl(box, "apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def patch(box, kind, name, namespace, change):
    kubectl(box, "patch", kind, name, "--namespace", namespace, "--type=merge", "--patch", json.dumps(change))


def decoded(secret, key):
    return base64.b64decode(secret["data"][key]).decode()


def eventually(check, seconds=90):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.25)
    return result


def assert_one_owner(stack):
    """Argo CD may be in the middle of a comparison, so the verdict is that of a cluster at rest."""
    tools, deadline = stack.outputs()["tools"], time.monotonic() + 20
    while (faults := ownership_faults(take_snapshot(stack.box), tools)) and time.monotonic() < deadline:
        time.sleep(0.5)
    assert faults == []


@contextmanager
def undisturbed(stack, namespaces=None, *, preview=True):
    """Whatever runs inside must leave every object, pod and Secret as it was, with one owner for each tool."""
    before = take_snapshot(stack.box)
    yield before
    assert compare(stack.box, before, take_snapshot(stack.box), namespaces).disturbances == []
    assert_one_owner(stack)
    if preview:
        stack.preview("--expect-no-changes")


def move(stack, owner):
    stack.settings["owner"] = owner
    with undisturbed(stack):
        return stack.up()


def our_writes(box, position):
    """What Pulumi, helm and kubectl wrote since `position` in the audit log."""
    entries = writes_since(box, position)
    ours = [each for each in entries if each["user"]["username"] == "sandbox-admin"]
    return [f"{each['verb']} {key_of(each)}" for each in ours if not each["objectRef"]["resource"].endswith("reviews")]


def refused(stack, *texts, flags=()):
    """Runs `up` with no preview before it, which must fail with these texts, no traceback and no write."""
    position = stack.box.audit_log.stat().st_size
    result = stack.up(*flags, check=False)
    assert not result.ok, result.output
    assert "Traceback" not in result.output, result.output
    for text in texts:
        assert text in result.output, result.output
    assert our_writes(stack.box, position) == []
    return result.output
