"""Carries out the steps of a plan."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import assert_never

from pulumi_playground.clients.kubernetes import Cluster
from pulumi_playground.clients.process import Once
from pulumi_playground.handover import delete_hooks, health, keeping, namespaces, pausing, releases, steps
from pulumi_playground.handover.health import Progress
from pulumi_playground.handover.marks import Mark, Stack, write_mark
from pulumi_playground.handover.state import Observation
from pulumi_playground.handover.syncing import Syncer, probe, tool_lacks
from pulumi_playground.manifests.applications import fingerprint, repositories_of, resources_of
from pulumi_playground.manifests.objects import CRD, WORKLOADS, Object, Ref, dig
from pulumi_playground.manifests.stamps import Holder, restamp


@dataclass
class Actor:
    """Acts for one tool in one run."""

    cluster: Cluster
    stack: Stack
    seen: Observation
    ownership: str
    newborn: bool
    """The tool's resources are new to Pulumi's state, so it will install and not upgrade."""
    timeout: int
    progress: Progress
    once: Once
    """Shared by the run's actors, so that each repository is probed once."""
    deadline: float = field(default=0, init=False)
    _synced: Object | None = field(default=None, init=False)

    def start_clock(self) -> None:
        self.deadline = time.monotonic() + self.timeout

    def run(self, plan: Iterable[steps.Step]) -> None:
        for step in plan:
            self._run(step)

    def _run(self, step: steps.Step) -> None:
        cluster, deadline, progress = self.cluster, self.deadline, self.progress
        match step:
            case steps.MakeNamespaces(names):
                for name in names:
                    namespaces.make(cluster, name, deadline, progress)
            case steps.WriteMark(mark):
                write_mark(cluster, mark.but(ownership=self.ownership))
            case steps.Probe(application):
                self.once(repositories_of(application), partial(probe, cluster, application, deadline, progress))
            case steps.Pause(application, skeleton):
                pausing.pause(cluster, application, deadline, skeleton=skeleton)
            case steps.Silence(application):
                pausing.pause(cluster, application, deadline, for_good=True)
            case steps.DisarmRelease(release):
                self._disarm(release)
            case steps.ArmRelease(release, always):
                self._arm(release, always)
            case steps.Stamp(stamps, heir, rendered):
                cluster.each(lambda ref: self._stamp(ref, stamps[ref], heir, rendered), stamps)
            case steps.Keep(refs, release, taken):
                releases.forget_objects(cluster, release, {*refs, *taken})
                keeping.set_free(cluster, refs)
            case steps.RetainClaims(refs):
                keeping.retain_claims(cluster, refs)
            case steps.Apply(objects, holder):
                self._apply(objects, holder)
            case steps.Sync(application, hooks, healthy):
                syncer = Syncer(cluster, application, deadline, progress, hooks=hooks)
                syncer.start()
                self._synced = syncer.wait(partial(tool_lacks, healthy=healthy))
            case steps.AwaitWorkloads(refs):
                health.await_workloads(cluster, refs, deadline, progress)
            case steps.Prune(refs):
                cluster.each(cluster.delete, refs)
            case steps.RemoveApplication(application):
                pausing.remove(cluster, application, deadline, progress)
            case steps.PurgeRelease(release):
                releases.purge(cluster, release)
            case steps.SaveDeleteHooks(hooks, release):
                delete_hooks.save(cluster, release, hooks)
            case steps.Finish(mark, marked_keep):
                write_mark(cluster, self._finished(mark, marked_keep).but(ownership=self.ownership))
            case _:
                assert_never(step)

    def _disarm(self, release: Holder) -> None:
        if records := releases.records_of(self.cluster, release):
            releases.set_status(self.cluster, records[-1], "uninstalled")

    def _arm(self, release: Holder, always: bool) -> None:
        if records := releases.records_of(self.cluster, release):
            unfinished = not (self.seen.mark and self.seen.mark.done)
            if always or unfinished or self.newborn or records[-1].status != "deployed":
                releases.set_status(self.cluster, records[-1], "failed")
        elif not self.newborn:
            releases.write_stub(self.cluster, release)

    def _stamp(self, ref: Ref, stamp: Object, heir: Holder, rendered: Mapping[Ref, Object]) -> None:
        def patch(live: Object) -> Object:
            return restamp(live, stamp, rendered.get(ref), heir, self.seen.tracking)

        seen = self.seen.live.get(ref)
        self.cluster.edit(ref, patch, seen if seen and patch(seen) else None, heir.manager)

    def _apply(self, objects: Iterable[Object], holder: Holder) -> None:
        for rank, group in groupby(sorted(objects, key=_rank), key=_rank):
            applied = self.cluster.each(lambda found: self.cluster.apply(found, holder.manager), group)
            for crd in (found for found in applied if rank == 0 and found["kind"] == CRD):
                self._await_kind(crd)

    def _await_kind(self, crd: Object) -> None:
        group, kind = crd["spec"]["group"], dig(crd, "spec", "names", "kind")
        served = any(version.get("served") for version in crd["spec"]["versions"])
        while served and not self.cluster.kind(group, kind, recheck=True) and time.monotonic() < self.deadline:
            self.cluster.sleep(0.1)

    def _finished(self, mark: Mark, marked_keep: tuple[Ref, ...]) -> Mark:
        if self._synced:
            entries = resources_of(self._synced).items()
            tracked = [ref for ref, entry in entries if not entry.get("requiresPruning") and ref not in mark.borrowed]
            has_claims = mark.has_claims or any(ref.kind == "PersistentVolumeClaim" for ref in tracked)
            keeping.guard(self.cluster, tracked, has_claims=has_claims, marked_keep=marked_keep)
            objects = tuple(dict.fromkeys([*mark.objects, *tracked]))
            return mark.but(
                applied=self.stack.digest(fingerprint(self._synced)), objects=objects, has_claims=has_claims
            )
        records = releases.records_of(self.cluster, mark.holder) if mark.holder.kind == "release" else []
        return mark.but(applied=str(records[-1].revision) if records else "")


def _rank(found: Object) -> int:
    """Kinds and namespaces first, then what pods read, then the workloads, then what their webhooks would vet."""
    ref = Ref.of(found)
    if ref.kind in (CRD, "Namespace"):
        return 0
    if ref.kind in (*WORKLOADS, "Job", "CronJob", "Pod"):
        return 3
    if ref.kind.endswith("WebhookConfiguration") or ref.kind == "APIService":
        return 4
    return 2 if ref.kind.endswith("RoleBinding") else 1
