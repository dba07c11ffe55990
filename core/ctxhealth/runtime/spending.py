"""What each guarded session has spent, and whether it may go on."""

from __future__ import annotations

import threading
import time
from typing import TYPE_CHECKING

from ctxhealth.model.intervention import Spend
from ctxhealth.model.recent import Recent
from ctxhealth.model.step import Step, Usage
from ctxhealth.model.store import Store
from ctxhealth.plugins.faults import note_fault
from ctxhealth.plugins.forks import at_fork
from ctxhealth.runtime.events import CallEnded
from ctxhealth.runtime.ledger import MAX_RUNNING
from ctxhealth.runtime.reading import reply_of
from ctxhealth.text.prices import ModelFacts, dollars, model_facts
from ctxhealth.text.tokens import estimated

if TYPE_CHECKING:
    from ctxhealth.repair.policy import Guard

# Another process may serve a session's next turn. A model takes longer than this to answer.
REFRESH_SECONDS = 0.5


class Account:
    """A call is charged at its least when it is allowed, so that calls side by side cannot all slip under a limit."""

    def __init__(self) -> None:
        self._spent = Spend()
        self._refreshed = -REFRESH_SECONDS
        self._lock = threading.Lock()

    def refresh(self, store: Store, session_id: str) -> None:
        if time.monotonic() - self._refreshed < REFRESH_SECONDS:
            return
        self._refreshed = time.monotonic()
        try:
            stored = store.spent(session_id)
        except Exception as error:
            note_fault("a guard's limits count only what this process has spent", error)
            return
        with self._lock:
            self._spent = Spend(*map(max, self._spent, stored))  # type: ignore[arg-type]

    def charge(self, guard: Guard, call: Spend) -> tuple[str, str] | None:
        """If a limit forbids the call: its name, and the reason in words."""
        with self._lock:
            spent = self._spent
            if guard.max_steps is not None and spent.steps + call.steps > guard.max_steps:
                return "max_steps", f"it has used all of its {guard.max_steps:,} steps"
            if guard.max_tokens is not None and spent.tokens + call.tokens > guard.max_tokens:
                used = f"{spent.tokens:,} of its {guard.max_tokens:,} tokens"
                return "max_tokens", f"it has used {used}, and the next call needs about {call.tokens:,}"
            if (most := guard.max_cost_usd) is not None and spent.cost_usd + call.cost_usd > most:
                used = f"{dollars(spent.cost_usd)} of its {dollars(most)}"
                return "max_cost_usd", f"it has spent {used}, and the next call needs {dollars(call.cost_usd)} or more"
            self._spent = _plus(spent, call)
        return None

    def settle(self, charged: Spend, real: Spend) -> None:
        with self._lock:
            self._spent = _plus(_plus(self._spent, real), charged, -1)


def least_spend(tokens: int, facts: ModelFacts | None) -> Spend | None:
    """A call whose input all comes from the cache. None if `facts` have no price."""
    cost = facts.cost(Usage(input_tokens=tokens, cached_tokens=tokens, output_tokens=0)) if facts else 0.0
    return None if cost is None else Spend(1, tokens, cost)


def spend_of(event: CallEnded, step: Step, expected: int) -> Spend:
    """Where the provider reported no usage, as for some streams, our estimates stand in."""
    usage = step.usage
    if usage.input_tokens is None or usage.output_tokens is None:
        if event.error is not None:
            return Spend(1)
        usage = Usage(input_tokens=expected, output_tokens=estimated(step.reply) if step.reply else 0)
    names = step.model, str(event.call.body.get("model") or "")
    facts = model_facts(*names, provider=event.call.provider, overrides=event.origin.settings.models)
    return Spend(1, (usage.input_tokens or 0) + (usage.output_tokens or 0), facts.cost(usage) or 0.0)


def account_for(location: str, session_id: str) -> Account:
    with _lock:
        if (account := _accounts.get((location, session_id))) is None:
            _accounts.put((location, session_id), account := Account())
        return account


def note_unguarded(location: str, event: CallEnded) -> None:
    """A summariser's or a tool's own call counts against its session's limits too."""
    if account := _accounts.get((location, event.origin.session_id)):
        reply = reply_of(event)
        step = Step(number=0, request=(), reply=reply.message, usage=reply.usage, model=reply.model)
        account.settle(Spend(), spend_of(event, step, 0))


def _plus(a: Spend, b: Spend, sign: int = 1) -> Spend:
    return Spend(a.steps + sign * b.steps, a.tokens + sign * b.tokens, a.cost_usd + sign * b.cost_usd)


def _forget_parent() -> None:
    global _lock
    _lock = threading.Lock()
    _accounts.clear()


_accounts: Recent[tuple[str, str], Account] = Recent(MAX_RUNNING)
_lock = threading.Lock()
at_fork(in_child=_forget_parent)
