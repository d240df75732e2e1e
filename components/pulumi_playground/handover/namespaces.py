"""Makes namespaces, and removes those that we made once nothing of value is left in them."""

from pulumi_playground.clients.kubernetes import Cluster
from pulumi_playground.handover.health import Progress, await_gone
from pulumi_playground.handover.marks import MARK
from pulumi_playground.manifests.objects import Object, Ref, annotations, group_of
from pulumi_playground.manifests.stamps import PREFIX

MADE_BY_US = f"{PREFIX}namespace"

# What Kubernetes and controllers leave in any namespace.
_LITTER_KINDS = {"Event", "Endpoints", "EndpointSlice", "Lease"}
_LITTER = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}


def make(cluster: Cluster, name: str, deadline: float, progress: Progress) -> None:
    ref = Ref("", "Namespace", "", name)
    if (live := cluster.get(ref)) and live["metadata"].get("deletionTimestamp"):
        await_gone(cluster, [ref], deadline, progress)
    elif live:
        return
    metadata = {"name": name, "annotations": {MADE_BY_US: "made"}}
    cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})


def remove_if_empty(cluster: Cluster, name: str, *, rendered: bool = False) -> str | None:
    """Returns why one of ours, or one that the chart `rendered`, had to stay."""
    ref = Ref("", "Namespace", "", name)
    live = cluster.get(ref)
    if not live or live["metadata"].get("deletionTimestamp") or not (rendered or MADE_BY_US in annotations(live)):
        return None
    discovery = cluster.discover()
    kinds = [key for key, kind in discovery.kinds.items() if kind.namespaced and {"list", "delete"} <= set(kind.verbs)]
    # Most namespaces that stay have one of the first three, which saves listing every kind.
    likely = [("", "ConfigMap"), ("", "PersistentVolumeClaim"), ("", "Secret")]
    for batch in (likely, [key for key in kinds if key not in likely and key[1] not in _LITTER_KINDS]):
        lists = cluster.each(lambda key: cluster.find(*key, name, metadata_only=True), batch)
        if found := [each for items in lists for each in items if _matters(each, cluster)]:
            # The removal of the last tool in it will look again.
            return None if any(MARK in annotations(each) for each in found) else f"it holds {Ref.of(found[0])}"
    if hidden := discovery.unavailable - {"metrics.k8s.io"}:
        return f"the API group {min(hidden)} is down, so it may hold more than can be seen"
    cluster.delete(ref)
    return None


def _matters(found: Object, cluster: Cluster) -> bool:
    metadata = found["metadata"]
    if metadata.get("deletionTimestamp") or (found["kind"], metadata["name"]) in _LITTER:
        return False
    # What has its owner in the namespace goes or stays with that owner.
    owners = [cluster.kind(group_of(owner), owner["kind"]) for owner in metadata.get("ownerReferences") or ()]
    return (
        found["kind"] == "PersistentVolumeClaim" or not owners or not all(kind and kind.namespaced for kind in owners)
    )
