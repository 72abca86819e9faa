"""Errors that a user can act on. Each message says what was wrong and what to do.

The edges turn them into an HTTP status or an exit code. No message repeats a user's text.
"""


class ClassmarkError(Exception):
    """The base of every error that is not a bug."""


class InputError(ClassmarkError):
    """A file, option or request that cannot be used as it is."""


class LimitError(InputError):
    """Input past a stated limit."""


class NotFoundError(ClassmarkError):
    """No such model, version or item."""


class ConflictError(ClassmarkError):
    """A change that lost a race with another change."""


class ArtifactError(ClassmarkError):
    """A stored model that is damaged, or that a newer release wrote."""


class UnavailableError(ClassmarkError):
    """A service, database or library that is needed is not available."""
