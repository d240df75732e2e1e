"""Addresses for load balancers and Ingresses."""

from contextlib import ExitStack

from sandbox.api import Api, Object, Watch
from sandbox.processes import LOOPBACK

SERVICES = "/api/v1/services"
INGRESSES = "/apis/networking.k8s.io/v1/ingresses"


def start(api: Api, stack: ExitStack) -> None:
    def give_address(collection: str, obj: Object) -> None:
        if not obj["status"].get("loadBalancer", {}).get("ingress"):
            api.set_status(collection, obj, {"loadBalancer": {"ingress": [{"ip": LOOPBACK}]}})

    def service_changed(service: Object) -> None:
        if service["spec"]["type"] == "LoadBalancer":
            give_address(SERVICES, service)

    stack.callback(Watch(api, SERVICES, service_changed).stop)
    stack.callback(Watch(api, INGRESSES, lambda ingress: give_address(INGRESSES, ingress)).stop)
