"""SCM-Manager: the platform's Git server."""

import yaml

from pulumi_playground.composition import neighbours
from pulumi_playground.composition.definition import Definition, Place, Platform
from pulumi_playground.composition.pins import PINS
from pulumi_playground.composition.wiring import Login, Password, Secret, Wiring
from pulumi_playground.settings.shared import UiOptions
from pulumi_playground.tool import Tool


class ScmManagerOptions(UiOptions):
    """SCM-Manager."""


def address(place: Place) -> str:
    return f"http://{neighbours.service_host('scm-manager', place)}/scm"


def login(place: Place) -> Login:
    return Login("admin", Password(place.name, "adminPassword"))


def wire(options: ScmManagerOptions, place: Place, platform: Platform) -> Wiring:
    admin = login(place)
    secret = Secret(
        f"{place.release_name}-admin",
        {"SCM_WEBAPP_INITIALUSER": admin.username, "SCM_WEBAPP_INITIALPASSWORD": admin.password},
    )
    values = {
        "service": {"type": "ClusterIP"},
        # The chart takes text here. This leaves extraEnv to the user.
        "extraEnvFrom": yaml.safe_dump([{"secretRef": {"name": secret.name}}]),
        **neighbours.requests("50m", "512Mi"),
    }
    ui = neighbours.endpoint(platform, place.name, options.host)
    return neighbours.together(
        Wiring(values, secrets=(secret,), login=admin),
        ui.wiring({"ingress": ui.ingress(hosts=[ui.host])}, path="/scm") if ui else None,
        _for_argocd(place, platform),
        neighbours.mirrored_images(platform, {"image.repository": "scmmanager/scm-manager"}),
        neighbours.pull_secret(platform, place.name, names=("image.pullSecret",)),
    )


def _for_argocd(place: Place, platform: Platform) -> Wiring | None:
    if not (argocd := platform.settings.argocd):
        return None
    admin = login(place)
    credentials = Secret(
        f"{place.release_name}-repo-creds",
        {"type": "git", "url": f"{address(place)}/", "username": admin.username, "password": admin.password},
        namespace=argocd.namespace,
        labels={"argocd.argoproj.io/secret-type": "repo-creds"},
    )
    return Wiring(secrets=(credentials,))


class ScmManager(Tool[ScmManagerOptions]):
    definition = Definition("scm-manager", PINS["scm-manager"], "scm-manager", ScmManagerOptions, wire)
