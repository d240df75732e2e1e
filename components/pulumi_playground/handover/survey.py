"""Who holds what on the whole cluster, from a few lists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pulumi_playground.clients.kubernetes import Cluster
from pulumi_playground.handover.marks import Mark, mark_ref, read_marks
from pulumi_playground.handover.releases import Record, read_records
from pulumi_playground.manifests import applications
from pulumi_playground.manifests.applications import holder_of, is_local, resources_of
from pulumi_playground.manifests.objects import Object, Ref
from pulumi_playground.manifests.stamps import Holder, stamped_application, stamped_release


@dataclass(frozen=True)
class Survey:
    marks: Mapping[Ref, Mark] = field(default_factory=dict)
    releases: Mapping[Holder, Sequence[Record]] = field(default_factory=dict)
    applications: Mapping[Holder, Object] = field(default_factory=dict)
    namespaces: frozenset[str] = frozenset()

    def mark(self, namespace: str, release: str) -> Mark | None:
        return self.marks.get(mark_ref(namespace, release))

    def is_live(self, holder: Holder) -> bool:
        if holder.kind == "application":
            return holder in self.applications
        return holder in self.releases and self.releases[holder][-1].status != "uninstalled"

    def holders_of(self, ref: Ref, live: Object | None = None) -> set[Holder]:
        """The live releases and Applications that take the object for theirs."""
        holders = set(self._tracked.get(ref, ()))
        if live and (release := stamped_release(live)) and self.is_live(release):
            holders.add(release)
        if live and (name := stamped_application(live)):
            named = {each for each in self._local if name in (each.name, f"{each.namespace}_{each.name}")}
            # Another Argo CD may have an Application of the same name.
            holders |= named & holders or named
        return holders

    def marks_of(self, ref: Ref) -> Sequence[Mark]:
        """The marks that list the object."""
        return self._listed.get(ref, ())

    def parents_of(self, application: Holder) -> set[Holder]:
        """The Applications that would bring this one back."""
        return self.holders_of(application.ref, self.applications.get(application)) - {application}

    @cached_property
    def readable_repositories(self) -> frozenset[str]:
        """Those that Argo CD is seen to read."""
        return frozenset(
            url
            for found in self.applications.values()
            if applications.has_compared(found) and not (applications.errors_of(found) or applications.is_paused(found))
            for url in applications.repositories_of(found)
        )

    @cached_property
    def _local(self) -> list[Holder]:
        return [holder for holder, application in self.applications.items() if is_local(application)]

    @cached_property
    def _tracked(self) -> dict[Ref, list[Holder]]:
        index: dict[Ref, list[Holder]] = {}
        for holder in self._local:
            for ref in resources_of(self.applications[holder]):
                index.setdefault(ref, []).append(holder)
        return index

    @cached_property
    def _listed(self) -> dict[Ref, list[Mark]]:
        index: dict[Ref, list[Mark]] = {}
        for mark in self.marks.values():
            for ref in (*mark.objects, *mark.wiring, *(each.ref for each in mark.applications)):
                index.setdefault(ref, []).append(mark)
        return index


def take_survey(cluster: Cluster) -> Survey:
    cluster.discover()
    marks, releases, listed, namespaces = (
        cluster.start(read_marks, cluster),
        cluster.start(read_records, cluster),
        cluster.start(cluster.find, "argoproj.io", "Application"),
        cluster.start(lambda: cluster.find("", "Namespace", metadata_only=True)),
    )
    return Survey(
        {mark.ref: mark for mark in marks.result()},
        releases.result(),
        {holder_of(found): found for found in listed.result()},
        frozenset(found["metadata"]["name"] for found in namespaces.result()),
    )
