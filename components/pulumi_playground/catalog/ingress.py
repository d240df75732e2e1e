"""Traefik: the ingress controller."""

from typing import Any, Literal

from pulumi_playground.composition import neighbours
from pulumi_playground.composition.definition import Definition, Place, Platform
from pulumi_playground.composition.pins import PINS
from pulumi_playground.composition.wiring import Wiring
from pulumi_playground.settings.tools import ToolSettings
from pulumi_playground.tool import Tool


class IngressOptions(ToolSettings):
    """Traefik."""

    service_type: Literal["LoadBalancer", "NodePort", "ClusterIP"] = "LoadBalancer"
    """How Traefik is reached. On a cluster without load balancers, the default never becomes ready."""


def wire(options: IngressOptions, place: Place, platform: Platform) -> Wiring:
    values: dict[str, Any] = {"service": {"spec": {"type": options.service_type}}, **neighbours.requests("50m", "64Mi")}
    provider: dict[str, Any] = {}
    if options.service_type != "LoadBalancer":
        # Such a Service has no address to publish, and Argo CD waits for every Ingress to get one.
        provider["publishedService"] = {"enabled": False}
        provider["ingressEndpoint"] = {"hostname": platform.settings.domain or "localhost"}
    # Left alone, Traefik serves the classes of every other Traefik on the cluster too.
    provider["ingressClass"] = neighbours.full_name("ingress", place)
    values["providers"] = {"kubernetesIngress": provider}
    values["ingressClass"] = {"isDefaultClass": not platform.settings.name_prefix}
    if neighbours.cluster_issuer(platform):
        to_https = {"to": "websecure", "scheme": "https", "permanent": True}
        values["ports"] = {"web": {"http": {"redirections": {"entryPoint": to_https}}}}
    if "monitoring" in platform.catalog:
        # The monitoring tool makes the ServiceMonitor: Grafana's Ingress waits for Traefik, so Traefik cannot wait.
        values["metrics"] = {"prometheus": {"service": {"enabled": True}}}
    return neighbours.together(
        Wiring(values),
        neighbours.mirrored_images(platform, {"image.registry": "library"}),
        neighbours.pull_secret(platform, place.name, lists=("deployment.imagePullSecrets",)),
    )


class Ingress(Tool[IngressOptions]):
    definition = Definition("ingress", PINS["ingress"], "ingress", IngressOptions, wire)
