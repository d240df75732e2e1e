"""HashiCorp Vault."""

from typing import Literal

from pulumi_playground.composition import neighbours
from pulumi_playground.composition.definition import Definition, Place, Platform
from pulumi_playground.composition.pins import PINS
from pulumi_playground.composition.wiring import Login, Password, Secret, Wiring
from pulumi_playground.settings.shared import UiOptions
from pulumi_playground.tool import Tool

# The chart's own configuration, with metrics that Prometheus can read before anyone has made a token for it.
_CONFIG_WITH_METRICS = """\
ui = true
storage "file" {
  path = "/vault/data"
}
listener "tcp" {
  address = "[::]:8200"
  cluster_address = "[::]:8201"
  tls_disable = 1
  telemetry {
    unauthenticated_metrics_access = true
  }
}
telemetry {
  disable_hostname = true
  prometheus_retention_time = "2m"
}
"""


class VaultOptions(UiOptions):
    """Vault."""

    mode: Literal["prod", "dev"] = "prod"
    """prod is persistent, and left for you to initialise and unseal. dev is unsealed and in memory."""


def root_token(place: Place) -> dict[str, str]:
    """Where a Vault in dev mode has its token, as a reference to a Secret's key."""
    return {"name": f"{place.release_name}-root-token", "key": "token"}


def wire(options: VaultOptions, place: Place, platform: Platform) -> Wiring:
    injector = neighbours.requests("10m", "32Mi")
    if platform.settings.name_prefix:
        # The webhook is cluster-wide, and would otherwise hand this Vault's agent to another stack's pods.
        ours = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": list(platform.namespaces)}
        injector["webhook"] = {"namespaceSelector": {"matchExpressions": [ours]}}
    ui = neighbours.endpoint(platform, place.name, options.host)
    images = {f"{path}.repository": "hashicorp/vault" for path in ("server.image", "injector.agentImage")}
    return neighbours.together(
        Wiring({"server": neighbours.requests("50m", "128Mi"), "injector": injector}),
        _dev(place, platform) if options.mode == "dev" else _prod(platform),
        ui.wiring({"server": {"ingress": ui.ingress(hosts=[{"host": ui.host, "paths": ["/"]}])}}) if ui else None,
        neighbours.scraped(platform, {"serverTelemetry": {"serviceMonitor": {"enabled": True}}}),
        neighbours.mirrored_images(platform, images | {"injector.image.repository": "hashicorp/vault-k8s"}),
        neighbours.pull_secret(platform, place.name, lists=("global.imagePullSecrets",)),
    )


def _prod(platform: Platform) -> Wiring:
    probe = {"path": "/v1/sys/health?standbyok=true&sealedcode=204&uninitcode=204"}
    return Wiring({"server": {"readinessProbe": probe}}).plus(
        neighbours.scraped(platform, {"server": {"standalone": {"config": _CONFIG_WITH_METRICS}}})
    )


def _dev(place: Place, platform: Platform) -> Wiring:
    token, password = root_token(place), Password(place.name, "rootToken")
    # The chart writes devRootToken into the pod in the clear. A flag wins over it, and a shell expands the flag.
    server = {
        "dev": {"enabled": True, "devRootToken": ""},
        "extraArgs": '-dev-root-token-id="$ROOT_TOKEN"',
        "extraSecretEnvironmentVars": [
            {"envName": "ROOT_TOKEN", "secretName": token["name"], "secretKey": token["key"]}
        ],
    }
    secret = Secret(token["name"], {token["key"]: password})
    return Wiring({"server": server}, secrets=(secret,), login=Login("root", password)).plus(
        neighbours.scraped(platform, {"serverTelemetry": {"serviceMonitor": {"authorization": {"credentials": token}}}})
    )


class Vault(Tool[VaultOptions]):
    definition = Definition("vault", PINS["vault"], "secrets", VaultOptions, wire)
