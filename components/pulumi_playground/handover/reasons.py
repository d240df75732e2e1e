"""Whether a tool needs work, told without a render. Pure."""

from pulumi_playground.handover.owners import OWNERS, Disturbance
from pulumi_playground.handover.rivals import own_mark
from pulumi_playground.handover.state import Observation, Wanted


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
    return [*(reason for reason, holds in found.items() if holds), *(each.text for each in disturbances(wanted, seen))]


def renders_as_before(wanted: Wanted, seen: Observation) -> bool:
    """Whether the live objects came from these very settings."""
    mark = own_mark(wanted, seen)
    edited = any(each.other_settings for each in disturbances(wanted, seen))
    return bool(mark and mark.inputs == wanted.inputs and not edited)


def disturbances(wanted: Wanted, seen: Observation) -> list[Disturbance]:
    mark = own_mark(wanted, seen)
    if not mark or not mark.done or mark.holder != wanted.holder:
        return []
    return [*filter(None, [OWNERS[wanted.holder.kind].disturbance(wanted, mark, seen)]), *map(Disturbance, seen.drift)]
