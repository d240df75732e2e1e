"""Status conditions."""

from datetime import UTC, datetime

from sandbox.api import Object


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def condition(kind: str, holds: bool = True, **details: object) -> Object:
    return {"type": kind, "status": str(holds), "lastTransitionTime": now(), **details}
