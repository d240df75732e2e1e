"""The blueprints of Argo CD, by the way of having it."""

from pulumi_playground.argocd import external, repositories
from pulumi_playground.composition.blueprint import ARGOCD, PROJECT, Blueprint
from pulumi_playground.composition.compose import chart_source
from pulumi_playground.composition.definition import Platform
from pulumi_playground.composition.pins import PINS
from pulumi_playground.composition.wiring import Wiring
from pulumi_playground.settings.tools import ToolSettings


def argocd_blueprints(platform: Platform) -> list[Blueprint]:
    settings, argocd = platform.settings, platform.settings.argocd
    if not argocd:
        return []
    if argocd.install == "external":
        return [external.blueprint(project, argocd, platform) for project in project_blueprints(platform)]
    install = Blueprint(
        ARGOCD,
        "argocd",
        "helm",
        argocd.namespace,
        "argocd",
        settings=ToolSettings(values=argocd.values),
        timeout=settings.timeout,
        sources=(chart_source(argocd.chart, PINS["argocd"], settings, "argocd"),),
        wiring=Wiring(url=f"https://argocd-server.{argocd.namespace}.svc"),
        role="argocd",
    )
    return [install, *project_blueprints(platform)]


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
