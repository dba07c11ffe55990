"""The errors that ctxhealth raises."""


class ContextHealthError(Exception):
    """Base of every error that ctxhealth raises on purpose."""


class InputError(ContextHealthError, ValueError):
    """A message, file, query or setting is malformed. Says where, then why."""

    def __init__(self, cause: str, place: str = "") -> None:
        super().__init__(cause, place)
        self.cause = cause
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause

    def within(self, outer: str) -> "InputError":
        """The same error, placed inside something larger such as a file."""
        return InputError(self.cause, f"{outer}: {self.place}" if self.place else outer)


class StoreError(ContextHealthError):
    """A store cannot be opened, read or written."""


class StoreReplacedError(StoreError):
    """What was written before is gone, as when a user deletes the store."""


class SessionNotFoundError(StoreError, LookupError):
    """The store holds no session with that id."""


def describe(error: BaseException) -> str:
    """An exception's type and text, even if its `__str__` is broken."""
    try:
        text = str(error)
    except Exception:
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
