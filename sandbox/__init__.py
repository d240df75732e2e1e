"""A Kubernetes control plane and Argo CD as host processes, for tests and demos. See docs/sandbox.md."""

from sandbox.box import Sandbox
from sandbox.processes import SandboxError
from sandbox.relay import Relay

__all__ = ["Relay", "Sandbox", "SandboxError"]
