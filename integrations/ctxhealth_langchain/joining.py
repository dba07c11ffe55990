"""Finding the handler that records a middleware's call, or lending the call one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import UUID, uuid4

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.messages import BaseMessage
from langchain_core.runnables.config import ensure_config, var_child_runnable_config

from ctxhealth.model.recent import Recent
from ctxhealth.runtime import claims
from ctxhealth.runtime.runs import Run
from ctxhealth_langchain.fields import tool_output
from ctxhealth_langchain.handler import ContextHealthHandler, continued_session, is_pause, remember, session_of
from ctxhealth_langchain.placement import Placement, placement

T = TypeVar("T")

# The session of the agent whose tool is running, which an agent inside that tool joins.
_caller: ContextVar[str | None] = ContextVar("ctxhealth_caller", default=None)
# A cache gives many users one reply, id and all. The graph's id for the message before it tells them apart.
_sessions_by_place: Recent[tuple[str | None, str | None], str] = Recent(4_096)


@dataclass(slots=True)
class Site:
    run: Run
    placement: Placement
    after: str | None

    def answered(self, response: T) -> T:
        for reply in getattr(response, "result", ())[:1]:
            remember(reply, self.run.session_id)
            if self.after:
                _sessions_by_place.put((self.after, reply.id), self.run.session_id)
        return response


@contextmanager
def model_site(own: ContextHealthHandler, messages: Sequence[BaseMessage]) -> Iterator[Site]:
    """A lent handler sees no root run, so without a thread id, the replies among `messages` lead to the session."""
    config = ensure_config()
    manager, metadata = config.get("callbacks"), config.get("metadata") or {}
    theirs = _handler_in(manager)
    parent: UUID = getattr(manager, "parent_run_id", None) or uuid4()
    # A lent handler takes the graph's node for a root, so that the model's call is found under it.
    tree, run_id = (theirs._tree, uuid4()) if theirs else (own._tree, parent)
    details = {"parent_run_id": parent, "metadata": metadata}
    node = tree.enter(run_id, details, lambda: _caller.get() or _session_of(messages) or str(uuid4()))
    token = None
    if theirs is None:
        lent = manager.copy() if isinstance(manager, BaseCallbackManager) else BaseCallbackManager([], None, parent)
        lent.add_handler(own)
        token = var_child_runnable_config.set({**config, "callbacks": lent})
    failure = None
    try:
        yield Site(node.root.run, placement(metadata, node.trail), _id_at(messages, len(messages) - 1))
    except BaseException as error:
        failure = None if is_pause(error) else error
        raise
    finally:
        # Inner middleware may have answered by itself, and a later call must not pass for the one that was guarded.
        claims.take_announcement()
        if token:
            var_child_runnable_config.reset(token)
        tree.leave(run_id, failure)


@contextmanager
def tool_site(own: ContextHealthHandler, call: Mapping[str, Any], state: object) -> Iterator[Callable[[T], T]]:
    """Gives a function through which to pass the tool's output."""
    config = ensure_config()
    if _handler_in(config.get("callbacks")):
        yield lambda output: output
        return
    run_id, call_id, metadata = uuid4(), call.get("id"), config.get("metadata") or {}
    messages = state.get("messages") or () if isinstance(state, Mapping) else ()
    node = own._tree.enter(run_id, {"metadata": metadata}, lambda: _session_of(messages) or session_of([call_id]))
    span = node.root.run.tool_call(call["name"], call["args"], call_id=call_id, agent=metadata.get("lc_agent_name"))

    def returned(output: T) -> T:
        span.returned(tool_output(output, call_id))
        return output

    token = _caller.set(node.root.run.session_id)
    try:
        yield returned
    except BaseException as error:
        if not is_pause(error):
            span.failed(error)
        raise
    finally:
        _caller.reset(token)
        own._tree.leave(run_id)


def _session_of(messages: Sequence[BaseMessage]) -> str | None:
    at = next((at for at in reversed(range(len(messages))) if getattr(messages[at], "type", None) == "ai"), -1)
    return _sessions_by_place.get((_id_at(messages, at - 1), _id_at(messages, at))) or continued_session(messages)


def _id_at(messages: Sequence[BaseMessage], at: int) -> str | None:
    return getattr(messages[at], "id", None) if at >= 0 else None


def _handler_in(manager: object) -> ContextHealthHandler | None:
    return next((each for each in getattr(manager, "handlers", ()) if isinstance(each, ContextHealthHandler)), None)
