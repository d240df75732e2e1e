"""Components composed in Python, on a cluster whose kubeconfig is an output of the same program."""

from pathlib import Path

import pulumi
import pulumi_kubernetes as kubernetes
from pulumi import dynamic

from pulumi_playground import ArgoCD, ArgoCDSettings, Chart, RootSettings, Settings, Source, Tool, ToolSettings


class ReadKubeconfig(dynamic.ResourceProvider):
    def create(self, props):
        return dynamic.CreateResult("cluster", {**props, "kubeconfig": Path(props["file"]).read_text()})


class Cluster(dynamic.Resource):
    """Stands in for eks.Cluster or the like: its kubeconfig is unknown until the first `pulumi up`."""

    kubeconfig: pulumi.Output[str]

    def __init__(self, name, file):
        secret = pulumi.ResourceOptions(additional_secret_outputs=["kubeconfig"])
        super().__init__(ReadKubeconfig(), name, {"file": file, "kubeconfig": None}, secret)


# The charts are the sandbox's: set chartMirror to $SANDBOX_CHARTS_URL, and kubeconfigFile to $KUBECONFIG.
config = pulumi.Config("playground")
cluster = Cluster("cluster", config.require("kubeconfigFile"))
on_cluster = pulumi.ResourceOptions(providers=[kubernetes.Provider("cluster", kubeconfig=cluster.kubeconfig)])
mirror = config.require("chartMirror")
root = RootSettings(source=Source(repo_url=mirror, chart="mini-root", target_revision="1.0.0"))
shared = Settings(chart_mirror=mirror, owner=config.get("owner"), root=root)

argocd = ArgoCD("argocd", ArgoCDSettings(chart=Chart(name="mini-argocd", version="1.0.0")), on_cluster, shared=shared)
database = Tool(
    "database",
    ToolSettings(chart=Chart(name="database", version="1.0.0"), owner="helm"),
    on_cluster,
    shared=shared,
)
shop = Tool(
    "shop",
    ToolSettings(chart=Chart(name="web", version="1.0.0"), values={"env": {"DATABASE": database.summary["namespace"]}}),
    on_cluster.merge(pulumi.ResourceOptions(depends_on=[database])),
    shared=shared,
    argocd=argocd,
)

pulumi.export("tools", {"database": database.summary, "shop": shop.summary})
