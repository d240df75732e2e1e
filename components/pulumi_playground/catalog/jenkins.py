"""Jenkins, with the addresses and logins of SCM-Manager and the registry."""

import yaml

from pulumi_playground.catalog import registry, scm_manager
from pulumi_playground.composition import neighbours
from pulumi_playground.composition.definition import Definition, Place, Platform
from pulumi_playground.composition.pins import JENKINS_METRICS_PLUGIN, PINS
from pulumi_playground.composition.wiring import Login, Password, Secret, Wiring
from pulumi_playground.settings.shared import UiOptions
from pulumi_playground.tool import Tool


class JenkinsOptions(UiOptions):
    """Jenkins."""


def wire(options: JenkinsOptions, place: Place, platform: Platform) -> Wiring:
    login = Login("admin", Password(place.name, "adminPassword"))
    secret = Secret(
        f"{place.release_name}-admin", {"jenkins-admin-user": login.username, "jenkins-admin-password": login.password}
    )
    controller = {
        "admin": {"existingSecret": secret.name},
        "sidecars": {"configAutoReload": neighbours.requests("10m", "96Mi")},
        "testEnabled": False,
    }
    ui = neighbours.endpoint(platform, place.name, options.host)
    metrics = {"prometheus": {"enabled": True}, "additionalPlugins": [JENKINS_METRICS_PLUGIN]}
    images = ("controller.image", "controller.sidecars.configAutoReload.image", "agent.image")
    return neighbours.together(
        Wiring({"controller": controller}, secrets=(secret,), login=login),
        ui.wiring({"controller": {"ingress": ui.ingress(hostName=ui.host, path="/", pathType="Prefix")}})
        if ui
        else None,
        _configuration(place, platform),
        neighbours.scraped(platform, {"controller": metrics}),
        neighbours.mirrored_images(platform, {f"{image}.registry": "" for image in images}),
        neighbours.pull_secret(
            platform, place.name, names=("controller.imagePullSecretName", "agent.imagePullSecretName")
        ),
    )


def _configuration(place: Place, platform: Platform) -> Wiring | None:
    """For each neighbour, a global variable with its address and a credential named after it."""
    variables, credentials, passwords, needs = [], [], {}, []
    for key, variable, address, login in (
        ("scm-manager", "SCM_MANAGER_URL", scm_manager.address, scm_manager.login),
        ("registry", "REGISTRY_URL", registry.address, registry.login),
    ):
        if neighbour := platform.catalog.get(key):
            admin, file = login(neighbour), f"{key}-password"
            variables.append({"key": variable, "value": address(neighbour)})
            entry = {"scope": "GLOBAL", "id": key, "username": admin.username, "password": f"${{{file}}}"}
            credentials.append({"usernamePassword": entry})
            passwords[file] = admin.password
            needs.append(neighbour.name)
    if not needs:
        return None
    script = {
        "jenkins": {"globalNodeProperties": [{"envVars": {"env": variables}}]},
        "credentials": {"system": {"domainCredentials": [{"credentials": credentials}]}},
    }
    secret = Secret(f"{place.release_name}-neighbours", passwords)
    controller = {"existingSecret": secret.name, "JCasC": {"configScripts": {"neighbours": yaml.safe_dump(script)}}}
    return Wiring({"controller": controller}, needs=tuple(needs), secrets=(secret,))


class Jenkins(Tool[JenkinsOptions]):
    definition = Definition("jenkins", PINS["jenkins"], "jenkins", JenkinsOptions, wire)
