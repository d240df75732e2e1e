"""Waits for workloads, and says why one is not ready."""

import time
from collections.abc import Callable, Iterable

from pulumi_playground.clients.kubernetes import Cluster
from pulumi_playground.errors import PlaygroundError
from pulumi_playground.manifests.masking import mask_text
from pulumi_playground.manifests.objects import WORKLOADS, Object, Ref, dig

Progress = Callable[[str], None]


def await_workloads(
    cluster: Cluster, refs: Iterable[Ref], deadline: float, progress: Progress = lambda _: None
) -> None:
    for ref in refs:
        for live in cluster.watch(ref, deadline):
            # A finished Job may have been cleaned up already.
            if (live is None and ref.kind == "Job") or (live and is_ready(live)):
                break
            if live and ref.kind == "Job" and _condition(live, "Failed"):
                raise PlaygroundError(f"{ref} failed{why_unready(cluster, [ref])}")
            progress(str(ref))
        else:
            raise PlaygroundError(f"{ref} did not become ready in time{why_unready(cluster, [ref])}")


def await_gone(cluster: Cluster, refs: Iterable[Ref], deadline: float, progress: Progress = lambda _: None) -> None:
    for ref in refs:
        last = None
        for last in cluster.watch(ref, deadline):
            if last is None:
                break
            progress(f"{ref} to go")
        if last:
            finalizers = ", ".join(last["metadata"].get("finalizers") or ()) or "none"
            raise PlaygroundError(f"{ref} was deleted and has not gone in time (finalizers: {finalizers})")


def is_ready(live: Object) -> bool:
    spec, status = live.get("spec") or {}, live.get("status") or {}
    if live["kind"] == "Job":
        return bool(spec.get("suspend")) or _condition(live, "Complete") is not None
    if status.get("observedGeneration", 0) < live["metadata"].get("generation", 0):
        return False
    # With OnDelete, pods of the old template are as far as the controller goes.
    rolls = dig(spec, "updateStrategy", "type") != "OnDelete" and not spec.get("paused")
    if live["kind"] == "DaemonSet":
        wanted = status.get("desiredNumberScheduled", 0)
        return bool(
            status.get("numberAvailable", 0) >= wanted
            and (not rolls or status.get("updatedNumberScheduled", 0) >= wanted)
        )
    wanted = spec.get("replicas", 1)
    to_update = wanted - (dig(spec, "updateStrategy", "rollingUpdate", "partition") or 0) if rolls else 0
    old_pods = live["kind"] == "Deployment" and rolls and status.get("replicas", 0) > status.get("updatedReplicas", 0)
    return bool(
        status.get("readyReplicas", 0) >= wanted and status.get("updatedReplicas", 0) >= to_update and not old_pods
    )


def why_unready(cluster: Cluster, refs: Iterable[Ref]) -> str:
    """The end of a message: the unready pods of these workloads, and what holds each back."""
    causes: list[str] = []
    for ref in refs:
        if ref.kind not in (*WORKLOADS, "Job") or not (live := cluster.get(ref)) or is_ready(live):
            continue
        selector = ",".join(
            f"{key}={value}" for key, value in (dig(live, "spec", "selector", "matchLabels") or {}).items()
        )
        pods = [pod for pod in cluster.find("", "Pod", ref.namespace, selector) if not _condition(pod, "Ready")]
        causes += [f"pod {ref.namespace}/{pod['metadata']['name']}: {_pod_trouble(pod)}" for pod in pods[:3]]
        if not pods and (failure := _condition(live, "ReplicaFailure") or _condition(live, "Failed")):
            causes.append(f"{ref}: {failure.get('message')}")
    return mask_text("".join(f"\n  {cause}" for cause in causes))


def _pod_trouble(pod: Object) -> str:
    status = pod.get("status") or {}
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        state = dig(container, "state", "waiting") or dig(container, "state", "terminated") or {}
        if state.get("reason") not in (None, "Completed"):
            return f"container {container['name']}: {state['reason']} {state.get('message', '')}".strip()
    failing = (each for each in status.get("conditions", ()) if each["status"] != "True")
    return next(
        (f"{each.get('reason', each['type'])} {each.get('message', '')}".strip() for each in failing), "not ready"
    )


def _condition(live: Object, name: str) -> Object | None:
    conditions = dig(live, "status", "conditions") or ()
    return next((each for each in conditions if each["type"] == name and each["status"] == "True"), None)


def soon(seconds: float, deadline: float) -> float:
    return min(deadline, time.monotonic() + seconds)
