"""Applies a guard around a model object's `call`.

CrewAI's `PRE_MODEL_CALL` hook can only change the agent's own history, and can neither answer nor see an error.
"""

from __future__ import annotations

import uuid
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from crewai.hooks.dispatch import HookAborted
from crewai.llms.base_llm import BaseLLM, llm_call_context
from crewai.llms.retry import arun_with_rate_limit_retry, run_with_rate_limit_retry
from crewai.utilities.agent_utils import is_context_length_exceeded, is_native_tool_calling_unsupported_error
from crewai.utilities.message_utils import message_content_text

from ctxhealth.model.errors import RunHalted
from ctxhealth.repair.policy import Guard, closing_words
from ctxhealth.repair.rejections import rejection_in
from ctxhealth.runtime import claims
from ctxhealth.runtime.guarding import Turn, review
from ctxhealth.runtime.runs import harmless
from ctxhealth.text.estimate import estimate_tokens
from ctxhealth.text.prices import model_facts
from ctxhealth_crewai.listener import Caller, caller_of
from ctxhealth_crewai.payloads import Given, as_sent, listed, split_demand

_PARAMETERS = ("messages", "tools", "callbacks", "available_functions", "from_task", "from_agent", "response_model")
# A model object may pass the call on to its base class, or to another one.
_guarding: ContextVar[object] = ContextVar("ctxhealth_crewai_guarding", default=None)


class _Halted(RunHalted, HookAborted):
    """CrewAI would start the task again after any other error."""

    source = None


class _Call:
    def __init__(
        self, guard: Guard, caller: Caller, llm: BaseLLM, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self._guard, self._caller, self._llm, self._args, self._kwargs = guard, caller, llm, args, kwargs
        self._named = _named(args, kwargs)
        self._messages, self._demand = split_demand(listed(self._named["messages"]))
        self._repairs = 0

    def send(self, call: Callable[..., Any]) -> Any:
        with self._reviewed() as turn:
            while True:
                try:
                    return self._make(call, turn)
                except Exception as error:
                    if not self._repair(turn, error):
                        raise

    async def asend(self, call: Callable[..., Awaitable[Any]]) -> Any:
        with self._reviewed() as turn:
            while True:
                try:
                    return await self._make(call, turn)
                except Exception as error:
                    if not self._repair(turn, error):
                        raise

    def stop(self, halt: RunHalted) -> str:
        # The kickoff's later calls end too, since CrewAI makes a tool's result of a delegate's error.
        self._caller.kickoff.halts[self._guard] = halt
        if not (words := closing_words(self._guard, halt)):
            raise _Halted(halt.message, halt.reason, halt.session_id) from None
        self._stream(words)
        return words

    @contextmanager
    def _reviewed(self) -> Iterator[Turn]:
        caller, llm = self._caller, self._llm
        if halt := caller.kickoff.halts.get(self._guard):
            raise halt
        turn = review(
            self._guard,
            # The first run is the one that records the call.
            caller.kickoff.runs(caller.agents)[0],
            list(map(Given, self._messages)),
            {"model": llm.model, "max_tokens": getattr(llm, "max_tokens", None), "tools": self._named.get("tools")},
            agent=caller.name,
            provider=getattr(llm, "provider", None),
            lane=caller.lane,
        )
        token = _guarding.set(caller.frame)
        try:
            yield turn
        finally:
            _guarding.reset(token)
            # A model object that emits no events leaves it there, for another call to take.
            claims.take_announcement()

    def _make(self, call: Callable[..., Any], turn: Turn) -> Any:
        if not turn.changed:
            return call(*self._args, **self._kwargs)
        messages = as_sent(turn, self._messages) + self._demand
        if self._args:
            return call(messages, *self._args[1:], **self._kwargs)
        return call(**self._kwargs | {"messages": messages})

    def _repair(self, turn: Turn, error: Exception) -> bool:
        # A model object that was given functions may have run one before it failed.
        if self._named.get("available_functions"):
            return False
        if turn.repair(error):
            self._repairs += 1
            return True
        if (rejection := rejection_in(error)) and self._would_run_tools_again(error):
            # Not the provider's words, which CrewAI would answer with a summary.
            fault = "too long" if rejection.fault == "overflow" else "invalid"
            raise HookAborted(
                f"The provider rejected a request as {fault}, and the guard could not repair it."
            ) from error
        return False

    def _would_run_tools_again(self, error: Exception) -> bool:
        """CrewAI starts a task again, unless it has a cure of its own. A summary gets no turn after our last repair."""
        if not self._caller.is_turn or self._named.get("response_model"):
            return False
        if is_context_length_exceeded(error):
            return 0 < self._repairs == self._guard.max_retries
        has_acted = any(message.get("role") == "assistant" for message in self._messages)
        return has_acted and not is_native_tool_calling_unsupported_error(error)

    @harmless
    def _stream(self, words: str) -> None:
        if self._llm._effective_stream():
            with llm_call_context():
                self._llm._emit_stream_chunk_event(words, self._named.get("from_task"), self._named.get("from_agent"))


def guarded_call(call: Callable[..., Any], llm: BaseLLM, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if (guarded := _guarded(llm, args, kwargs)) is None:
        return call(*args, **kwargs)
    try:
        # Only the outermost of these retries, so the guard hears how each of CrewAI's attempts ends.
        return run_with_rate_limit_retry(lambda: guarded.send(call))
    except RunHalted as halt:
        return guarded.stop(halt)


async def guarded_acall(call: Callable[..., Any], llm: BaseLLM, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if (guarded := _guarded(llm, args, kwargs)) is None:
        return await call(*args, **kwargs)
    try:
        return await arun_with_rate_limit_retry(lambda: guarded.asend(call))
    except RunHalted as halt:
        return guarded.stop(halt)


def needs_summary(check: Callable[..., Any], llm: BaseLLM, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """CrewAI measures the unguarded history, so it would pay to summarise what the guard has made small already."""
    caller = caller_of([], None, None, None)
    if caller and (guard := caller.guard) and guard.compress and (guard.context_window or _window_of(llm, caller)):
        return False
    return check(*args, **kwargs)


def count_tokens(count: Callable[..., Any], llm: BaseLLM, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """CrewAI sends histories and tool results to the provider to be counted, secrets and all."""
    caller = caller_of([], None, None, None)
    if caller and (guard := caller.guard) and guard.redact_secrets:
        # CrewAI's own estimate logs a warning each time.
        return sum(estimate_tokens(message_content_text(each)) for each in _messages_in(args, kwargs))
    return count(*args, **kwargs)


@harmless
def _window_of(llm: BaseLLM, caller: Caller) -> int | None:
    models = caller.kickoff.runs(caller.agents)[0].origin.settings.models
    facts = model_facts(llm.model, provider=getattr(llm, "provider", None), overrides=models)
    return facts.context_window if facts else None


@harmless
def _guarded(llm: BaseLLM, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call | None:
    agent = _named(args, kwargs).get("from_agent")
    agent_id, role = (str(agent.id), agent.role) if agent else (None, None)
    caller = caller_of(_messages_in(args, kwargs), agent_id, role, uuid.uuid4())
    if caller is None or caller.frame is _guarding.get() or (guard := caller.guard) is None:
        return None
    return _Call(guard, caller, llm, args, kwargs)


def _messages_in(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    return listed(_named(args, kwargs).get("messages"))


def _named(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    return dict(zip(_PARAMETERS, args, strict=False)) | kwargs
