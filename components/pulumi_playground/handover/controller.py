"""What we need to know of the Argo CD in a namespace."""

import re

from pulumi_playground.clients.kubernetes import Cluster
from pulumi_playground.manifests.objects import Object, Ref, dig
from pulumi_playground.manifests.stamps import Tracking


def controllers(cluster: Cluster, namespace: str) -> list[Object]:
    """The workloads of Argo CD's application controller."""
    for kind in ("StatefulSet", "Deployment"):
        workloads = cluster.find("apps", kind, namespace)
        if found := [each for each in workloads if each["metadata"]["name"].endswith("application-controller")]:
            return found
    return []


def is_down(workloads: list[Object]) -> bool:
    """False where there is no workload to tell by."""
    return bool(workloads) and not any(dig(each, "status", "readyReplicas") for each in workloads)


def down_message(namespace: str) -> str:
    return f"Argo CD's application controller in namespace {namespace} is down (it has no ready pod)"


def read_tracking(cluster: Cluster, namespace: str, workloads: list[Object]) -> Tracking:
    settings = dig(cluster.get(Ref("", "ConfigMap", namespace, "argocd-cm")), "data") or {}
    images = [each["spec"]["template"]["spec"]["containers"][0].get("image", "") for each in workloads]
    before_version_3 = any(re.search(r"argocd:v?2\.\d+", image) for image in images)
    return Tracking(
        settings.get("application.resourceTrackingMethod") or ("label" if before_version_3 else "annotation"),
        settings.get("application.instanceLabelKey") or Tracking.label,
        settings.get("installationID", ""),
    )
