"""The runs in progress, as a tree. LangChain names a run's parent, and each root here is one run of the monitor."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from ctxhealth.model.recent import Recent
from ctxhealth.runtime.ledger import MAX_RUNNING
from ctxhealth.runtime.monitor import Monitor
from ctxhealth.runtime.runs import Run, Span
from ctxhealth.runtime.scope import Scope, current_scope
from ctxhealth_langchain.placement import Trail, conversation_id


@dataclass(slots=True)
class Root:
    run: Run
    id: UUID
    scope: Scope | None
    conversation: str | None
    members: dict[UUID, Node] = field(default_factory=dict)


@dataclass(slots=True)
class Node:
    """A chain, a model call or a tool call. Only the last two have a span."""

    root: Root
    trail: Trail
    span: Span | None = None
    call_id: str | None = None
    reply_name: str | None = None


class RunTree:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._nodes: dict[UUID, Node] = {}
        self._roots: Recent[UUID, Root] = Recent(MAX_RUNNING)

    def get(self, run_id: UUID) -> Node | None:
        return self._nodes.get(run_id)

    def enter(self, run_id: UUID, details: Mapping[str, Any], if_alone: Callable[[], str | None] | None = None) -> Node:
        """`if_alone` gives the conversation of a call that has none and is part of no run that we have seen."""
        parent = self._nodes.get(details.get("parent_run_id") or run_id)
        scope, conversation = current_scope(), conversation_id(details.get("metadata") or {})
        if parent and scope in (None, parent.root.scope) and conversation in (None, parent.root.conversation):
            root, trail = parent.root, parent.trail
        else:
            run = self._monitor.run(conversation or (if_alone() if if_alone and not parent else None), run_id=run_id)
            root, trail = Root(run, run_id, scope, conversation), Trail()
            if forgotten := self._roots.put(run_id, root):
                self._close(forgotten, None)
        node = self._nodes[run_id] = root.members[run_id] = Node(root, trail.through(details.get("tags")))
        return node

    def leave(self, run_id: UUID, error: BaseException | None = None) -> None:
        if node := self._nodes.pop(run_id, None):
            root = node.root
            root.members.pop(run_id, None)
            if error is not None and run_id == root.id:
                self._close(root, error)
            # A call that was started in the background may outlive its root, and is waited for.
            elif root.id not in root.members and not any(each.span for each in list(root.members.values())):
                self._close(root, None)

    def _close(self, root: Root, error: BaseException | None) -> None:
        """A cancelled run may never tell us that its calls ended."""
        self._roots.pop(root.id)
        for run_id, node in root.members.copy().items():
            self._nodes.pop(run_id, None)
            if node.span and error is not None:
                node.span.failed(error)
        root.members.clear()
        # A reader who leaves a stream early closes it by raising.
        root.run.end(None if isinstance(error, GeneratorExit) else error)
