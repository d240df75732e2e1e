"""Shows a user's mistake as one message, without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

import pulumi

from pulumi_playground.errors import PlaygroundError


class RefusedError(pulumi.RunError, PlaygroundError):
    """Pulumi prints only the text of a RunError."""


@contextmanager
def plainly() -> Iterator[None]:
    try:
        yield
    except PlaygroundError as error:
        raise RefusedError(str(error)) from None
