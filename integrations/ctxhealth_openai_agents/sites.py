"""Which session and agent a guarded call belongs to, with or without a processor or tracing."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from agents.tracing import Trace, get_current_span, get_current_trace, get_trace_processors

from ctxhealth.runtime.monitor import Monitor
from ctxhealth.runtime.runs import Delegation
from ctxhealth.sessions.stores import locate
from ctxhealth_openai_agents.attempts import Attempt, Site, current
from ctxhealth_openai_agents.calls import RESPONSES
from ctxhealth_openai_agents.processor import ContextHealthProcessor
from ctxhealth_openai_agents.tree import Node, Place

_OWN_RUN = "guarded"


class _Opening(NamedTuple):
    session_id: str
    agent: str | None


# A disabled trace has no id, but is an object of its own all the same.
_openings: WeakKeyDictionary[Trace, _Opening] = WeakKeyDictionary()


class Sites:
    """Takes a monitor's options. With none given, those of a processor on the run apply."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._has_options = any(value is not None for value in options.values())
        self._location = locate(options["store"])
        # A filter and a model are given the Responses format, whichever API is behind them.
        self._monitor = Monitor(framework="openai-agents", format=RESPONSES, **{**options, "store": self._location})

    def here(self, agent: str | None, group_id: str | None = None) -> Site:
        trace = get_current_trace()
        group_id = getattr(trace, "group_id", None) or group_id
        if node := self._node():
            return self._beside_processor(node, group_id)
        caller = _caller()
        trace_id = trace.trace_id if trace and trace.trace_id != "no-op" else str(uuid.uuid4())
        opening = _Opening(caller.site.run.session_id if caller else group_id or trace_id, agent)
        if trace:
            opening = _openings.setdefault(trace, opening)
        delegated: Delegation = True if caller else "handoff" if agent != opening.agent else False
        lane = (*caller.site.place.lane, caller.site.place.agent or "") if caller else ()
        return Site(self._monitor.run(opening.session_id), Place(agent, delegated, lane), shared=False, caller=caller)

    def _node(self) -> Node | None:
        span = get_current_span()
        # A host's own trace provider need not list its processors.
        with suppress(NotImplementedError):
            for processor in get_trace_processors():
                node = span and isinstance(processor, ContextHealthProcessor) and processor._tree.get(span)
                if node and (not self._has_options or node.root.run.location == self._location):
                    return node
        return None

    def _beside_processor(self, node: Node, group_id: str | None) -> Site:
        """The processor goes on recording the tools, in the run that we leave it."""
        root = node.root
        if self._has_options and _OWN_RUN not in root.runs:
            own = self._monitor.run(group_id, run_id=root.trace_id)
            listeners = own.origin.listeners
            listeners += [each for each in root.run.origin.listeners if each not in listeners]
            root.runs = {**root.runs, _OWN_RUN: own}
        root.run = root.runs[_OWN_RUN if self._has_options else RESPONSES]
        return Site(root.run, node.place, shared=True)


def _caller() -> Attempt | None:
    """The call whose tool we are in. An earlier turn or run of the same task is not one, nor is a turn that is over."""
    attempt, span = current.get(), get_current_span()
    while attempt:
        around = attempt.around()
        is_running = around and around.ended_at is None and getattr(around.span_data, "usage", None) is None
        if is_running and around is not span and attempt.task() is not asyncio.current_task():
            return attempt
        attempt = attempt.site.caller
    return None
