"""The callback handler."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, LLMResult

from ctxhealth.model.finding import Finding
from ctxhealth.model.recent import Recent
from ctxhealth.model.settings import Settings
from ctxhealth.runtime.monitor import Monitor
from ctxhealth.runtime.runs import harmless
from ctxhealth.runtime.scope import Tags
from ctxhealth.sessions.own_work import is_own_work
from ctxhealth.sessions.stores import StoreChoice
from ctxhealth_langchain.fields import billed_usage, freeze, request_options, sent_fields, tool_output
from ctxhealth_langchain.placement import placement
from ctxhealth_langchain.tree import Node, RunTree

# A model called outside any chain has no run to tie its calls together, so the ids in its replies lead back to it.
_sessions_by_reply: Recent[str, str] = Recent(4_096)


class _Monitor(Monitor):
    _freeze = staticmethod(freeze)


class ContextHealthHandler(BaseCallbackHandler):
    """Records every model call and tool call of the runs that it is passed to, and reports what is wrong in them.

    One handler may serve any number of runs at once. `capture` is "redacted", "full" or "metadata".
    """

    # On a worker thread, we would see a request only after the agent had moved on and perhaps changed it.
    run_inline = True

    def __init__(
        self,
        *,
        session_id: object = None,
        agent: str | None = None,
        tags: Tags = None,
        store: StoreChoice = None,
        capture: str | None = None,
        on_finding: Callable[[Finding], object] | None = None,
        settings: Settings | None = None,
    ) -> None:
        monitor = _Monitor(
            framework="langchain",
            format="langchain",
            session_id=session_id,
            agent=agent,
            tags=tags,
            store=store,
            capture=capture,
            on_finding=on_finding,
            settings=settings,
        )
        self._tree = RunTree(monitor)

    def __deepcopy__(self, memo: object) -> ContextHealthHandler:
        """Copying a model or a config must not split a run between two handlers."""
        return self

    @harmless
    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        self._model_call(messages[0], run_id, kwargs)

    @harmless
    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **kwargs: Any) -> None:
        self._model_call([HumanMessage(prompts[0])], run_id, kwargs)

    @harmless
    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        try:
            if node := self._tree.get(run_id):
                _model_returned(node, response, alone=node.root.id == run_id)
        finally:
            self._tree.leave(run_id)

    @harmless
    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **kwargs: Any) -> None:
        if is_own_work():
            return
        call_id, inputs, metadata = kwargs.get("tool_call_id"), kwargs.get("inputs"), kwargs.get("metadata") or {}
        # The model knows the tool by its own name, whatever the run is called.
        name = (serialized or {}).get("name") or kwargs.get("name") or "tool"
        node = self._tree.enter(run_id, kwargs, lambda: session_of([call_id]))
        place = placement(metadata, node.trail)
        node.call_id, node.trail = call_id, node.trail.into_tool(name, run_id, metadata)
        node.span = node.root.run.tool_call(
            name,
            input_str if inputs is None else inputs,
            call_id=call_id,
            agent=place.agent,
            delegated=place.delegated,
            key=run_id,
        )

    @harmless
    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        try:
            if (node := self._tree.get(run_id)) and node.span:
                node.span.returned(tool_output(output, node.call_id))
        finally:
            self._tree.leave(run_id)

    @harmless
    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self._tree.enter(run_id, kwargs)

    @harmless
    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self._tree.leave(run_id)

    @harmless
    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if not is_pause(error) and (node := self._tree.get(run_id)) and node.span:
            node.span.failed(error)
        self._tree.leave(run_id, None if is_pause(error) else error)

    on_llm_error = on_tool_error = on_retriever_error = on_chain_error
    on_retriever_start = on_chain_start  # type: ignore[assignment]
    on_retriever_end = on_chain_end  # type: ignore[assignment]

    def _model_call(self, messages: Sequence[BaseMessage], run_id: UUID, details: Mapping[str, Any]) -> None:
        if is_own_work():
            return
        metadata = details.get("metadata") or {}
        node = self._tree.enter(run_id, details, lambda: continued_session(messages) or str(run_id))
        place = placement(metadata, node.trail, details.get("name"))
        node.reply_name = place.reply_name
        node.span = node.root.run.model_call(
            messages,
            request_options(details.get("invocation_params") or {}, metadata),
            agent=place.agent,
            delegated=place.delegated,
            provider=metadata.get("ls_provider"),
            lane=place.lane,
            branch=place.branch,
            key=run_id,
        )


def _model_returned(node: Node, response: LLMResult, *, alone: bool) -> None:
    if node.span is None:
        return
    details = response.llm_output or {}
    generation = next((each for choices in response.generations for each in choices), None)
    if not isinstance(generation, ChatGeneration):
        node.span.returned(generation and generation.text, usage=details.get("token_usage"), model=_model(details))
        return
    message = generation.message
    reply = sent_fields(vars(message))
    if node.reply_name:
        reply["name"] = node.reply_name
    details = details | message.response_metadata
    node.span.returned(reply, usage=billed_usage(message, details), model=_model(details))
    if alone:
        remember(message, node.root.run.session_id)


def is_pause(error: BaseException) -> bool:
    """LangGraph pauses and jumps by raising."""
    return any(kind.__name__ == "GraphBubbleUp" for kind in type(error).__mro__)


def remember(reply: BaseMessage, session_id: str) -> None:
    for each in filter(None, _ids(reply)):
        _sessions_by_reply.put(each, session_id)


def has_recorded(reply: BaseMessage, session_id: str) -> bool:
    """Whether a handler that was given only to the model has recorded this reply in that session."""
    return session_of([reply.id]) == session_id


def continued_session(messages: Sequence[BaseMessage]) -> str | None:
    for message in reversed(messages):
        # `isinstance` is slow on these classes.
        if getattr(message, "type", None) in ("ai", "AIMessageChunk"):
            return session_of(_ids(message))
    return None


def _ids(reply: BaseMessage) -> list[Any]:
    """A reply that the application has rebuilt keeps at least the ids of its tool calls."""
    ids = [reply.id]
    if isinstance(calls := vars(reply).get("tool_calls"), list):
        ids += [call.get("id") for call in calls if isinstance(call, dict)]
    return ids


def session_of(ids: Sequence[object]) -> str | None:
    for each in ids:
        if isinstance(each, str) and (session_id := _sessions_by_reply.get(each)):
            return session_id
    return None


def _model(details: Mapping[str, Any]) -> str | None:
    name = details.get("model_name") or details.get("model")
    return name if isinstance(name, str) else None
