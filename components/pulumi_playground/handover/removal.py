"""Uninstalls or abandons a tool, under whichever owner the cluster shows."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pulumi_playground.clients.kubernetes import Cluster
from pulumi_playground.errors import PlaygroundError
from pulumi_playground.handover import delete_hooks, keeping, namespaces, pausing, releases
from pulumi_playground.handover.health import await_gone
from pulumi_playground.handover.marks import Mark, write_mark
from pulumi_playground.handover.observe import claims_in, read_objects
from pulumi_playground.handover.rivals import listing
from pulumi_playground.handover.survey import Survey, take_survey
from pulumi_playground.manifests.applications import PAUSED, resources_of
from pulumi_playground.manifests.objects import (
    CRD,
    Object,
    Ref,
    claim_prefixes,
    data_among,
    dig,
    is_built_in,
    made_from_templates,
)
from pulumi_playground.manifests.stamps import TRACKING_ID, Holder

Say = Callable[[str], None]


@dataclass(frozen=True)
class Removal:
    doomed: Mapping[Ref, Object]
    kept: Mapping[Ref, Object]
    applications: tuple[Holder, ...]
    coming: tuple[Ref, ...]
    """Hook objects that do not exist yet. The delete hooks may leave some behind."""


def plan_removal(cluster: Cluster, survey: Survey, mark: Mark) -> Removal:
    """What is still the tool's own. After a change of namespace, its successor has taken some of it."""

    def listed_elsewhere(ref: Ref) -> bool:
        return any(each.ref != mark.ref for each in survey.marks_of(ref))

    applications = tuple(
        each for each in mark.applications if each in survey.applications and not listed_elsewhere(each.ref)
    )
    tracked = [ref for each in applications for ref in resources_of(survey.applications[each])]
    ours = {mark.own_release, *mark.applications}
    listed = {*mark.objects, *mark.wiring, *mark.hook_objects, *mark.kept, *tracked} - set(mark.borrowed)
    refs = {ref for ref in listed if not listed_elsewhere(ref)}
    listing_claims = cluster.start(claims_in, cluster, mark.namespace)
    live, claims = read_objects(cluster, refs), listing_claims.result()
    coming = tuple(ref for ref in mark.hook_objects if ref in refs and ref not in live)
    prefixes = [*mark.claim_prefixes, *(prefix for found in live.values() for prefix in claim_prefixes(found))]
    live |= made_from_templates(claims, prefixes)
    live = {ref: live[ref] for ref in sorted(live) if survey.holders_of(ref, live[ref]) <= ours}
    data = set() if mark.delete_data else data_among(live, claims, has_claims=mark.has_claims or bool(prefixes))
    kept = {ref: found for ref, found in live.items() if ref.kind == "Namespace" or ref in data}
    return Removal({ref: found for ref, found in live.items() if ref not in kept}, kept, applications, coming)


def remove(cluster: Cluster, namespace: str, release: str, ownership: str, say: Say) -> None:
    """Acts only while the mark names `ownership`: Pulumi also deletes the old resource of a rename or a replace."""
    survey = take_survey(cluster)
    if not (mark := survey.mark(namespace, release)):
        namespaces.remove_if_empty(cluster, namespace)
    elif mark.ownership != ownership:
        return
    elif mark.on_remove == "abandon":
        _abandon(cluster, mark, say)
    elif users := [holder for holder, found in survey.applications.items() if _relies_on(found, mark)]:
        if mark.role == "argocd":
            raise PlaygroundError(argocd_in_use(users))
        cluster.delete(mark.ref)
        say(f"kept AppProject {release} and its repositories for {listing(users)}")
    else:
        _uninstall(cluster, mark, plan_removal(cluster, survey, mark), say)


def argocd_in_use(applications: list[Holder]) -> str:
    return (
        f"argocd: Argo CD is not removed while it still serves {listing(applications)}; "
        "delete those Applications without a cascade, or keep playground:argocd"
    )


def _relies_on(application: Object, mark: Mark) -> bool:
    if application["metadata"]["namespace"] != mark.namespace:
        return False
    return mark.role == "argocd" or (mark.role == "project" and dig(application, "spec", "project") == mark.release)


def _abandon(cluster: Cluster, mark: Mark, say: Say) -> None:
    if mark.moving:
        raise PlaygroundError(
            f"its handover to {mark.owner} did not finish, so it would be left with no owner; put it back in the "
            "settings and run `pulumi up`, then remove it"
        )
    deadline = time.monotonic() + mark.timeout
    if mark.holder.kind == "application" and (live := cluster.get(mark.holder.ref)):
        pausing.leave_parent(cluster, live, deadline, lambda _: None)
        patch: Object = {"metadata": {"annotations": {TRACKING_ID: None} | ({} if mark.paused else {PAUSED: None})}}
        if not mark.done and not mark.paused and dig(live, "spec", "syncPolicy", "automated"):
            patch["spec"] = {"syncPolicy": {"automated": {"enabled": None}}}
        cluster.edit(mark.holder.ref, lambda _: patch)
    delete_hooks.save(cluster, mark.own_release, ())
    cluster.delete(mark.ref)
    say(f"abandoned: it keeps running under {mark.holder}")


def _uninstall(cluster: Cluster, mark: Mark, removal: Removal, say: Say) -> None:
    deadline = time.monotonic() + mark.timeout
    # If this run is killed, the mark is all that lists the objects, and a tool that is added again must be mended.
    write_mark(cluster, mark.but(done=False, inputs="", objects=tuple({*mark.objects, *removal.doomed})))
    for application in removal.applications:
        pausing.remove(cluster, application, deadline, lambda _: None)
    releases.purge(cluster, mark.own_release)
    keeping.set_free(cluster, removal.kept)
    if not mark.delete_data:
        keeping.retain_claims(cluster, [ref for ref in removal.doomed if ref.kind == "StatefulSet"])

    def delete(refs: list[Ref]) -> None:
        cluster.each(cluster.delete, refs)
        await_gone(cluster, read_objects(cluster, refs), deadline)

    # Custom resources go while their controller can still clear their finalizers, and CRDs last.
    custom = [ref for ref in removal.doomed if not is_built_in(ref.group)]
    last = [ref for ref in removal.doomed if ref.kind == CRD or ref in (*mark.wiring, *mark.hook_objects)]
    delete([ref for ref in custom if ref in mark.wiring])
    chart_objects = [found for ref, found in removal.doomed.items() if ref not in last]
    delete_hooks.uninstall_with_hooks(cluster, mark.own_release, chart_objects, mark.timeout)
    delete(custom)
    delete([ref for ref in removal.doomed if ref not in custom and ref.kind != CRD])
    delete([*(ref for ref in last if ref.kind == CRD), *read_objects(cluster, removal.coming)])
    cluster.delete(mark.ref)

    kept = [str(ref) for ref in removal.kept if ref.kind != "Namespace"]
    rendered = {ref.name for ref in removal.kept if ref.kind == "Namespace"}
    kept += [
        f"Namespace {name} ({why})"
        for name in sorted({mark.namespace, *rendered})
        if (why := namespaces.remove_if_empty(cluster, name, rendered=name in rendered))
    ]
    if kept:
        say(f"kept {listing(kept, most=20)}")
