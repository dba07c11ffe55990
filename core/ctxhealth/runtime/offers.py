"""How a guard on the SDKs' clients reaches the calls that a framework's adapter would record.

An adapter sees a call before the SDK does, and cannot change it. So while any client has a guard, the adapter's record
is held back and the call is on offer. A guarded client takes it, and records what it really sent in the adapter's run.
If none does, the adapter's record is written after all.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Literal, NamedTuple
from weakref import WeakSet

from ctxhealth.plugins.faults import note_fault
from ctxhealth.runtime import spending

if TYPE_CHECKING:
    from ctxhealth.repair.policy import Guard
    from ctxhealth.runtime.runs import Run

# After a handoff, another agent has the conversation itself, and not a task on the side.
Delegation = bool | Literal["handoff"]

# That of `start()`.
process_guard: Guard | None = None
# The watchers of the clients that `wrap` gave a guard.
guarded_clients: WeakSet[object] = WeakSet()


class Speaker(NamedTuple):
    """Whose call it is, in the terms of `Run.model_call`."""

    agent: str | None = None
    delegated: Delegation = False
    provider: str | None = None
    lane: Hashable = None
    branch: Hashable = None


class Offer:
    """A `reviewed` call has had its adapter's own guard, and is here only to say so."""

    def __init__(self, run: Run, speaker: Speaker, key: Hashable, *, reviewed: bool) -> None:
        self.run, self.speaker, self.key, self.reviewed = run, speaker, key, reviewed
        self.open, self.taken = True, False
        self._held: list[Callable[[], None]] = []
        # A model may hand its call to another model, and a batch announces all its calls before it makes the first.
        outer = current()
        alike = outer and (outer.run.location, outer.speaker.provider) == (run.location, speaker.provider)
        self._outer = outer if outer and alike and not (outer.taken or outer.reviewed) else None
        _latest.set(self)

    def hold(self, record: Callable[[], None]) -> None:
        self._held.append(record)

    def take(self) -> None:
        """Each request that the framework makes for this call may take it."""
        offer: Offer | None = self
        while offer:
            offer.taken = True
            offer._held.clear()
            offer = offer._outer

    def release(self) -> None:
        while self._held:
            self._held.pop()()

    def close(self, *, answered: bool) -> bool:
        """The adapter has seen the call end. Returns whether it is recorded already."""
        was_open, self.open = self.open, False
        self.release()
        if was_open and answered and process_guard and not (self.taken or self.reviewed):
            # With an account, the call counts against the limits of the session's other calls.
            spending.account_for(self.run.location, self.run.session_id)
            note_missed(self.run.origin.framework)
        return self.taken


def wanted() -> bool:
    return process_guard is not None or bool(guarded_clients)


def current() -> Offer | None:
    offer = _latest.get()
    return offer if offer and offer.open else None


def note_missed(framework: str | None) -> None:
    note_fault(
        f"a model call of {framework or 'a framework'} was recorded, but could not be guarded",
        "only what an OpenAI or Anthropic client sends is guarded from outside; pass guard= to the framework's own "
        "adapter, as in LangChain's ContextHealthMiddleware(guard=...)",
    )


_latest: ContextVar[Offer | None] = ContextVar("ctxhealth_offer", default=None)
