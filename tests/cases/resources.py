"""Pulumi resources as the policy pack receives them. A "chart" here stands for the objects that its values list."""

import yaml

from pulumi_playground.policy.resources import UNKNOWN, Provider, Resource
from pulumi_playground.policy.review import OWNERSHIP, RELEASE

CHARTS, GIT = "https://charts.example.test", "https://git.example.test/config.git"
HERE = "https://kubernetes.default.svc"
PASSWORD = "Tr0ub4dor&3"
NO_CLUSTER = Provider(UNKNOWN)


def release(values=None, *, secret=(), provider=NO_CLUSTER, repo=CHARTS, **inputs):
    given = {"name": "shop", "namespace": "shop", "chart": "web", "version": "1.2.3", "repositoryOpts": {"repo": repo}}
    return Resource(RELEASE, "shop", {**given, "values": values or {}, **inputs}, provider, secret)


def manifest(values=None, *, name="shop", metadata=None, origin=None, **spec):
    source = origin or {"repoURL": CHARTS, "chart": "web", "targetRevision": "1.2.3"}
    source = {**source, "helm": {"values": yaml.safe_dump(values)}} if values else source
    destination = {"server": HERE, "namespace": name}
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": name, **(metadata or {})},
        "spec": {"project": "team", "source": source, "destination": destination, **spec},
    }


def resource(found):
    return Resource(f"kubernetes:{found['apiVersion']}:{found['kind']}", "it", found, NO_CLUSTER)


def application(*values, **rest):
    return resource(manifest(*values, **rest))


def root(*children, **rest):
    return application({"objects": list(children)}, name="root", **rest)


def ownership(*, secret_values=(), tool="shop", **origin):
    origins = [{"repoURL": CHARTS, "chart": "web", "targetRevision": "1.2.3", **origin}]
    inputs = {"tool": tool, "namespace": "shop", "releaseName": "shop", "origins": origins}
    return Resource(OWNERSHIP, tool, {**inputs, "secretValues": list(secret_values)})


def thing(kind, name, api_version="v1", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "argocd"}, **fields}


def project(**spec):
    given = {"sourceRepos": [CHARTS], "destinations": [{"server": HERE, "namespace": "shop"}], **spec}
    return resource(thing("AppProject", "team", "argoproj.io/v1alpha1", spec=given))


def workload(kind="Deployment", key="containers", hook=None, **container):
    given = {"name": "web", "image": "nginx:1.27", "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}
    spec = {"template": {"spec": {key: [{**given, **container}]}}}
    found = thing(kind, "web", "apps/v1", spec={"jobTemplate": {"spec": spec}} if kind == "CronJob" else spec)
    return {**found, "metadata": {"name": "web", "annotations": {"helm.sh/hook": hook} if hook else None}}


def running(*args, **container):
    return release({"objects": [workload(*args, **container)]})


def chart_at(version):
    return {"repoURL": CHARTS, "chart": "web", "targetRevision": version}


def git_at(revision=None):
    return {"repoURL": GIT, "path": "web", "targetRevision": revision}


def service(kind, selects="argocd-server", **annotations):
    found = thing("Service", "outside", spec={"type": kind, "selector": {"app.kubernetes.io/name": selects}})
    return {**found, "metadata": {**found["metadata"], "annotations": annotations}}


def operated(**spec):
    return resource(thing("ArgoCD", "argocd", "argoproj.io/v1beta1", spec=spec))
