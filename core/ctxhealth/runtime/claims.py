"""What the layers above a model call tell those below: that it is guarded, and that it is recorded already."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple

from ctxhealth.runtime.events import CallEnded, Marks


class Claim:
    """Says that the model call about to be made from this context is recorded, for as long as it is `open`."""

    __slots__ = ("open",)

    def __init__(self) -> None:
        self.open = True


class Announcement(NamedTuple):
    marks: Marks
    on_end: Callable[[CallEnded], None]


# A list, so that whoever takes the announcement takes it from every copy of the context.
_announced: ContextVar[list[Announcement] | None] = ContextVar("ctxhealth_announced", default=None)
_claim: ContextVar[Claim | None] = ContextVar("ctxhealth_claim", default=None)
# For adapters that hear of a call only afterwards, or on another thread: each says whether it will record this one.
claimants: list[Callable[[], bool]] = []


def claim() -> Claim:
    _claim.set(made := Claim())
    return made


def announce(marks: Marks, on_end: Callable[[CallEnded], None]) -> None:
    """The next model call that is recorded from this context is a guarded one."""
    _announced.set([Announcement(marks, on_end)])


def take_announcement() -> Announcement | None:
    waiting = _announced.get()
    return waiting.pop() if waiting else None


def is_announced() -> bool:
    return bool(_announced.get())


def is_claimed() -> bool:
    made = _claim.get()
    return bool(made and made.open) or any(claimant() for claimant in claimants)
