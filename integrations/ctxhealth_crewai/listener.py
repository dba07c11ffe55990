"""Turns CrewAI's events, heard in the context that emits them, into reports to the monitors."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ctxhealth.repair.policy import Guard
from ctxhealth.runtime.runs import Span, harmless
from ctxhealth_crewai.kickoffs import Kickoff
from ctxhealth_crewai.monitors import agents_of, note_borrowers
from ctxhealth_crewai.payloads import (
    asks_for_summary,
    call_id_of,
    error_of,
    listed,
    options_of,
    reply_of,
    usage_of,
)


@dataclass(frozen=True, slots=True, kw_only=True)
class _Frame:
    """A crew, an agent's go at a task, or a tool in progress. Each has a conversation of its own."""

    kind: str
    source: object
    kickoff: Kickoff
    outer: _Frame | None
    agents: tuple[object, ...] = ()
    name: str | None = None
    delegated: bool = False
    spans: tuple[Span, ...] = ()
    # The tool calls of the latest reply that have not begun.
    asked: list[dict[str, Any]] = field(default_factory=list)
    id: uuid.UUID = field(default_factory=uuid.uuid4)

    def within(self, kind: str, source: object, **changes: Any) -> _Frame:
        fresh: dict[str, Any] = {"spans": (), "asked": [], "id": uuid.uuid4()}
        return replace(self, **fresh | changes, kind=kind, source=source, outer=self)


# CrewAI copies the context into each thread and task that it starts, so concurrent work stays apart.
_frame: ContextVar[_Frame | None] = ContextVar("ctxhealth_crewai_frame", default=None)


class Caller(NamedTuple):
    """Who makes a model call. `is_turn` tells an agent's own from one on the side."""

    frame: object
    kickoff: Kickoff
    agents: tuple[object, ...]
    name: str | None
    lane: Hashable
    delegated: bool
    is_turn: bool

    @property
    def guard(self) -> Guard | None:
        return self.kickoff.guard(self.agents)


def caller_of(messages: list[Any], agent_id: str | None, role: str | None, call_id: Hashable) -> Caller | None:
    if (frame := _current()) is None:
        return None
    caller = Caller(frame, frame.kickoff, frame.agents, frame.name, frame.id, frame.delegated, frame.kind == "agent")
    if frame.kind == "crew":
        # Between tasks, as when an answer is converted to a schema, each call stands alone.
        agents = tuple(agent for agent in agents_of(frame.kickoff.crew) if str(agent.id) == agent_id)
        caller = caller._replace(agents=agents, name=_role(role), lane=call_id)
    if asks_for_summary(messages):
        caller = caller._replace(name="summarization", lane=call_id, delegated=True, is_turn=False)
    return caller


@harmless
def is_guarded() -> bool:
    """Whether a guard applies to the crew or the agent that is at work in this context."""
    return bool((frame := _frame.get()) and frame.kickoff.guard(frame.agents))


class Listener:
    """`hold` keeps the events coming until what it returns is called."""

    def __init__(self, hold: Callable[[], Callable[[], object]]) -> None:
        self._hold = hold
        self._handlers: dict[str, Callable[[_Frame | None, Any, Any], None]] = {
            "crew_kickoff_started": self._crew_started,
            "agent_execution_started": self._agent_started,
            "lite_agent_execution_started": self._agent_started,
            "tool_usage_started": _tool_started,
            "llm_call_started": _call_started,
            "llm_call_completed": _call_ended,
            "llm_call_failed": _call_ended,
            **dict.fromkeys(_ENDINGS, _frame_ended),
        }

    @harmless
    def hear(self, source: object, event: Any) -> None:
        if handler := self._handlers.get(event.type):
            handler(_current(), source, event)

    def _crew_started(self, outer: _Frame | None, crew: Any, event: Any) -> None:
        note_borrowers(crew)
        kickoff = Kickoff(crew, self._hold())
        _frame.set(_Frame(kind="crew", source=crew, kickoff=kickoff, outer=outer))
        kickoff.runs(())

    def _agent_started(self, outer: _Frame | None, agent: Any, event: Any) -> None:
        name = _role(agent.role)
        if outer:
            frame = outer.within("agent", agent, agents=(*outer.agents, agent), name=name)
        else:
            # A crew that is replayed or restored announces no kickoff. `Agent.kickoff` has no task, and no crew.
            crew = getattr(agent, "crew", None) if getattr(event, "task", None) else None
            kickoff = Kickoff(crew, self._hold())
            frame = _Frame(kind="agent", source=agent, kickoff=kickoff, outer=None, agents=(agent,), name=name)
        _frame.set(frame)
        frame.kickoff.runs(frame.agents)


_ENDINGS = {
    "crew_kickoff_completed": "crew",
    "crew_kickoff_failed": "crew",
    "agent_execution_completed": "agent",
    "agent_execution_error": "agent",
    "lite_agent_execution_completed": "agent",
    "lite_agent_execution_error": "agent",
    "tool_usage_finished": "tool",
    "tool_usage_error": "tool",
}


def _current() -> _Frame | None:
    frame = _frame.get()
    while frame and frame.kickoff.was_left():
        frame.kickoff.end()
        _frame.set(frame := frame.outer)
    return frame


def _tool_started(outer: _Frame | None, source: object, event: Any) -> None:
    if outer is None:
        return
    name, key, call_id = event.tool_name, event.event_id, call_id_of(event, outer.asked)
    spans = tuple(
        run.tool_call(name, event.tool_args, call_id=call_id, agent=outer.name, delegated=outer.delegated, key=key)
        for run in outer.kickoff.runs(outer.agents)
    )
    _frame.set(outer.within("tool", source, name=name, delegated=True, spans=spans))


def _frame_ended(frame: _Frame | None, source: object, event: Any) -> None:
    # Some exceptions leave a frame with no event, so the one that ends need not be the innermost.
    while frame and not (frame.kind == _ENDINGS[event.type] and frame.source is source):
        frame = frame.outer
    if frame is None:
        return
    _frame.set(frame.outer)
    failure = getattr(event, "failure", None)
    reported = failure.message if failure else getattr(event, "error", None)
    error = None if reported is None else error_of(reported)
    for span in frame.spans:
        if error is None:
            span.returned(event.output)
        else:
            span.failed(error)
    if frame.outer is None or frame.outer.kickoff is not frame.kickoff:
        frame.kickoff.end(error)


def _call_started(frame: _Frame | None, llm: object, event: Any) -> None:
    messages = listed(event.messages)
    caller = caller_of(messages, event.agent_id, event.agent_role, event.call_id)
    if caller and (runs := caller.kickoff.runs(caller.agents)):
        options, provider = options_of(event), getattr(llm, "provider", None)
        caller.kickoff.calls[event.call_id] = [
            run.model_call(
                messages,
                options,
                agent=caller.name,
                delegated=caller.delegated,
                provider=provider,
                lane=caller.lane,
                key=event.event_id,
            )
            for run in runs
        ]


def _call_ended(frame: _Frame | None, llm: object, event: Any) -> None:
    if frame is None or not (spans := frame.kickoff.calls.get(event.call_id)):
        return
    try:
        if event.type == "llm_call_failed":
            for span in spans:
                span.failed(error_of(event.error))
        else:
            reply = reply_of(event)
            frame.asked[:] = (reply or {}).get("tool_calls", ())
            for span in spans:
                span.returned(reply, usage=usage_of(event))
    finally:
        frame.kickoff.call_ended(event.call_id)


def _role(role: str | None) -> str | None:
    """A role from a YAML file ends in a line break."""
    return role.strip() if role else None
