"""Takes stack `demo` through all three owners on a sandbox, and shows that each move was undisturbed."""

import sys
import tempfile
from pathlib import Path

from sandbox import Sandbox, SandboxError
from sandbox.snapshot import compare, ownership_faults, take_snapshot
from sandbox.stack import Stack, demo_settings

MOVES = ("argocd", "app-of-apps", "helm")


def move(box: Sandbox, stack: Stack, owner: str) -> list[str]:
    """Returns what was disturbed."""
    print(f"\n{stack.settings['owner']} -> {owner}")
    before = take_snapshot(box)
    stack.settings["owner"] = owner
    run = stack.up()
    after = take_snapshot(box)
    found = compare(box, before, after)
    faults = ownership_faults(after, stack.outputs()["tools"])
    settled = stack.preview("--expect-no-changes", check=False).ok
    rows = {
        "objects kept": f"{found.objects_kept} of {len(before.objects)} on the cluster, by UID and audit log",
        "pods restarted": f"{len(found.pods_restarted)} of {len(before.of('pods'))}",
        "Secrets changed": f"{len(found.secrets_changed)} of {found.secrets_kept + len(found.secrets_changed)}",
        "owners": "; ".join(faults) or f"only {owner}",
        "next preview": "no changes" if settled else "shows changes",
        "seconds": f"{run.seconds:.1f}",
    }
    for title, text in rows.items():
        print(f"  {title:<16} {text}")
    return [*found.disturbances, *faults, *([] if settled else ["the next preview shows changes"])]


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="demo-") as folder, Sandbox(Path(folder)) as box:
        stack = Stack(box, "demo", demo_settings())
        print(f"Installing Argo CD and {', '.join(stack.settings['tools'])} under {stack.settings['owner']}")
        print(f"  {'seconds':<16} {stack.up().seconds:.1f}")
        disturbances = [each for owner in MOVES for each in move(box, stack, owner)]
    print("\n" + ("\n".join(["Disturbed:", *disturbances]) if disturbances else "Every move was undisturbed."))
    return 1 if disturbances else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SandboxError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
