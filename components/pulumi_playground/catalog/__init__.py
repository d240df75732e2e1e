"""The playground's tools: one file each."""

from typing import Any

from pulumi_playground.catalog.cert_manager import Acme, CertManager, CertManagerOptions
from pulumi_playground.catalog.external_secrets import ExternalSecrets, ExternalSecretsOptions
from pulumi_playground.catalog.flux import Flux, FluxOptions, FluxSync
from pulumi_playground.catalog.ingress import Ingress, IngressOptions
from pulumi_playground.catalog.jenkins import Jenkins, JenkinsOptions
from pulumi_playground.catalog.mailhog import Mailhog, MailhogOptions
from pulumi_playground.catalog.monitoring import Monitoring, MonitoringOptions
from pulumi_playground.catalog.registry import Registry, RegistryOptions
from pulumi_playground.catalog.scm_manager import ScmManager, ScmManagerOptions
from pulumi_playground.catalog.vault import Vault, VaultOptions
from pulumi_playground.tool import Tool

CATALOG: tuple[type[Tool[Any]], ...] = (
    CertManager,
    ExternalSecrets,
    Flux,
    Ingress,
    Jenkins,
    Mailhog,
    Monitoring,
    Registry,
    ScmManager,
    Vault,
)

__all__ = [
    "CATALOG",
    "Acme",
    "CertManager",
    "CertManagerOptions",
    "ExternalSecrets",
    "ExternalSecretsOptions",
    "Flux",
    "FluxOptions",
    "FluxSync",
    "Ingress",
    "IngressOptions",
    "Jenkins",
    "JenkinsOptions",
    "Mailhog",
    "MailhogOptions",
    "Monitoring",
    "MonitoringOptions",
    "Registry",
    "RegistryOptions",
    "ScmManager",
    "ScmManagerOptions",
    "Vault",
    "VaultOptions",
]
