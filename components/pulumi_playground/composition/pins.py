"""Every pinned chart."""

from pulumi_playground.settings.tools import Chart

PINS = {
    "argocd": Chart(repo="https://argoproj.github.io/argo-helm", name="argo-cd", version="10.1.1"),
    "root": Chart(repo="https://argoproj.github.io/argo-helm", name="argocd-apps", version="2.0.5"),
    "mailhog": Chart(repo="https://codecentric.github.io/helm-charts", name="mailhog", version="5.8.0"),
}
