"""The errors that ctxhealth raises."""

from ctxhealth.model.printing import printable


class ContextHealthError(Exception):
    """Base of every error that ctxhealth raises on purpose."""


class InputError(ContextHealthError, ValueError):
    """A message, file, query or setting is malformed. Says where, then why."""

    def __init__(self, cause: str, place: str = "") -> None:
        super().__init__(cause, place)
        self.cause = cause
        self.place = place

    def __str__(self) -> str:
        return printable(f"{self.place}: {self.cause}" if self.place else self.cause)

    def within(self, outer: str) -> "InputError":
        """The same error, placed inside something larger such as a file."""
        return InputError(self.cause, f"{outer}: {self.place}" if self.place else outer)


class BudgetError(ContextHealthError, ValueError):
    """What has to stay does not fit. `parts` says what that is, in tokens; `needed` is the least budget that works."""

    def __init__(self, needed: int, budget: int, parts: dict[str, int]) -> None:
        super().__init__(needed, budget, parts)
        self.needed, self.budget, self.parts = needed, budget, parts

    def __str__(self) -> str:
        sizes = ", ".join(f"{name} {tokens:,}" for name, tokens in self.parts.items() if tokens)
        excess = f"{self.needed - self.budget:,} more than the {self.budget:,} allowed"
        return printable(f"what has to stay takes {self.needed:,} tokens, {excess}: {sizes}")


class PolicyError(ContextHealthError):
    """A policy refused the `item` of that name, which may not be left out. `reason` quotes none of its content."""

    def __init__(self, item: str, reason: str) -> None:
        super().__init__(item, reason)
        self.item, self.reason = item, reason

    def __str__(self) -> str:
        return printable(f"the policy refuses {self.item!r}: {self.reason}")


class LoadError(InputError):
    """A reference cannot be loaded."""


class RunHalted(ContextHealthError):
    """A guard ended the run. `reason` is "max_steps", "max_tokens", "max_cost_usd", "unpriced_model" or "loop"."""

    def __init__(self, message: str, reason: str, session_id: str) -> None:
        Exception.__init__(self, message, reason, session_id)
        self.message, self.reason, self.session_id = message, reason, session_id

    def __str__(self) -> str:
        return printable(self.message)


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
