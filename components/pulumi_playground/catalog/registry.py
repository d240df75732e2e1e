"""A container image registry, reached from inside the cluster."""

from pulumi_playground.composition import neighbours
from pulumi_playground.composition.definition import Definition, Place, Platform
from pulumi_playground.composition.pins import PINS
from pulumi_playground.composition.wiring import Login, Password, Secret, Wiring
from pulumi_playground.settings.tools import ToolSettings
from pulumi_playground.tool import Tool


class RegistryOptions(ToolSettings):
    """The registry has no options of its own."""


def address(place: Place) -> str:
    return f"http://{neighbours.service_host('registry', place)}:5000"


def login(place: Place) -> Login:
    return Login("admin", Password(place.name, "password"))


def wire(options: RegistryOptions, place: Place, platform: Platform) -> Wiring:
    admin = login(place)
    secret = Secret(
        f"{place.release_name}-login",
        {"password": admin.password, "htpasswd": neighbours.htpasswd(admin.username, admin.password)},
    )
    values = {
        # The chart takes this only as a value, and draws a new one on each render if it is empty. The registry reads
        # a blank as no secret, and draws its own when it starts, which is enough for one replica.
        "secrets": {"haSharedSecret": " "},
        "configData": {"auth": {"htpasswd": {"realm": "registry", "path": "/login/htpasswd"}}},
        "extraVolumes": [{"name": "login", "secret": {"secretName": secret.name}}],
        "extraVolumeMounts": [{"name": "login", "mountPath": "/login", "readOnly": True}],
        "persistence": {"enabled": True},
        # A second pod on another node could not mount the claim.
        "updateStrategy": {"type": "Recreate"},
        **neighbours.requests("10m", "64Mi"),
    }
    metrics = {
        "metrics": {"enabled": True, "serviceMonitor": {"enabled": True}},
        "configData": {"http": {"debug": {"prometheus": {"enabled": True}}}},
    }
    return neighbours.together(
        Wiring(values, secrets=(secret,), login=admin, url=address(place)),
        neighbours.scraped(platform, metrics),
        neighbours.mirrored_images(platform, {"image.repository": "library/registry"}),
        neighbours.pull_secret(platform, place.name, lists=("imagePullSecrets",)),
    )


class Registry(Tool[RegistryOptions]):
    definition = Definition("registry", PINS["registry"], "registry", RegistryOptions, wire)
