"""The playground's tools: one file each."""

from typing import Any

from pulumi_playground.catalog.mailhog import Mailhog, MailhogOptions
from pulumi_playground.tool import Tool

CATALOG: tuple[type[Tool[Any]], ...] = (Mailhog,)

__all__ = ["CATALOG", "Mailhog", "MailhogOptions"]
