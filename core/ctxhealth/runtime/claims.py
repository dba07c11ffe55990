"""Keeps a call from being recorded twice, by a framework's adapter and by the SDK's underneath it."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar


class Claim:
    """Says that the model call about to be made from this context is recorded, for as long as it is `open`."""

    __slots__ = ("open",)

    def __init__(self) -> None:
        self.open = True


_claim: ContextVar[Claim | None] = ContextVar("ctxhealth_claim", default=None)
# For adapters that hear of a call only afterwards, or on another thread: each says whether it will record this one.
claimants: list[Callable[[], bool]] = []


def claim() -> Claim:
    _claim.set(made := Claim())
    return made


def is_claimed() -> bool:
    made = _claim.get()
    return bool(made and made.open) or any(claimant() for claimant in claimants)
