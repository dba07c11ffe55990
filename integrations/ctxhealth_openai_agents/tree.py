"""The traces and spans in progress. Those of one trace and one `session()` are one root."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from agents.tracing import (
    AgentSpanData,
    FunctionSpanData,
    GenerationSpanData,
    GuardrailSpanData,
    ResponseSpanData,
    Span,
    Trace,
    get_current_trace,
)

from ctxhealth.model.recent import Recent
from ctxhealth.runtime.ledger import MAX_RUNNING
from ctxhealth.runtime.monitor import Monitor
from ctxhealth.runtime.offers import Offer
from ctxhealth.runtime.runs import Delegation, Run
from ctxhealth.runtime.scope import Scope, current_scope


class Place(NamedTuple):
    """`lane` names the tools and guardrails around a call. Each time that an agent takes over is a `branch`."""

    agent: str | None = None
    delegated: Delegation = False
    lane: tuple[str, ...] = ()
    branch: int | None = None


@dataclass(slots=True)
class Root:
    """Agents of one run may use both APIs, so there is a run for each format. `run` is the one used last."""

    runs: Mapping[str, Run]
    run: Run
    trace_id: str
    scope: Scope | None
    members: set[Hashable] = field(default_factory=set)
    branches: Iterator[int] = field(default_factory=itertools.count)
    first_agent: str | None = None
    error: BaseException | None = None


@dataclass(slots=True)
class Node:
    root: Root
    place: Place = field(default_factory=Place)
    is_call: bool = False
    call_id: str | None = None
    offer: Offer | None = None
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))


class SpanTree:
    """A root lasts while it has members, since a trace that resumes after an approval announces no start or end."""

    def __init__(self, monitors: Mapping[str, Monitor]) -> None:
        self._monitors = monitors
        # A span by its id. A trace by its identity, since an application may give two of them one id.
        self._nodes: dict[Hashable, Node] = {}
        self._roots: Recent[Hashable, Root] = Recent(MAX_RUNNING)

    def get(self, span: Span[Any]) -> Node | None:
        return self._nodes.get(span.span_id)

    def has_calls(self) -> bool:
        return any(node.is_call for node in self._nodes.copy().values())

    def enter_trace(self, trace: Trace) -> None:
        self._add(id(trace), Node(self._root(trace.trace_id, trace)))

    def leave_trace(self, trace: Trace) -> None:
        self._leave(id(trace))

    def enter(self, span: Span[Any]) -> None:
        parent, data = self._nodes.get(span.parent_id), span.span_data
        if parent and current_scope() in (None, parent.root.scope):
            root = parent.root
        else:
            root = self._root(span.trace_id, get_current_trace())
        place = parent.place if parent else Place()
        if isinstance(data, AgentSpanData):
            # A name that the user gave is for the agent that the run began with.
            root.first_agent = root.first_agent or data.name
            handed_over: Delegation = "handoff" if data.name != root.first_agent else False
            delegated = bool(place.lane and parent and parent.root is root) or handed_over
            place = Place(data.name, delegated, place.lane, next(root.branches))
        elif isinstance(data, FunctionSpanData | GuardrailSpanData):
            place = place._replace(lane=(*place.lane, data.name))
        is_call = isinstance(data, FunctionSpanData | GenerationSpanData | ResponseSpanData)
        self._add(span.span_id, Node(root, place, is_call))

    def leave(self, span: Span[Any]) -> None:
        self._leave(span.span_id)

    def close(self) -> None:
        for root in self._roots.values():
            self._close(root)

    def _root(self, trace_id: str, trace: Trace | None) -> Root:
        scope = current_scope()
        if root := self._roots.get((trace_id, scope)):
            return root
        group_id = getattr(trace, "group_id", None) if trace and trace.trace_id == trace_id else None
        runs = {format: monitor.run(group_id, run_id=trace_id) for format, monitor in self._monitors.items()}
        root = Root(runs, next(iter(runs.values())), trace_id, scope)
        if forgotten := self._roots.put((trace_id, scope), root):
            self._close(forgotten)
        return root

    def _add(self, key: Hashable, node: Node) -> None:
        node.root.members.add(key)
        self._nodes[key] = node

    def _leave(self, key: Hashable) -> None:
        if node := self._nodes.pop(key, None):
            root = node.root
            root.members.discard(key)
            if not root.members:
                self._close(root)
            elif root.error and not any(isinstance(each, str) for each in root.members.copy()):
                # Only the trace is left. It may hold further runs, and the error belongs to this one's last step.
                self._end_run(root)

    def _close(self, root: Root) -> None:
        self._roots.pop((root.trace_id, root.scope))
        for key in root.members.copy():
            self._nodes.pop(key, None)
        self._end_run(root)

    def _end_run(self, root: Root) -> None:
        error, root.error = root.error, None
        for run in root.runs.values():
            run.end(error if run is root.run else None)
