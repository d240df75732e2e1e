"""Settings that several catalog tools share.

The patterns are narrow on purpose: charts pass some of these values through `tpl`, and Grafana expands `$`.
"""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from pulumi_playground.settings.base import MistakeError, Model
from pulumi_playground.settings.tools import ToolSettings

_PART = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_HOST = rf"{_PART}(\.{_PART})*"


def matching(pattern: str, problem: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise MistakeError(problem)
        return text

    return AfterValidator(check)


Host = Annotated[str, matching(_HOST, "must be a bare host name in lower case, such as tool.example.com")]
ObjectName = Annotated[str, matching(_HOST, "must be a Kubernetes name: lower-case letters, digits, hyphens and dots")]
Email = Annotated[str, matching(rf"(?i)[\w.+-]+@{_HOST}", "must be a bare mail address, such as platform@example.com")]
Registry = Annotated[
    str,
    matching(
        rf"(?=localhost\b|[^/]*[.:]){_HOST}(:\d+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)*",
        "must be a registry's host, with a port or path if any but no scheme, such as registry.example.com/mirror",
    ),
]


class UiOptions(ToolSettings):
    """What a catalog tool with a UI takes."""

    host: Host | None = None
    """The host of its Ingress, in place of the one under the stack's domain."""


class Smtp(Model):
    """The mail server of Grafana and of Argo CD's notifications."""

    host: Host
    """The server's name."""
    port: int = Field(default=587, gt=0, lt=65536)
    """The server's port."""
    sender: Email
    """The address that mail comes from."""
    username: str | None = None
    """The login. Its password is playground:secrets.smtp.password."""


class ImagePullSecret(Model):
    """How catalog tools and Argo CD log in to pull images."""

    username: str | None = None
    """Makes a Secret for each tool. The password is playground:secrets.imagePullSecret.password."""
    server: Registry | None = None
    """The registry that the login is for. Default: the host of imageRegistry."""
    existing_secret: ObjectName | None = None
    """In place of username: a Secret that something else puts in each tool's namespace."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if bool(self.username) == bool(self.existing_secret):
            raise MistakeError("give either username or existingSecret")
        return self
