"""MailHog: catches the platform's mail."""

from pulumi_playground.composition.definition import Definition, Place, Platform
from pulumi_playground.composition.pins import PINS
from pulumi_playground.composition.wiring import Wiring
from pulumi_playground.settings.tools import ToolSettings
from pulumi_playground.tool import Tool


class MailhogOptions(ToolSettings):
    """MailHog takes only what every tool takes."""


def wire(options: MailhogOptions, place: Place, platform: Platform) -> Wiring:
    return Wiring(values={"fullnameOverride": place.release_name})


class Mailhog(Tool[MailhogOptions]):
    definition = Definition("mailhog", PINS["mailhog"], "monitoring", MailhogOptions, wire)
