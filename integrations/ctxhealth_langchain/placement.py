"""Where in an application a call was made, as LangChain's metadata and tags tell it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple
from uuid import UUID

# The keys that LangSmith also takes for a conversation's id.
_CONVERSATION_KEYS = ("thread_id", "session_id", "conversation_id")
# The node in which `create_agent` calls its model, which names no agent.
_MODEL_NODE = "model"
# How a sequence, a parallel map and a branch tag their parts.
_POSITION_TAGS = ("seq:step:", "map:key:", "branch:")


class Trail(NamedTuple):
    """The way from a root run to a call: positions in chains, and the innermost tool with the agent that called it."""

    positions: tuple[str, ...] = ()
    tool: str | None = None
    tool_run: UUID | None = None
    caller: str | None = None

    def through(self, tags: Iterable[object] | None) -> Trail:
        found = [tag for tag in tags or () if isinstance(tag, str) and tag.startswith(_POSITION_TAGS)]
        return Trail((*self.positions, *sorted(found)), *self[1:]) if found else self

    def into_tool(self, name: str, run_id: UUID, metadata: Mapping[str, Any]) -> Trail:
        return Trail((*self.positions, name), name, run_id, metadata.get("lc_agent_name"))


class Placement(NamedTuple):
    """`reply_name` is the name that the agent will give the reply, under which its next request holds it."""

    agent: str | None
    delegated: bool
    lane: Hashable
    branch: Hashable
    reply_name: str | None


def conversation_id(metadata: Mapping[str, Any]) -> str | None:
    for key in _CONVERSATION_KEYS:
        if (value := metadata.get(key)) not in (None, ""):
            return str(value)
    return None


def placement(metadata: Mapping[str, Any], trail: Trail, run_name: str | None = None) -> Placement:
    # The namespace is "node:task|node:task", outermost graph first. Only the last task is new at every step.
    namespace = str(metadata.get("langgraph_checkpoint_ns") or "")
    nodes = [part.partition(":")[0] for part in namespace.split("|") if not part.isdigit()]
    source, name = metadata.get("lc_source"), metadata.get("lc_agent_name")
    # Metadata is inherited, so whatever a tool runs seems to have its caller's name.
    name = None if name == trail.caller else name
    agent = source or name or trail.tool or next((node for node in reversed(nodes) if node != _MODEL_NODE), None)
    return Placement(
        agent=str(agent) if agent else None,
        delegated=bool(source or trail.tool),
        lane=(*nodes, *trail.positions, run_name),
        branch=(namespace.rpartition("|")[0], trail.tool_run),
        reply_name=name if nodes[-1:] == [_MODEL_NODE] and not source else None,
    )
