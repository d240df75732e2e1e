"""From what is wanted and what was observed to a plan, or a refusal. Pure."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from pulumi_playground.errors import PlaygroundError
from pulumi_playground.handover import adoption, refusals, steps
from pulumi_playground.handover.holds import Change, Comparison, Mode, compare
from pulumi_playground.handover.marks import Mark, root_mark
from pulumi_playground.handover.owners import OWNERS, Work
from pulumi_playground.handover.rivals import Holders, find_holders, own_mark
from pulumi_playground.handover.state import Observation, Render, Wanted
from pulumi_playground.handover.steps import Outline, Plan, Step
from pulumi_playground.manifests import objects, stamps
from pulumi_playground.manifests.applications import repositories_of, resources_of
from pulumi_playground.manifests.objects import Object, Ref
from pulumi_playground.manifests.values import merge

T = TypeVar("T")


def reasons_for_work(wanted: Wanted, seen: Observation) -> list[str]:
    """Why the Release or Application must act. It needs no render, so a run without changes makes none."""
    mark, blueprint = own_mark(wanted, seen), wanted.blueprint
    if not mark:
        return ["not installed by this stack"]
    if blueprint.settings.paused:
        return []
    found = {
        "the last run did not finish": not mark.done,
        "the owner changes": mark.owner != blueprint.owner,
        f"it was under {mark.holder}": mark.owner == blueprint.owner and mark.holder != wanted.holder,
        f"renamed from {mark.tool}": mark.tool != blueprint.name,
        "the settings change": mark.done and (mark.inputs, mark.delivery) != (wanted.inputs, wanted.delivery),
    }
    return [*(reason for reason, holds in found.items() if holds), *_disturbances(wanted, seen)]


def renders_as_before(wanted: Wanted, seen: Observation) -> bool:
    """Whether the live objects came from these very settings."""
    mark = own_mark(wanted, seen)
    edited = any("changed outside" in each for each in _disturbances(wanted, seen))
    return bool(mark and mark.inputs == wanted.inputs and not edited)


def decide(wanted: Wanted, seen: Observation, render: Render) -> Plan:
    """`render` may be empty if there is no reason for work. Raises PlaygroundError to refuse."""
    refusals.check_pause(wanted, seen)
    reasons = reasons_for_work(wanted, seen)
    holders = find_holders(wanted, seen, render)
    if not reasons:
        return _without_work(wanted, seen)
    refusals.check_argocd(wanted, seen, holders)
    return _Decision(wanted, seen, render, holders).plan(reasons)


def _disturbances(wanted: Wanted, seen: Observation) -> list[str]:
    mark = own_mark(wanted, seen)
    if not mark or not mark.done or mark.holder != wanted.holder:
        return []
    return [*filter(None, [OWNERS[wanted.holder.kind].disturbance(wanted, mark, seen)]), *seen.drift]


def _with_policy(mark: Mark, wanted: Wanted) -> Mark:
    """The mark with the settings that take effect without any work."""
    settings = wanted.blueprint.settings
    return mark.but(
        stack=wanted.stack.name,
        wiring=tuple(wanted.wiring),
        wired=wanted.stack.digest(list(wanted.wiring.values())),
        on_remove=settings.on_remove or ("abandon" if mark.adopted else "uninstall"),
        delete_data=settings.delete_data,
        paused=settings.paused,
    )


def _while_wiring(old: Mark | None, new: Mark) -> Mark:
    if not new.wiring and not (old and old.wiring):
        return new
    settled = not old or old.wired == new.wired
    return new.but(wiring=_union(old.wiring if old else (), new.wiring), wired=new.wired if settled else "")


def _rewire(wanted: Wanted, old: Mark | None) -> tuple[Step, ...]:
    """A run that was killed during Pulumi's update leaves objects that its state takes for unchanged."""
    if not old or old.wired or not wanted.wiring:
        return ()
    return (steps.Apply(tuple(wanted.wiring.values()), stamps.Holder("pulumi", old.namespace, old.release)),)


def _claim(wanted: Wanted, mark: Mark, *more: Step) -> tuple[Step, ...]:
    namespaces = _union([wanted.blueprint.namespace], (ref.namespace for ref in wanted.wiring if ref.namespace))
    return (steps.MakeNamespaces(namespaces), steps.WriteMark(mark), *more)


def _without_work(wanted: Wanted, seen: Observation) -> Plan:
    old = own_mark(wanted, seen)
    assert old is not None
    mark, owner = _with_policy(old, wanted), OWNERS[wanted.holder.kind]
    if mark.paused:
        # The paused tool still runs with its old values, which may need the old wiring.
        mark = mark.but(wiring=_union(old.wiring, mark.wiring))
    removed, kept = _split_dropped([ref for ref in old.wiring if ref not in mark.wiring], old, mark, seen)
    mark = mark.but(kept=_union(mark.kept, kept))
    during = _while_wiring(old, mark)
    claim = _claim(wanted, during) if mark != old else ()
    dropping = (steps.Keep(kept, wanted.release), steps.Prune(removed)) if kept or removed else ()
    tidy = (*_rewire(wanted, old), *dropping, steps.WriteMark(mark)) if during != mark else ()
    return Plan(
        wanted,
        mark,
        claim=(*claim, *(owner.claim(wanted) if mark.paused else ())),
        tidy=tidy,
        application=owner.application(wanted, mark),
        outline=Outline(removed=removed, kept=kept),
    )


def _may_delete_data(old: Mark | None, new: Mark) -> bool:
    return bool(old and old.delete_data and new.delete_data)


def _split_dropped(
    dropped: Iterable[Ref], old: Mark | None, new: Mark, seen: Observation
) -> tuple[tuple[Ref, ...], tuple[Ref, ...]]:
    """What goes, and what stays because it holds data. A namespace may hold anyone's, so no update deletes one."""
    may_delete = _may_delete_data(old, new)
    live = [ref for ref in dropped if ref in seen.live]
    kept = [
        ref
        for ref in live
        if objects.holds_data(ref, seen.live[ref], has_claims=new.has_claims)
        and (not may_delete or ref.kind == "Namespace")
    ]
    return tuple(ref for ref in live if ref not in kept), tuple(kept)


def _union(*groups: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))


@dataclass
class _Decision:
    wanted: Wanted
    seen: Observation
    render: Render
    holders: Holders

    def __post_init__(self) -> None:
        wanted, seen, holders = self.wanted, self.seen, self.holders
        self.old = old = own_mark(wanted, seen)
        self.adopting = bool(holders.strangers)
        self.losers = [holder for holder in holders.applications if holder != wanted.holder]
        self.leaves_helm = holders.release and wanted.holder != wanted.release
        changed = bool(old and (old.moving or old.holder != wanted.holder or old.tool != wanted.blueprint.name))
        self.moving = self.adopting or changed or self.leaves_helm
        self.same = renders_as_before(wanted, seen)

    def plan(self, reasons: list[str]) -> Plan:
        wanted, seen, render, old = self.wanted, self.seen, self.render, self.old
        earlier = old.holds if old else ()
        comparison = compare(render, seen, earlier, self._mode(), wanted.stack.digest, self.same)
        mark = self._mark(comparison)
        before = self._objects_before()
        # Without a render we cannot tell what has left it.
        dropped = [] if render.unchecked else [ref for ref in before if ref not in render.objects]
        dropped += [ref for ref in (old.wiring if old else ()) if ref not in render.objects]
        dropped = [
            ref for ref in dropped if ref not in wanted.wiring and ref not in render.hooks and self._only_ours(ref)
        ]
        removed, kept = _split_dropped(dropped, old, mark, seen)
        mark = mark.but(kept=tuple(ref for ref in _union(mark.kept, kept) if ref not in render.objects))
        outline = Outline(
            reasons=tuple(reasons),
            sources=(*self.losers, *([wanted.release] if self.leaves_helm else [])),
            adopting=self.adopting,
            handed_over=sum(ref in seen.live for ref in render.objects) if self.moving else 0,
            added=tuple(ref for ref in render.objects if ref not in seen.live),
            changed=self._changes(comparison),
            removed=removed,
            kept=kept,
            skipped_hooks=() if mark.hooks else tuple(render.hooks),
            warnings=(*render.warnings, *refusals.hook_warnings(wanted, render, mark, self.same or self.adopting)),
        )
        self._refuse_if_disturbing(comparison, outline, before)

        owner, work = OWNERS[wanted.holder.kind], self._work(mark, comparison, outline)
        during = _while_wiring(old, mark).but(
            done=False,
            moving=self.moving,
            installed=bool(old and old.installed) or self.adopting,
            inputs=wanted.inputs if self.same or self.adopting else "",
            pending=wanted.inputs,
            applications=_union(self.holders.applications, mark.applications),
            objects=_union(before, mark.objects),
            # An update that drops data is finished by the rerun, under the same rule.
            delete_data=_may_delete_data(old, mark),
        )
        pinned, application = self.same or work.irregular, owner.application(wanted, mark)
        return Plan(
            wanted,
            mark,
            has_work=True,
            claim=_claim(wanted, during, *self._probe(application), *owner.claim(wanted)),
            handover=(*self._take_over(mark, outline), *owner.prepare(work)),
            finish=tuple(owner.finish(work)),
            tidy=tuple(self._tidy(mark, outline)),
            application=application,
            pinned=tuple(each for ref, each in comparison.objects.items() if ref not in render.loose_crds)
            if pinned
            else None,
            held=comparison.values,
            outline=outline,
        )

    def _mode(self) -> Mode:
        if self.adopting and adoption.settings_match(self.wanted, self.holders, self.seen):
            return "freeze"
        return "update" if not self.moving else "freeze" if self.same else "move"

    def _mark(self, comparison: Comparison) -> Mark:
        wanted, render, blueprint = self.wanted, self.render, self.wanted.blueprint
        place = {"tool": blueprint.name, "role": blueprint.role, "owner": blueprint.owner, "holder": wanted.holder}
        old = self.old or Mark.model_validate(
            {
                "namespace": blueprint.namespace,
                "release": blueprint.release_name,
                "stack": "",
                "stack_id": wanted.stack.id,
            }
            | place
        )
        rendered = render.objects.values()
        mark = old.but(
            **place,
            applications=(wanted.holder,) if wanted.holder.kind == "application" else (),
            token=wanted.token,
            done=True,
            moving=False,
            installed=True,
            hooks=not (self.adopting or (old.installed and (self.moving or self.same))),
            timeout=blueprint.timeout,
            inputs=wanted.inputs,
            pending="",
            delivery=wanted.delivery,
            objects=old.objects if render.unchecked else tuple(render.objects),
            hook_objects=_union(render.hooks, (ref for ref in old.hook_objects if ref in self.seen.live)),
            claim_prefixes=_union(old.claim_prefixes, *map(objects.claim_prefixes, rendered)),
            has_claims=old.has_claims or any(map(objects.uses_claims, rendered)),
            has_secret_values=bool(wanted.secret_values),
            holds=old.holds if render.unchecked else tuple(comparison.holds),
            adopted=old.adopted or self.adopting,
            unwired=wanted.unwired,
            inherited=adoption.inherited_settings(self.holders, self.seen) or old.inherited,
        )
        return _with_policy(mark, wanted)

    def _objects_before(self) -> tuple[Ref, ...]:
        """What the tool's holders have now. After a change of place, the old Ownership removes the old objects."""
        survey = self.seen.survey
        theirs = self.seen.predecessor.applications if self.seen.predecessor else ()
        tracked = [resources_of(survey.applications[each]) for each in self.holders.applications if each not in theirs]
        manifest = self.seen.manifest if self.old or survey.is_live(self.wanted.release) else ()
        return _union(self.old.objects if self.old else (), manifest, *tracked)

    def _only_ours(self, ref: Ref) -> bool:
        survey, ours = self.seen.survey, {self.wanted.release, *self.holders.applications}
        others = [each for each in survey.marks_of(ref) if each not in (self.seen.mark, self.seen.predecessor)]
        return not others and survey.holders_of(ref, self.seen.live.get(ref)) <= ours

    def _changes(self, comparison: Comparison) -> dict[Ref, list[Change]]:
        """Helm leaves a CRD of a crds/ folder alone unless the chart has changed, and never touches another's."""
        by_helm = self.wanted.holder.kind == "release"
        updates_crds = bool(self.old) and not self.same and not self.adopting
        return {
            ref: changes
            for ref, changes in comparison.changes.items()
            if not (by_helm and ref in self.render.loose_crds) or (updates_crds and self._only_ours(ref))
        }

    def _refuse_if_disturbing(self, comparison: Comparison, outline: Outline, before: tuple[Ref, ...]) -> None:
        new = [ref for ref in outline.added if ref not in before]
        if self.adopting:
            if effects := refusals.effects(outline, new):
                raise adoption.mismatch(self.wanted, self.holders, self.seen, effects)
        elif self.moving and self.same:
            refusals.check_same_objects(self.wanted, outline, new, self.seen)
        refusals.check_changes(self.wanted, self.render, comparison, outline, moving=self.moving)
        if self.render.unchecked and self.leaves_helm:
            raise PlaygroundError(
                f"{self.wanted.blueprint.path}: Helm is not disarmed for a tool that we cannot check, and "
                f"{self.render.unchecked}; move it with its present sources first, then change them"
            )

    def _probe(self, application: Object | None) -> list[Step]:
        survey = self.seen.survey
        if not application or not survey.is_live(self.wanted.release):
            return []
        if repositories_of(application) <= survey.readable_repositories:
            return []
        spec = {key: value for key, value in application["spec"].items() if key != "syncPolicy"}
        return [steps.Probe({**application, "spec": spec})]

    def _stamp_of(self, ref: Ref) -> Object:
        holder = None if ref in self.render.loose_crds else self.wanted.holder
        return stamps.stamps(ref, holder, self.wanted.blueprint.namespace, self.seen.tracking)

    def _work(self, mark: Mark, comparison: Comparison, outline: Outline) -> Work:
        old, render = self.old, self.render
        turned = bool(old and not old.done and old.pending != self.wanted.inputs)
        touched = {*outline.added, *outline.changed}
        untouched_crds = render.loose_crds - touched
        return Work(
            self.wanted,
            mark,
            comparison,
            stamped={
                ref: {**found, "metadata": merge(found["metadata"], self._stamp_of(ref))}
                for ref, found in comparison.objects.items()
                if ref not in untouched_crds
            },
            loose_crds=tuple(ref for ref in render.objects if ref in render.loose_crds and ref in touched),
            irregular=(self.moving and not mark.hooks) or turned or bool(_disturbances(self.wanted, self.seen)),
            differs=bool(touched) or not (self.same or self.adopting),
        )

    def _take_over(self, mark: Mark, outline: Outline) -> list[Step]:
        wanted, seen, render = self.wanted, self.seen, self.render
        plan: list[Step] = [steps.Silence(holder) for holder in self.losers]
        plan += [steps.DisarmRelease(wanted.release)] if self.leaves_helm else []
        spared = tuple(ref for ref in outline.removed if objects.holds_data(ref, seen.live[ref], has_claims=False))
        # Helm would delete what has left the chart to become wiring.
        spared += tuple(ref for ref in wanted.wiring if ref in seen.manifest and ref not in render.objects)
        plan += [steps.Keep((*outline.kept, *spared), wanted.release)] if outline.kept or spared else []
        if not _may_delete_data(self.old, mark) and (
            sets := tuple(ref for ref in outline.removed if ref.kind == "StatefulSet")
        ):
            plan.append(steps.RetainClaims(sets))
        # A namespace that the chart renders may be made by our own first step.
        wanted_stamps = {
            ref: self._stamp_of(ref)
            for ref in render.objects
            if (self.moving or ref.kind == "Namespace" or self._lacks_stamp(ref))
            and (ref not in render.loose_crds or (self.moving and self._only_ours(ref)))
        }
        leftovers: dict[Ref, Object] = {ref: {} for ref in mark.hook_objects if self.moving and ref in seen.live}
        if wanted_stamps or leftovers:
            plan.append(steps.Stamp(leftovers | wanted_stamps, wanted.holder, render.objects))
        return plan

    def _lacks_stamp(self, ref: Ref) -> bool:
        if not (live := self.seen.live.get(ref)):
            return False
        return bool(stamps.restamp(live, self._stamp_of(ref), self.render.objects[ref], None, self.seen.tracking))

    def _is_our_root(self, holder: stamps.Holder) -> bool:
        mark = root_mark(self.seen.survey.applications.get(holder))
        return bool(mark and mark.stack_id == self.wanted.stack.id)

    def _tidy(self, mark: Mark, outline: Outline) -> list[Step]:
        wanted, old = self.wanted, self.old
        plan: list[Step] = [*_rewire(wanted, old), *([steps.Prune(outline.removed)] if outline.removed else [])]
        # A root that this run drops or renames would bring its child back until Pulumi deletes it, which comes last.
        roots = {root for holder in self.losers for root in self.seen.survey.parents_of(holder)} - {wanted.root}
        plan += [steps.Silence(root) for root in sorted(roots) if self._is_our_root(root)]
        plan += [steps.RemoveApplication(holder) for holder in self.losers]
        plan += [steps.PurgeRelease(wanted.release)] if self.leaves_helm else []
        hooks = tuple(
            found
            for found in self.render.hooks.values()
            if any(event.endswith("-delete") for event in objects.hook_events(found, under_argocd=True))
        )
        if (hooks or (old and old.hook_objects)) and not (self.same and old and old.done):
            plan.append(steps.SaveDeleteHooks(hooks, wanted.release))
        marked_keep = tuple(ref for ref, found in self.render.objects.items() if objects.is_marked_keep(found))
        return [*plan, steps.Finish(mark, marked_keep)]
