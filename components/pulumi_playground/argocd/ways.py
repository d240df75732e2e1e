"""The blueprints of Argo CD, by the way of having it."""

from collections.abc import Callable, Mapping

from pulumi_playground.argocd import by_helm, by_manifests, by_operator, external, repositories
from pulumi_playground.argocd.setup import Setup
from pulumi_playground.composition.blueprint import ARGOCD, PROJECT, Blueprint
from pulumi_playground.composition.definition import Platform
from pulumi_playground.composition.wiring import Wiring
from pulumi_playground.engine.workdir import project_dir
from pulumi_playground.settings.tools import ToolSettings

_INSTALLS: Mapping[str, Callable[[Setup], Blueprint]] = {
    "helm": by_helm.blueprint,
    "manifests": by_manifests.blueprint,
    "operator": lambda setup: by_operator.blueprint(setup, project_dir()),
}


def argocd_blueprints(platform: Platform) -> list[Blueprint]:
    if not (argocd := platform.settings.argocd):
        return []
    if argocd.install == "external":
        return [external.blueprint(project, argocd, platform) for project in project_blueprints(platform)]
    return [_INSTALLS[argocd.install](Setup.of(argocd, platform)), *project_blueprints(platform)]


def project_blueprints(platform: Platform) -> list[Blueprint]:
    """What the stack adds to any Argo CD. The plan adds the AppProject, which follows from the tools' renders."""
    settings, argocd = platform.settings, platform.settings.argocd
    assert argocd is not None
    return [
        Blueprint(
            PROJECT,
            "argocd",
            "pulumi",
            argocd.namespace,
            "project",
            settings=ToolSettings(),
            timeout=settings.timeout,
            wiring=Wiring(secrets=repositories.secrets(settings)),
            needs=(ARGOCD,),
            role="project",
        )
    ]
