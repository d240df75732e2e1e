"""The health check for Applications, which makes a root's sync waves wait for its children."""

from importlib.resources import files

HEALTH_KEY = "resource.customizations.health.argoproj.io_Application"


def health_check() -> str:
    return files(__package__).joinpath("application_health.lua").read_text()
