"""The middleware for `create_agent`, which records, and applies a guard."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any
from uuid import uuid4

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.exceptions import ModelError
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from ctxhealth.model.errors import RunHalted
from ctxhealth.model.finding import Finding
from ctxhealth.model.recent import Recent
from ctxhealth.model.settings import Settings
from ctxhealth.repair.policy import Guard, checked_guard, closing_words
from ctxhealth.runtime.aside import aside
from ctxhealth.runtime.guarding import Turn, review
from ctxhealth.runtime.runs import harmless
from ctxhealth.runtime.scope import Tags
from ctxhealth.sessions.stores import StoreChoice
from ctxhealth_langchain.handler import ContextHealthHandler
from ctxhealth_langchain.joining import Site, model_site, tool_site

_REMEMBERED_TOOLS = 1_024


class _Halted(RunHalted, ModelError):
    """Retry middleware would turn any other error into an ordinary reply."""


class ContextHealthMiddleware(AgentMiddleware[Any, Any, Any]):
    """Records an agent's calls, and applies a `guard` to each request. The graph's state is never changed.

    Put it last among the middleware, so that it sees what the others have done. If the run has a
    `ContextHealthHandler`, that one records, with its own options.
    """

    def __init__(
        self,
        guard: Guard | None = None,
        *,
        session_id: object = None,
        agent: str | None = None,
        tags: Tags = None,
        store: StoreChoice = None,
        capture: str | None = None,
        on_finding: Callable[[Finding], object] | None = None,
        settings: Settings | None = None,
    ) -> None:
        self._guard = checked_guard(guard)
        self._handler = ContextHealthHandler(
            session_id=session_id,
            agent=agent,
            tags=tags,
            store=store,
            capture=capture,
            on_finding=on_finding,
            settings=settings,
        )
        self._schemas: Recent[int, tuple[object, dict[str, Any]]] = Recent(_REMEMBERED_TOOLS)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        with model_site(self._handler, request.state.get("messages") or request.messages) as site:
            try:
                turn = self._review(site, request)
                while True:
                    try:
                        return site.answered(handler(_as_guarded(request, turn)))
                    except Exception as error:
                        if turn is None or not turn.repair(error):
                            raise
            except RunHalted as halt:
                return site.answered(self._stop(halt))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        with model_site(self._handler, request.state.get("messages") or request.messages) as site:
            try:
                turn = await aside(self._review, site, request) if self._guard else None
                while True:
                    try:
                        return site.answered(await handler(_as_guarded(request, turn)))
                    except Exception as error:
                        if turn is None or not await aside(turn.repair, error):
                            raise
            except RunHalted as halt:
                return site.answered(self._stop(halt))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        with tool_site(self._handler, request.tool_call, request.state) as returned:
            return returned(handler(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        with tool_site(self._handler, request.tool_call, request.state) as returned:
            return returned(await handler(request))

    def _review(self, site: Site, request: ModelRequest[Any]) -> Turn | None:
        if self._guard is None:
            return None
        known = _known_of(request) or {}
        options = {
            "model": known.get("ls_model_name"),
            "max_tokens": known.get("ls_max_tokens"),
            "tools": [schema for tool in request.tools if (schema := self._schema(tool))],
        }
        if getattr(request.model, "use_previous_response_id", False):
            options["previous_response_id"] = "the model's own"
        prompt = [request.system_message] if request.system_message else []
        place = site.placement
        return review(
            self._guard,
            site.run,
            [*prompt, *request.messages],
            options,
            agent=place.agent,
            provider=known.get("ls_provider"),
            lane=place.lane,
            branch=place.branch,
        )

    @harmless
    def _schema(self, tool: Any) -> dict[str, Any]:
        if isinstance(tool, dict):
            return tool
        if (known := self._schemas.get(id(tool))) is None:
            self._schemas.put(id(tool), known := (tool, convert_to_openai_tool(tool)))
        return known[1]

    def _stop(self, halt: RunHalted) -> ModelResponse[Any]:
        if self._guard and (words := closing_words(self._guard, halt)):
            return ModelResponse([AIMessage(words, id=str(uuid4()))])
        raise _Halted(halt.message, halt.reason, halt.session_id) from None


@harmless
def _known_of(request: ModelRequest[Any]) -> dict[str, Any]:
    """What the model's callbacks will be told of it."""
    return dict(request.model._get_ls_params(**request.model_settings))


def _as_guarded(request: ModelRequest[Any], turn: Turn | None) -> ModelRequest[Any]:
    if turn is None or not turn.changed:
        return request
    first, *rest = turn.items
    if isinstance(first, SystemMessage):
        return request.override(system_message=first, messages=rest)
    return request.override(system_message=None, messages=turn.items)
