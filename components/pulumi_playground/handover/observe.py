"""Reads from the cluster what `decide` needs to know about one tool."""

from collections.abc import Iterable
from dataclasses import replace

from pulumi_playground.clients.kubernetes import Cluster
from pulumi_playground.handover import releases
from pulumi_playground.handover.state import Observation, Render, Wanted
from pulumi_playground.manifests.applications import resources_of
from pulumi_playground.manifests.objects import Object, Ref


def observe_objects(cluster: Cluster, wanted: Wanted, seen: Observation, render: Render) -> Observation:
    """`seen` with the live objects and Helm's newest record."""
    survey, records = seen.survey, seen.survey.releases.get(wanted.release)
    payload = releases.read_payload(cluster, records[-1]) if records else {}
    manifest = releases.manifest_of(cluster, payload) if payload else {}
    refs = {*render.objects, *render.hooks, *wanted.wiring, *manifest}
    holders = {wanted.holder, *(holder for ref in render.objects for holder in survey.holders_of(ref))}
    for mark in filter(None, (seen.mark, seen.predecessor)):
        refs.update(mark.objects, mark.hook_objects, mark.wiring, mark.kept)
        holders.update(mark.applications)
    for holder in holders & survey.applications.keys():
        refs.update(resources_of(survey.applications[holder]))
    old = seen.predecessor or seen.mark
    claims = cluster.start(claims_in, cluster, old.namespace) if old else None
    refs = {ref for ref in refs if not ref.namespace or ref.namespace in survey.namespaces}
    return replace(
        seen,
        live=read_objects(cluster, refs, {ref: found["apiVersion"] for ref, found in render.objects.items()}),
        claims=claims.result() if claims else {},
        release={key: payload[key] for key in ("chart", "config") if key in payload},
        manifest=manifest,
    )


def read_objects(cluster: Cluster, refs: Iterable[Ref], versions: dict[Ref, str] | None = None) -> dict[Ref, Object]:
    """Those that exist."""
    refs = [ref for ref in refs if ref.name]
    found = cluster.each(lambda ref: cluster.get(ref, (versions or {}).get(ref)), refs)
    return {ref: live for ref, live in zip(refs, found, strict=True) if live}


def claims_in(cluster: Cluster, namespace: str) -> dict[Ref, Object]:
    return {Ref.of(claim): claim for claim in cluster.find("", "PersistentVolumeClaim", namespace)}
