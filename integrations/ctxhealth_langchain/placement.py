"""Where in an application a call was made, as LangChain's metadata tells it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

# The keys that LangSmith also takes for a conversation's id.
_CONVERSATION_KEYS = ("thread_id", "session_id", "conversation_id")
# The node in which `create_agent` calls its model, which names no agent.
_MODEL_NODE = "model"


class Placement(NamedTuple):
    agent: str | None
    lane: tuple[str, ...]
    branch: str


def conversation_id(metadata: Mapping[str, Any]) -> str | None:
    return next((str(metadata[key]) for key in _CONVERSATION_KEYS if metadata.get(key) not in (None, "")), None)


def placement(metadata: Mapping[str, Any]) -> Placement:
    # The namespace is "node:task|node:task", outermost graph first. Only the last task is new at every step.
    namespace = str(metadata.get("langgraph_checkpoint_ns") or "")
    nodes = tuple(part.partition(":")[0] for part in namespace.split("|") if not part.isdigit())
    node = metadata.get("langgraph_node")
    agent = metadata.get("lc_source") or metadata.get("lc_agent_name") or (None if node == _MODEL_NODE else node)
    return Placement(str(agent) if agent else None, nodes, namespace.rpartition("|")[0])
