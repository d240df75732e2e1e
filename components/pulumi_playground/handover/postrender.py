"""Makes the manifest that Helm applies agree with the plan."""

from collections.abc import Callable
from functools import partial

from pulumi_playground.clients.kubernetes import Cluster
from pulumi_playground.handover.observe import read_objects
from pulumi_playground.handover.releases import placed
from pulumi_playground.handover.steps import Plan
from pulumi_playground.manifests import fields, yaml_text
from pulumi_playground.manifests.objects import Ref


def rewrite_for(cluster: Cluster, plan: Plan) -> Callable[[str], str] | None:
    """None if Helm's own render is right."""
    if (pinned := plan.pinned) is not None:
        return lambda _: yaml_text.dump_objects(pinned) or "---\n"
    holds_nothing = not plan.mark.holds if plan.held is None else not plan.held
    return None if holds_nothing else partial(_with_held_values, cluster, plan)


def _with_held_values(cluster: Cluster, plan: Plan, manifest: str) -> str:
    values = plan.held
    if values is None:
        live = read_objects(cluster, {hold.ref for hold in plan.mark.holds})
        values = {
            (hold.ref, hold.path): fields.read(live[hold.ref], hold.path)
            for hold in plan.mark.holds
            if hold.ref in live
        }
    found = (placed(cluster, each, plan.mark.namespace) for each in yaml_text.load_objects(manifest))
    objects = {Ref.of(each): each for each in found}
    for (ref, path), value in values.items():
        if ref in objects:
            objects[ref] = fields.write(fields.with_encoded_data(objects[ref]), path, value)
    return yaml_text.dump_objects(objects.values())
