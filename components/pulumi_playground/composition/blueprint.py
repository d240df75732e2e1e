"""One thing that the stack puts on the cluster, with every default filled in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from pulumi_playground.composition.wiring import Wiring
from pulumi_playground.settings.sources import Source
from pulumi_playground.settings.tools import Owner, ToolSettings

if TYPE_CHECKING:
    from pulumi_playground.clients.kubernetes import Cluster

Holding = Owner | Literal["pulumi"]
"""`pulumi` applies plain manifests itself. It holds parts of Argo CD, and is no choice for a tool."""

Role = Literal["tool", "argocd", "project"]

# The dot keeps these two apart from every tool's name.
ARGOCD = "argocd.install"
PROJECT = "argocd.project"


@dataclass(frozen=True)
class Blueprint:
    name: str
    path: str
    """Where the settings define it, for messages."""
    owner: Holding
    namespace: str
    release_name: str
    settings: ToolSettings
    timeout: int
    sources: tuple[Source, ...] = ()
    wiring: Wiring = field(default_factory=Wiring)
    needs: tuple[str, ...] = ()
    """Blueprints that must be ready first."""
    application: str | None = None
    """The name of its Application, under an Argo CD owner."""
    role: Role = "tool"

    manifests: Callable[[], list[dict[str, Any]]] = list
    """Under the owner `pulumi`: fetches the objects. Called only when `manifests_id` has changed."""
    manifests_id: str = ""
    check: Callable[["Cluster"], list[str]] | None = None
    """Runs with the plan, before any write. Returns warnings, or raises PlaygroundError."""
    await_kinds: Callable[["Cluster", float], None] | None = None
    """Waits, until the given time.monotonic(), for the CRDs of the wiring's objects."""
    await_ready: Callable[["Cluster", float], None] | None = None
    """Waits, until the given time.monotonic(), for what follows from the wiring's objects."""

    @property
    def secrets_key(self) -> str:
        """Its key under playground:secrets."""
        return self.name if self.role == "tool" else "argocd"
