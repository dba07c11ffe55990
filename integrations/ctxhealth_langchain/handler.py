"""The callback handler."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, LLMResult

from ctxhealth.model.finding import Finding
from ctxhealth.model.recent import Recent
from ctxhealth.model.settings import Settings
from ctxhealth.runtime.ledger import MAX_RUNNING
from ctxhealth.runtime.monitor import Monitor
from ctxhealth.runtime.runs import Run, Span, harmless
from ctxhealth.runtime.scope import Scope, Tags, current_scope
from ctxhealth.sessions.stores import StoreChoice
from ctxhealth_langchain.fields import freeze, request_options
from ctxhealth_langchain.placement import conversation_id, placement

Metadata = Mapping[str, Any] | None

# A model called outside any chain has no run to tie its calls together, so the ids in its replies lead back to it.
_sessions_by_reply: Recent[str, str] = Recent(4_096)


class _Monitor(Monitor):
    _freeze = staticmethod(freeze)


@dataclass(slots=True)
class _Root:
    run: Run
    id: UUID
    scope: Scope | None
    conversation: str | None
    members: set[UUID] = field(default_factory=set)


@dataclass(slots=True)
class _Node:
    root: _Root
    span: Span = field(default_factory=Span)
    agent_name: str | None = None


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
        self._monitor = _Monitor(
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
        self._nodes: dict[UUID, _Node] = {}
        self._roots: Recent[UUID, _Root] = Recent(MAX_RUNNING)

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
            if node := self._nodes.get(run_id):
                self._model_returned(node, response, alone=node.root.id == run_id)
        finally:
            self._leave(run_id)

    @harmless
    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **kwargs: Any) -> None:
        call_id, inputs = kwargs.get("tool_call_id"), kwargs.get("inputs")
        node = self._enter(run_id, kwargs, lambda: _sessions_by_reply.get(call_id) if call_id else None)
        node.span = node.root.run.tool_call(
            kwargs.get("name") or (serialized or {}).get("name") or "tool",
            input_str if inputs is None else inputs,
            call_id=call_id,
            agent=placement(kwargs.get("metadata") or {}).agent,
            key=run_id,
        )

    @harmless
    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        try:
            if node := self._nodes.get(run_id):
                node.span.returned(_tool_output(output))
        finally:
            self._leave(run_id)

    @harmless
    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self._enter(run_id, kwargs)

    @harmless
    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self._leave(run_id)

    @harmless
    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        # LangGraph pauses and jumps by raising, and a reader who leaves a stream early closes it by raising.
        is_pause = any(kind.__name__ == "GraphBubbleUp" for kind in type(error).__mro__)
        if not is_pause and (node := self._nodes.get(run_id)):
            node.span.failed(error)
        self._leave(run_id, None if is_pause or isinstance(error, GeneratorExit) else error)

    on_llm_error = on_tool_error = on_retriever_error = on_chain_error
    on_retriever_start = on_chain_start  # type: ignore[assignment]
    on_retriever_end = on_chain_end  # type: ignore[assignment]

    def _model_call(self, messages: Sequence[BaseMessage], run_id: UUID, details: Mapping[str, Any]) -> None:
        metadata = details.get("metadata") or {}
        node = self._enter(run_id, details, lambda: _continued_session(messages) or str(run_id))
        node.agent_name = metadata.get("lc_agent_name")
        agent, lane, branch = placement(metadata)
        options = request_options(details.get("invocation_params") or {}, metadata)
        node.span = node.root.run.model_call(
            messages, options, agent=agent, provider=metadata.get("ls_provider"), lane=lane, branch=branch, key=run_id
        )

    def _model_returned(self, node: _Node, response: LLMResult, *, alone: bool) -> None:
        output = response.llm_output or {}
        generation = next((each for choices in response.generations for each in choices), None)
        if not isinstance(generation, ChatGeneration):
            node.span.returned(generation and generation.text, usage=output.get("token_usage"))
            return
        message = generation.message
        _, reply = freeze(message)
        if node.agent_name:
            # The agent gives the reply this name next, and the following request holds it so.
            reply["name"] = node.agent_name
        details = output | message.response_metadata
        usage = getattr(message, "usage_metadata", None) or details.get("token_usage")
        node.span.returned(reply, usage=usage, model=_text(details.get("model_name") or details.get("model")))
        if alone:
            for each in filter(None, [message.id, *(call.get("id") for call in reply.get("tool_calls", ()))]):
                _sessions_by_reply.put(each, node.root.run.session_id)

    def _enter(
        self, run_id: UUID, details: Mapping[str, Any], if_alone: Callable[[], str | None] | None = None
    ) -> _Node:
        """`if_alone` gives the conversation of a call that has none and is part of no run that we have seen."""
        parent = self._nodes.get(details.get("parent_run_id") or run_id)
        scope, conversation = current_scope(), conversation_id(details.get("metadata") or {})
        root = parent.root if parent else None
        if root is None or scope not in (None, root.scope) or conversation not in (None, root.conversation):
            run = self._monitor.run(conversation or (if_alone() if if_alone and not root else None), run_id=run_id)
            root = _Root(run, run_id, scope, conversation)
            if forgotten := self._roots.put(run_id, root):
                self._close(forgotten, None)
        root.members.add(run_id)
        node = self._nodes[run_id] = _Node(root)
        return node

    def _leave(self, run_id: UUID, error: BaseException | None = None) -> None:
        if node := self._nodes.pop(run_id, None):
            node.root.members.discard(run_id)
            if root := self._roots.pop(run_id):
                self._close(root, error)

    def _close(self, root: _Root, error: BaseException | None) -> None:
        """A cancelled run may never tell us that its calls ended."""
        for member in list(root.members):
            if (node := self._nodes.pop(member, None)) and error is not None:
                node.span.failed(error)
        root.run.end(error)


def _continued_session(messages: Sequence[BaseMessage]) -> str | None:
    reply = next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)
    return _sessions_by_reply.get(reply.id) if reply and reply.id else None


def _tool_output(output: object) -> object:
    """A tool may wrap its result in a LangGraph command, beside changes of state that no model is sent."""
    if hasattr(output, "goto") and hasattr(output, "update"):
        messages = output.update.get("messages") if isinstance(output.update, dict) else None
        output = messages[-1] if isinstance(messages, list) and messages else ""
    return freeze(output)[1] if isinstance(output, ToolMessage) else output


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
