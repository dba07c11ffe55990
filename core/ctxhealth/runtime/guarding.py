"""What an adapter calls to have a request guarded.

    turn = review(guard, run, messages, options)      # may raise RunHalted
    while True:
        try:
            return send(turn.items, turn.options)     # recorded as usual, from this context
        except Exception as error:
            if not turn.repair(error):                # may raise RunHalted
                raise

The call's record tells the guard how it ended, so the adapter need not.
"""

from __future__ import annotations

import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NoReturn

from ctxhealth.formats.conversation import Conversation
from ctxhealth.model.errors import RunHalted
from ctxhealth.model.history import History
from ctxhealth.model.intervention import Intervention, Spend
from ctxhealth.model.recent import Recent
from ctxhealth.model.step import Step
from ctxhealth.plugins.faults import note_fault
from ctxhealth.plugins.forks import at_fork
from ctxhealth.repair.keeper import Keeper
from ctxhealth.repair.plan import Entry
from ctxhealth.repair.policy import Guard
from ctxhealth.repair.rejections import rejection_in
from ctxhealth.repair.writing import written
from ctxhealth.runtime import claims, spending
from ctxhealth.runtime.events import CallEnded, Guarded, Marks
from ctxhealth.runtime.reading import RequestReader, reply_of
from ctxhealth.runtime.runs import Run
from ctxhealth.sessions.analyzer import MAX_CONVERSATIONS
from ctxhealth.sessions.changes import compare
from ctxhealth.sessions.continuity import closest
from ctxhealth.text.prices import ModelFacts, model_facts
from ctxhealth.text.tokens import estimated

# Beyond these many, a session's edits are forgotten and made afresh, which costs it its cache once.
MAX_SESSIONS = 1_024
_FAILED = "a guard failed, so a request went out unchanged"
_REWRITES = frozenset({"compress", "cut", "rollback", "retry"})


class _Session:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.readers: Recent[Hashable, RequestReader] = Recent(MAX_CONVERSATIONS)
        self.keepers: list[Keeper] = []
        self.requests = 0
        self.refused: Hashable = None


class Turn:
    """One guarded model call.

    Send `items` in place of the messages given, with `options` laid over the options given; they hold a system
    prompt that stands outside the list. An untouched item is the host's own object, and unless the turn is `changed`,
    all are. `entries` is the same request as our messages, with where each came from.
    """

    def __init__(self, guard: Guard, run: Run, messages: Sequence[object], agent: str | None) -> None:
        self.items: list[Any] = list(messages)
        self.options: dict[str, Any] = {}
        self.entries: list[Entry] = []
        self.changed = False
        self._guard, self._run, self._given, self._agent = guard, run, list(messages), agent
        self._session = _session_for(guard, run)
        self._kept: tuple[Keeper, Conversation, Step] | None = None
        self._facts: ModelFacts | None = None
        self._model: object = None
        self._host_rewrote = False
        self._retries = self._estimate = self._expected = 0
        self._charged = Spend()
        has_limits = (guard.max_steps, guard.max_tokens, guard.max_cost_usd) != (None, None, None)
        self._account = spending.account_for(run.location, run.session_id) if has_limits else None

    def repair(self, error: BaseException) -> bool:
        """Whether the request has been changed so that it is worth sending again. No tool has run in between."""
        if self._kept is None or self._retries >= self._guard.max_retries:
            return False
        self._retries += 1
        with self._session.lock:
            try:
                if not (rejection := rejection_in(error)) or not self._kept[0].repair(rejection):
                    return False
                self._write()
            except Exception as fault:
                self._give_up(fault)
                return False
            self._host_rewrote = False
            self._release()
        return True

    def ended(self, event: CallEnded) -> None:
        """Called by the record of the call."""
        reply = reply_of(event)
        step = self._kept[2] if self._kept else Step(number=0, request=())
        step = replace(step, reply=reply.message, usage=reply.usage, error=event.error, duration_ms=event.duration_ms)
        if self._account:
            real = spending.spend_of(event, replace(step, model=reply.model or step.model), self._expected)
            self._account.settle(self._charged, real)
        else:
            spending.note_unguarded(self._run.location, event)
        with self._session.lock:
            if self._kept and (keeper := self._kept[0]).last and keeper.last.number == step.number:
                keeper.ended(step, self._estimate)
                self._tell(recovered=keeper.take_recovered())

    def _begin(self, options: Mapping[str, Any], provider: str | None, lane: Hashable, branch: Hashable) -> None:
        run, self._model = self._run, options.get("model")
        if self._account and not run.origin.transient:
            self._account.refresh(run.store, run.session_id)
        with self._session.lock:
            try:
                name = self._model if isinstance(self._model, str) else None
                self._facts = model_facts(name, provider=provider, overrides=run.origin.settings.models)
                self._review(options, lane, branch)
                self._write()
            except Exception as fault:
                self._give_up(fault)
            self._release()

    def _review(self, options: Mapping[str, Any], lane: Hashable, branch: Hashable) -> None:
        session, origin, speaker = self._session, self._run.origin, (self._agent, lane)
        place = origin.format, speaker, branch
        snapshot, body = self._run.snapshot(("guard", place), self._given, options)
        reader = session.readers.get(place) or RequestReader(origin.format)
        session.readers.put(place, reader)
        request = reader.read(snapshot.items(), body)
        session.requests += 1
        step = Step(
            number=session.requests,
            request=History(request.messages),
            tools=request.tools,
            params=request.params,
            partial=request.partial,
            model=request.model,
            context_window=self._facts.context_window if self._facts else None,
            started_at=datetime.now(UTC),
        )
        found = closest((each for each in session.keepers if each.speaker == speaker), step, branch)
        keeper, change = found or (Keeper(self._guard, origin.settings, speaker), compare(None, step))
        session.keepers = [keeper, *(each for each in session.keepers if each is not keeper)][:MAX_CONVERSATIONS]
        self._kept = keeper, request, change.step
        # Many hosts fill in their system prompt anew for each call.
        self._host_rewrote = any(message.role != "system" for _, message in change.removed)
        keeper.branch = branch
        keeper.review(change)

    def _write(self) -> None:
        assert self._kept
        keeper, request, step = self._kept
        entries = list(keeper.plan.entries)
        self.changed = keeper.plan.is_changed
        self.items, self.options = written(entries, request, self._given) if self.changed else (list(self._given), {})
        self.entries = entries
        self._estimate = keeper.fitter.estimate(keeper.plan, step)
        self._expected = keeper.fitter.expected(self._estimate)

    def _give_up(self, fault: Exception) -> None:
        """The limits hold all the same."""
        note_fault(_FAILED, fault)
        if self._kept:
            self._session.keepers = [each for each in self._session.keepers if each is not self._kept[0]]
        self._kept, self.changed = None, False
        self.items, self.options, self.entries = list(self._given), {}, []

    def _release(self) -> None:
        """Let the request go, or halt."""
        keeper = self._kept[0] if self._kept else None
        if keeper:
            self._tell(recovered=keeper.take_recovered())
            if keeper.halt:
                self._halt("loop", keeper.halt, [act for act in keeper.take_acts() if act.action == "halt"])
        self._check_limits()
        marks = Marks()
        if self._kept and keeper:
            keeper.in_flight = True
            acts = keeper.take_acts()
            marks = Marks(
                interventions=acts,
                own_rewrite=not self._host_rewrote and any(act.action in _REWRITES for act in acts),
                saved_tokens=sum(map(estimated, keeper.plan.given)) - keeper.plan.tokens if self.changed else 0,
            )
        claims.announce(marks, self.ended)

    def _check_limits(self) -> None:
        if self._account is None:
            return
        is_priced = self._guard.max_cost_usd is not None
        least = spending.least_spend(self._expected, self._facts if is_priced else None)
        if least is None:
            advice = "give its prices in Settings(models=...), or limit tokens instead"
            broken: tuple[str, str] | None = (
                "unpriced_model",
                f"it has a cost limit, and the price of model {self._model!r} is unknown; {advice}",
            )
        else:
            broken, self._charged = self._account.charge(self._guard, least), least
        if broken:
            # A host that retries, or falls back to another model, runs into the same halt again.
            request = self._kept[2].request if self._kept else ()
            refused = (self._agent, broken[0], len(request), request[-1].key) if request else object()
            is_news, self._session.refused = refused != self._session.refused, refused
            self._halt(*broken, [Intervention(action="halt", summary=f"Ended the run, as {broken[1]}.")] * is_news)

    def _halt(self, reason: str, why: str, acts: list[Intervention]) -> NoReturn:
        self._tell(interventions=acts)
        raise RunHalted(f"The agent was stopped, as {why}.", reason, self._run.session_id)

    def _tell(self, *, interventions: Sequence[Intervention] = (), recovered: Sequence[str] = ()) -> None:
        if interventions or recovered:
            self._run.report(
                Guarded(origin=self._run.origin, agent=self._agent, interventions=interventions, recovered=recovered)
            )


def review(
    guard: Guard,
    run: Run,
    messages: Sequence[object],
    options: Mapping[str, Any],
    *,
    agent: str | None = None,
    provider: str | None = None,
    lane: Hashable = None,
    branch: Hashable = None,
) -> Turn:
    """Judge a request before it is sent. The arguments are those of `Run.model_call`. Raises only `RunHalted`."""
    turn = Turn(guard, run, messages, agent)
    turn._begin(options, provider, lane, branch)
    return turn


def _session_for(guard: Guard, run: Run) -> _Session:
    """Guards with the same policy share their sessions, so that a server may make one for each request."""
    key = guard, run.location, run.session_id
    with _lock:
        if (session := _sessions.get(key)) is None:
            _sessions.put(key, session := _Session())
            if run.origin.transient:
                run.at_end.append(lambda: _sessions.pop(key))
        return session


def _forget_parent() -> None:
    global _lock
    _lock = threading.Lock()
    _sessions.clear()


_sessions: Recent[tuple[Guard, str, str], _Session] = Recent(MAX_SESSIONS)
_lock = threading.Lock()
at_fork(in_child=_forget_parent)
