"""Keeps objects that hold data out of reach of updates and uninstalls."""

from collections.abc import Iterable

from pulumi_playground.clients.kubernetes import Cluster
from pulumi_playground.handover.observe import claims_in
from pulumi_playground.manifests.objects import (
    CRD,
    Object,
    Ref,
    annotations,
    claim_prefixes,
    dig,
    holds_data,
    made_from_templates,
)
from pulumi_playground.manifests.stamps import KEPT, PROTECTED, SYNC_OPTIONS, Tracking, restamp


def set_free(cluster: Cluster, refs: Iterable[Ref]) -> None:
    """No owner takes these for its own afterwards, and any stack may pick them up."""
    kept = {"annotations": {KEPT: "true"}}
    cluster.each(lambda ref: cluster.edit(ref, lambda live: restamp(live, kept, None, None, Tracking())), refs)


def guard(cluster: Cluster, refs: Iterable[Ref], *, has_claims: bool, marked_keep: Iterable[Ref] = ()) -> None:
    """Argo CD also syncs when a branch or a range moves, with no run of ours to set these free first."""

    def patch(live: Object) -> Object | None:
        # The chart's own options are Argo CD's to write, and it would put them back.
        return None if SYNC_OPTIONS in annotations(live) else {"metadata": {"annotations": {SYNC_OPTIONS: PROTECTED}}}

    guarded = {*marked_keep, *(ref for ref in refs if holds_data(ref, None, has_claims=has_claims))}
    # Argo CD never prunes a CRD.
    cluster.each(lambda ref: cluster.edit(ref, patch), [ref for ref in guarded if ref.kind != CRD])


def retain_claims(cluster: Cluster, refs: Iterable[Ref]) -> None:
    """A StatefulSet with the retention policy Delete would take its claims with it."""
    retain = {"whenDeleted": "Retain", "whenScaled": "Retain"}
    for ref in refs:
        live = cluster.get(ref)
        if not live or "Delete" not in (dig(live, "spec", "persistentVolumeClaimRetentionPolicy") or {}).values():
            continue
        cluster.edit(ref, lambda _: {"spec": {"persistentVolumeClaimRetentionPolicy": retain}}, live)
        for claim in made_from_templates(claims_in(cluster, ref.namespace), claim_prefixes(live)):
            cluster.edit(claim, lambda _: {"metadata": {"ownerReferences": None}})
