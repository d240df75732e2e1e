"""The settings of Argo CD itself."""

from typing import Literal

from pulumi_playground.settings.base import Label, Model
from pulumi_playground.settings.tools import Chart, Values


class ArgoCDSettings(Model):
    """How the stack comes by Argo CD."""

    install: Literal["helm"] = "helm"
    """The way of installing it."""
    namespace: Label = "argocd"
    """Where Argo CD and its Applications live."""
    chart: Chart | None = None
    """With `install: helm`: another chart or version than the pinned one."""
    values: Values = {}
    """With `install: helm`: the chart's values. They win over ours."""
