"""Every pinned chart. Renovate updates the versions; renovate.json relies on the order of the three arguments."""

from pulumi_playground.settings.tools import Chart

PINS = {
    "argocd": Chart(repo="https://argoproj.github.io/argo-helm", name="argo-cd", version="10.1.1"),
    "root": Chart(repo="https://argoproj.github.io/argo-helm", name="argocd-apps", version="2.0.5"),
    "cert-manager": Chart(repo="https://charts.jetstack.io", name="cert-manager", version="v1.21.1"),
    "external-secrets": Chart(repo="https://charts.external-secrets.io", name="external-secrets", version="2.9.0"),
    "flux": Chart(repo="https://fluxcd-community.github.io/helm-charts", name="flux2", version="2.18.3"),
    "ingress": Chart(repo="https://traefik.github.io/charts", name="traefik", version="41.3.0"),
    "jenkins": Chart(repo="https://charts.jenkins.io", name="jenkins", version="5.9.53"),
    "mailhog": Chart(repo="https://codecentric.github.io/helm-charts", name="mailhog", version="5.8.0"),
    "monitoring": Chart(
        repo="https://prometheus-community.github.io/helm-charts", name="kube-prometheus-stack", version="88.5.3"
    ),
    "registry": Chart(repo="https://twuni.github.io/docker-registry.helm", name="docker-registry", version="3.0.0"),
    "scm-manager": Chart(
        repo="https://packages.scm-manager.org/repository/helm-v2-releases/", name="scm-manager", version="3.11.10"
    ),
    "vault": Chart(repo="https://helm.releases.hashicorp.com", name="vault", version="0.34.1"),
}

# The tag of `install: manifests`.
ARGOCD_VERSION = "v3.4.3"

JENKINS_METRICS_PLUGIN = "prometheus:852.v317db_5d17a_b_0"
