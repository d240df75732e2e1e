"""What differs between the owners, behind one interface."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from pulumi_playground.handover import steps
from pulumi_playground.handover.holds import Comparison
from pulumi_playground.handover.marks import Mark
from pulumi_playground.handover.state import Observation, Wanted
from pulumi_playground.handover.steps import Step
from pulumi_playground.manifests import applications
from pulumi_playground.manifests.objects import WORKLOADS, Object, Ref


@dataclass(frozen=True)
class Work:
    """What `decide` has found, for the owner to turn into steps."""

    wanted: Wanted
    mark: Mark
    comparison: Comparison
    stamped: Mapping[Ref, Object]
    """The objects to apply, with their held values and the owner's stamps."""
    loose_crds: tuple[Ref, ...]
    """Those of a crds/ folder that are missing or out of date."""
    irregular: bool
    """The live objects are not what the owner last applied: after another owner, a failed run or an edit by hand."""
    differs: bool
    """Some live object may differ from the render."""


class Owner(Protocol):
    def disturbance(self, wanted: Wanted, mark: Mark, seen: Observation) -> str | None:
        """What has been done to the holder by hand, if anything."""

    def application(self, wanted: Wanted, mark: Mark) -> Object | None: ...

    def claim(self, wanted: Wanted) -> list[Step]: ...

    def prepare(self, work: Work) -> list[Step]: ...

    def finish(self, work: Work) -> list[Step]: ...


class Manifests:
    """We apply the objects ourselves."""

    def disturbance(self, wanted: Wanted, mark: Mark, seen: Observation) -> str | None:
        return None

    def application(self, wanted: Wanted, mark: Mark) -> Object | None:
        return None

    def claim(self, wanted: Wanted) -> list[Step]:
        return []

    def prepare(self, work: Work) -> list[Step]:
        return [steps.Apply(tuple(work.stamped.values()), work.wanted.holder)]

    def finish(self, work: Work) -> list[Step]:
        awaited = tuple(
            ref for ref in work.stamped if ref.kind in (*WORKLOADS, "Job") and ref.group in ("apps", "batch")
        )
        return [steps.AwaitWorkloads(awaited)] if work.wanted.blueprint.settings.wait else []


class Helm(Manifests):
    def disturbance(self, wanted: Wanted, mark: Mark, seen: Observation) -> str | None:
        if not seen.survey.is_live(wanted.holder):
            return f"{wanted.holder} was deleted"
        newest = seen.survey.releases[wanted.holder][-1]
        if (str(newest.revision), newest.status) != (mark.applied, "deployed"):
            return f"{wanted.holder} was changed outside this stack (revision {newest.revision}, {newest.status})"
        return None

    def prepare(self, work: Work) -> list[Step]:
        # Helm adopts without removing a field, and never upgrades the CRDs of a crds/ folder.
        refs = work.stamped if work.irregular and work.differs else work.loose_crds
        applied = [steps.Apply(tuple(work.stamped[ref] for ref in refs), work.wanted.holder)] if refs else []
        return [*applied, steps.ArmRelease(work.wanted.holder, always=work.irregular)]


class Application:
    """Standalone or a child of the root: the two differ only in who writes the spec."""

    def disturbance(self, wanted: Wanted, mark: Mark, seen: Observation) -> str | None:
        live = seen.survey.applications.get(wanted.holder)
        if not live or live["metadata"].get("deletionTimestamp"):
            return f"{wanted.holder} was deleted"
        if applications.is_paused(live):
            return f"{wanted.holder} is paused; set {wanted.blueprint.path}.paused: true to keep it so"
        if wanted.stack.digest(applications.essence(live["spec"])) != mark.applied:
            return f"{wanted.holder} was changed outside this stack"
        return f"{wanted.release} also holds the tool" if seen.survey.is_live(wanted.release) else None

    def application(self, wanted: Wanted, mark: Mark) -> Object:
        settings, inherited = wanted.blueprint.settings, mark.inherited
        notes: dict[str, str] = {}
        if wanted.blueprint.owner == "app-of-apps":
            notes |= {applications.SYNC_WAVE: str(wanted.wave)} if wanted.wave else {}
            notes |= {applications.UNAWAITED: "true"} if settings.paused or not settings.wait else {}
        held = applications.ignore_differences((hold.ref, hold.path) for hold in mark.holds)
        held += [applications.CLAIM_TEMPLATE_DEFAULTS] if mark.claim_prefixes else []
        return applications.application(
            wanted.holder,
            project=settings.application.project or inherited.get("project") or wanted.project,
            namespace=wanted.blueprint.namespace,
            sources=[source.manifest() for source in wanted.sources],
            sync_policies=[
                inherited.get("syncPolicy", applications.TOOL_SYNC_POLICY),
                settings.application.sync_policy,
            ],
            ignore=[*held, *inherited.get("ignoreDifferences", ()), *settings.application.ignore_differences],
            notes=notes | settings.application.annotations,
        )

    def claim(self, wanted: Wanted) -> list[Step]:
        skeleton = applications.application(wanted.holder, project=wanted.project, namespace=wanted.blueprint.namespace)
        return [steps.Pause(wanted.holder, skeleton)]

    def prepare(self, work: Work) -> list[Step]:
        ourselves = work.comparison.beyond_argocd
        return [steps.Apply(tuple(work.stamped.values()), work.wanted.holder)] if ourselves else []

    def finish(self, work: Work) -> list[Step]:
        manifest = self.application(work.wanted, work.mark)
        return [steps.Sync(manifest, hooks=work.mark.hooks, healthy=work.wanted.blueprint.settings.wait)]


OWNERS: Mapping[str, Owner] = {"release": Helm(), "application": Application(), "pulumi": Manifests()}
