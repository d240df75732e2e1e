"""The one error that users see."""


class PlaygroundError(Exception):
    """A problem that the user can mend. The text says what, where and what next, and holds no secret."""
