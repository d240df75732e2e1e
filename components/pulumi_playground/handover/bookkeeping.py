"""The part of a plan that needs no owner: the mark, the wiring, and what has dropped out. Pure."""

from collections.abc import Iterable
from typing import TypeVar

from pulumi_playground.handover import steps
from pulumi_playground.handover.marks import Mark
from pulumi_playground.handover.owners import OWNERS
from pulumi_playground.handover.rivals import own_mark
from pulumi_playground.handover.state import Observation, Wanted
from pulumi_playground.handover.steps import Outline, Plan, Step
from pulumi_playground.manifests import objects, stamps
from pulumi_playground.manifests.objects import Ref

T = TypeVar("T")


def with_policy(mark: Mark, wanted: Wanted) -> Mark:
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


def while_wiring(old: Mark | None, new: Mark) -> Mark:
    if not new.wiring and not (old and old.wiring):
        return new
    settled = not old or old.wired == new.wired
    return new.but(wiring=union(old.wiring if old else (), new.wiring), wired=new.wired if settled else "")


def rewire(wanted: Wanted, old: Mark | None) -> tuple[Step, ...]:
    """A run that was killed during Pulumi's update leaves objects that its state takes for unchanged."""
    if not old or old.wired or not wanted.wiring:
        return ()
    return (steps.Apply(tuple(wanted.wiring.values()), stamps.Holder("pulumi", old.namespace, old.release)),)


def claim_steps(wanted: Wanted, mark: Mark, *more: Step) -> tuple[Step, ...]:
    namespaces = union([wanted.blueprint.namespace], (ref.namespace for ref in wanted.wiring if ref.namespace))
    return (steps.MakeNamespaces(namespaces), steps.WriteMark(mark), *more)


def plan_without_work(wanted: Wanted, seen: Observation) -> Plan:
    old = own_mark(wanted, seen)
    assert old is not None
    mark, owner = with_policy(old, wanted), OWNERS[wanted.holder.kind]
    if mark.paused:
        # The paused tool still runs with its old values, which may need the old wiring.
        mark = mark.but(wiring=union(old.wiring, mark.wiring))
    removed, kept = split_dropped([ref for ref in old.wiring if ref not in mark.wiring], old, mark, seen)
    mark = mark.but(kept=union(mark.kept, kept))
    during = while_wiring(old, mark)
    claim = claim_steps(wanted, during) if mark != old else ()
    dropping = (steps.Keep(kept, wanted.release), steps.Prune(removed)) if kept or removed else ()
    tidy = (*rewire(wanted, old), *dropping, steps.WriteMark(mark)) if during != mark else ()
    return Plan(
        wanted,
        mark,
        claim=(*claim, *(owner.claim(wanted) if mark.paused else ())),
        tidy=tidy,
        application=owner.application(wanted, mark),
        outline=Outline(removed=removed, kept=kept),
    )


def may_delete_data(old: Mark | None, new: Mark) -> bool:
    return bool(old and old.delete_data and new.delete_data)


def split_dropped(
    dropped: Iterable[Ref], old: Mark | None, new: Mark, seen: Observation
) -> tuple[tuple[Ref, ...], tuple[Ref, ...]]:
    """What goes, and what stays because it holds data. A namespace may hold anyone's, so no update deletes one."""
    may_delete = may_delete_data(old, new)
    live = [ref for ref in dropped if ref in seen.live]
    data = objects.data_among(seen.live, seen.claims, has_claims=new.has_claims)
    kept = [ref for ref in live if ref in data and (not may_delete or ref.kind == "Namespace")]
    return tuple(ref for ref in live if ref not in kept), tuple(kept)


def union(*groups: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))
