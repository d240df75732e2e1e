"""A cluster in a few dictionaries, on which the steps of a plan can be played."""

import copy
from dataclasses import dataclass, field, replace

from pulumi_playground.composition.blueprint import Blueprint
from pulumi_playground.handover import steps
from pulumi_playground.handover.decide import decide
from pulumi_playground.handover.marks import Stack
from pulumi_playground.handover.releases import Record
from pulumi_playground.handover.state import Observation, Render, Wanted
from pulumi_playground.handover.survey import Survey
from pulumi_playground.manifests.applications import PAUSED, fingerprint, holder_of
from pulumi_playground.manifests.fields import with_encoded_data
from pulumi_playground.manifests.objects import Ref, annotations
from pulumi_playground.manifests.stamps import KEPT, Holder, Tracking, restamp, stamped_application, stamps
from pulumi_playground.manifests.values import merge
from pulumi_playground.settings.sources import Source
from pulumi_playground.settings.tools import ToolSettings

STACK = Stack("org/playground/test", "id", "key")
RELEASE = Holder("release", "shop", "shop")
HOLDERS = {
    "helm": RELEASE,
    "argocd": Holder("application", "argocd", "shop"),
    "app-of-apps": Holder("application", "argocd", "platform-shop"),
}
DEPLOYMENT = Ref("apps", "Deployment", "shop", "shop")
SECRET = Ref("", "Secret", "shop", "shop")
CLAIM = Ref("", "PersistentVolumeClaim", "shop", "shop")
CONFIG = Ref("", "ConfigMap", "shop", "shop")


def manifest(ref, **body):
    api_version = f"{ref.group}/v1".lstrip("/")
    return {
        "apiVersion": api_version,
        "kind": ref.kind,
        "metadata": {"name": ref.name, "namespace": ref.namespace},
        **body,
    }


def want(owner, image="shop:1", refs=(DEPLOYMENT, SECRET, CLAIM, CONFIG), name="shop", token="t", **settings):
    """What is wanted, and its render. The Secret's password is new in each render."""
    blueprint = Blueprint(name, f"tools.{name}", owner, "shop", "shop", ToolSettings(**settings), 60)
    source = Source.of_chart("https://charts.example.test", "shop", "1.0.0")
    wanted = Wanted(blueprint, STACK, HOLDERS[owner], token, STACK.digest([image, refs]), sources=(source,))
    pod = {"spec": {"containers": [{"name": "main", "image": image}]}}
    bodies = {DEPLOYMENT: {"spec": {"template": pod}}, SECRET: {"stringData": {"password": f"first{token}"}}}
    second = {SECRET: manifest(SECRET, stringData={"password": f"second{token}"})} if SECRET in refs else {}
    return wanted, Render({ref: manifest(ref, **bodies.get(ref, {})) for ref in refs}, second)


def merge_patch(target, patch):
    if not isinstance(patch, dict):
        return patch
    merged = {**(target if isinstance(target, dict) else {})}
    merged |= {key: merge_patch(merged.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}


@dataclass
class World:
    objects: dict = field(default_factory=dict)
    mark: object = None
    records: list = field(default_factory=list)
    """The status of each of Helm's revisions."""
    manifest: dict = field(default_factory=dict)
    applications: dict = field(default_factory=dict)
    deleted: list = field(default_factory=list)

    def observe(self, **more):
        records = [Record(index + 1, status, CONFIG) for index, status in enumerate(self.records)]
        marks = {self.mark.ref: self.mark} if self.mark else {}
        survey = Survey(marks, {RELEASE: records} if records else {}, copy.deepcopy(self.applications))
        manifest = self.manifest if records else {}
        return replace(Observation(survey, self.mark, live=copy.deepcopy(self.objects), manifest=manifest), **more)

    def armed(self):
        """The holders that would write to the objects, or delete them, by themselves or on a plain command."""
        running = [
            holder
            for holder, each in self.applications.items()
            if PAUSED not in annotations(each) and "syncPolicy" in each["spec"]
        ]
        return running + ([RELEASE] if self.records and self.records[-1] != "uninstalled" else [])

    def up(self, wanted, render, stop_after=None):
        """Plans and plays the steps, with the owner's own work between them. Returns the plan."""
        plan = decide(wanted, self.observe(), render)
        upgrade = [plan] if plan.has_work and wanted.holder == RELEASE else []
        for step in [*plan.claim, *plan.handover, *upgrade, *plan.finish, *plan.tidy][:stop_after]:
            self._play(step, plan, render)
            assert len(self.armed()) <= 1
        return plan

    def _play(self, step, plan, render):
        match step:
            case steps.WriteMark(mark):
                self.mark = mark
            case steps.Finish(mark):
                live = self.applications.get(mark.holder)
                self.mark = mark.but(applied=STACK.digest(fingerprint(live)) if live else str(len(self.records)))
            case steps.Probe(application):
                self.applications.setdefault(holder_of(application), application)
            case steps.Pause(holder, skeleton):
                self._pause(holder, self.applications.get(holder, skeleton))
            case steps.Silence(holder):
                self._pause(holder, self.applications[holder])
            case steps.DisarmRelease():
                self.records[-1] = "uninstalled"
            case steps.ArmRelease():
                self.records[-1:] = ["failed"]
            case steps.Stamp(wanted_stamps, heir):
                for ref in wanted_stamps.keys() & self.objects.keys():
                    self._restamp(ref, wanted_stamps[ref], heir)
            case steps.Keep(refs, _, taken):
                self.manifest = {ref: each for ref, each in self.manifest.items() if ref not in (*refs, *taken)}
                for ref in refs:
                    self._restamp(ref, {"annotations": {KEPT: "true"}}, None)
            case steps.Apply(objects, holder):
                self._write(objects, holder)
            case steps.Plan():
                assert self.armed() == [RELEASE]
                self._delete(self.manifest.keys() - render.objects.keys())
                self._write(plan.pinned or self._held(plan, render), RELEASE)
                self.manifest = {ref: self.objects[ref] for ref in render.objects}
                self.records.append("deployed")
            case steps.Sync(application):
                assert self.armed() == []
                self._sync(application, plan, render)
            case steps.Prune(refs):
                self._delete(refs)
            case steps.RemoveApplication(holder):
                del self.applications[holder]
            case steps.PurgeRelease():
                self.records, self.manifest = [], {}

    def _pause(self, holder, application):
        self.applications[holder] = merge(application, {"metadata": {"annotations": {PAUSED: "true"}}})

    def _held(self, plan, render):
        """The render, but for a password that the owner is told to leave."""
        held = SECRET in self.objects and any(hold.ref == SECRET for hold in plan.mark.holds)
        return [self.objects[ref] if ref == SECRET and held else each for ref, each in render.objects.items()]

    def _sync(self, application, plan, render):
        holder = holder_of(application)
        tracked = [ref for ref, each in self.objects.items() if stamped_application(each) == holder.name]
        self._delete(ref for ref in tracked if ref not in render.objects)
        self._write(self._held(plan, render), holder)
        self.applications[holder] = {**application, "status": {"resources": [ref._asdict() for ref in render.objects]}}

    def _write(self, objects, holder):
        for each in objects:
            ref = Ref.of(each)
            self.objects[ref] = with_encoded_data(each)
            self._restamp(ref, stamps(ref, holder, "shop", Tracking()), holder)

    def _restamp(self, ref, wanted, heir):
        self.objects[ref] = merge_patch(
            self.objects[ref], restamp(self.objects[ref], wanted, {"metadata": {}}, heir, Tracking())
        )

    def _delete(self, refs):
        self.deleted += [ref for ref in list(refs) if self.objects.pop(ref, None)]


def installed(owner, **settings):
    world = World()
    world.up(*want(owner, **settings))
    return world
