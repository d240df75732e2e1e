"""What can only be judged for the stack as a whole."""

from collections.abc import Iterable, Mapping

from pulumi_playground.clients.kubernetes import Cluster
from pulumi_playground.composition.blueprint import ARGOCD, PROJECT, Blueprint
from pulumi_playground.errors import PlaygroundError
from pulumi_playground.handover import preview
from pulumi_playground.handover.marks import Mark, Stack, mark_ref, root_mark
from pulumi_playground.handover.removal import argocd_in_use, plan_removal
from pulumi_playground.handover.steps import Plan
from pulumi_playground.handover.survey import Survey
from pulumi_playground.manifests.objects import CRD, Ref


def check_no_shared_objects(plans: Iterable[Plan]) -> None:
    """Two tools that are both new have no holder on the cluster to tell by."""
    first: dict[Ref, Plan] = {}
    for plan in plans:
        for ref in (*plan.mark.objects, *plan.mark.wiring):
            other = first.setdefault(ref, plan)
            if other is not plan and ref.kind != CRD and (plan.has_work or other.has_work):
                raise PlaygroundError(
                    f"{plan.wanted.blueprint.path}: {ref} is also rendered by {other.wanted.blueprint.path}, and the "
                    "two would fight over it; give one of them another name through its values"
                )


def plan_removals(
    cluster: Cluster, stack: Stack, survey: Survey, blueprints: Mapping[str, Blueprint]
) -> dict[str, list[str]]:
    """Describes the removal of each tool that has left the settings. Refuses that of an Argo CD still in use."""
    places = {mark_ref(each.namespace, each.release_name) for each in blueprints.values()}
    ours = [mark for mark in survey.marks.values() if mark.stack_id == stack.id]
    leaving = [mark for mark in ours if mark.ref not in places and mark.role != "project"]
    for mark in leaving:
        if mark.role == "argocd" and mark.on_remove == "uninstall":
            if ARGOCD not in blueprints and PROJECT in blueprints and blueprints[PROJECT].namespace == mark.namespace:
                raise PlaygroundError(
                    "argocd.install: external would uninstall the very Argo CD that it names, as this stack installed "
                    "it; change it back, run `pulumi up` with argocd.onRemove: abandon, then set install: external"
                )
            _check_unused(
                mark, stack, survey, [each for each in ours if each.ref in places or each.on_remove == "uninstall"]
            )
    return {
        mark.tool: preview.describe_removal(
            mark, plan_removal(cluster, survey, mark) if mark.on_remove == "uninstall" else None
        )
        for mark in leaving
    }


def _check_unused(argocd: Mark, stack: Stack, survey: Survey, marks: list[Mark]) -> None:
    going = {holder for mark in marks for holder in mark.applications}
    staying = [
        holder
        for holder, found in survey.applications.items()
        if holder.namespace == argocd.namespace
        and holder not in going
        and not ((root := root_mark(found)) and root.stack_id == stack.id)
    ]
    if staying:
        raise PlaygroundError(argocd_in_use(staying))
