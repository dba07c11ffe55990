"""The capability."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from pydantic_ai import AgentRunResult, RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapRunHandler, WrapToolExecuteHandler
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, SkipToolExecution
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.models import Model
from pydantic_ai.tools import ToolDefinition

from ctxhealth.model.finding import Finding
from ctxhealth.model.settings import Settings
from ctxhealth.repair.policy import Guard, checked_guard
from ctxhealth.runtime.monitor import Monitor
from ctxhealth.runtime.runs import Span, harmless
from ctxhealth.runtime.scope import Tags, note_latest
from ctxhealth.sessions.stores import StoreChoice, locate
from ctxhealth_pydantic_ai.decoding import NAME
from ctxhealth_pydantic_ai.deps import ContextHealthDeps, Recording, recording
from ctxhealth_pydantic_ai.model import WatchedModel
from ctxhealth_pydantic_ai.requests import freeze, result_form
from ctxhealth_pydantic_ai.watch import Watch, caller, holding


class _Monitor(Monitor):
    _freeze = staticmethod(freeze)


class ContextHealthCapability(AbstractCapability[Any]):
    """Records every model call and tool call of the agent or run that it is given to, and reports what is wrong.

    One capability may serve any number of agents and runs at once. `capture` is "redacted", "full" or "metadata".
    A `guard` is applied to each request; the run's history stays as it was.
    """

    def __init__(
        self,
        *,
        guard: Guard | None = None,
        session_id: object = None,
        agent: str | None = None,
        tags: Tags = None,
        store: StoreChoice = None,
        capture: str | None = None,
        on_finding: Callable[[Finding], object] | None = None,
        settings: Settings | None = None,
    ) -> None:
        self._guard = checked_guard(guard)
        self._location = locate(store)
        self._monitor = _Monitor(
            framework="pydantic-ai",
            format=NAME,
            session_id=session_id,
            agent=agent,
            tags=tags,
            store=self._location,
            capture=capture,
            on_finding=on_finding,
            settings=settings,
        )
        # Set only on the copy that serves one run.
        self._watch: Watch | None = None

    def get_ordering(self) -> CapabilityOrdering:
        """Next to the model, so that what other capabilities change has been changed."""
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> ContextHealthCapability:
        own = copy.copy(self)
        own._watch = self._begin(ctx)
        return own

    def get_model_settings(self) -> None:
        """Adds none. The async hooks run in tasks of their own; this one can tell the caller's `get_session_id()`."""
        if self._watch:
            note_latest(self._watch.run.session_id)

    def get_wrapper_model(self, model: Model) -> Model | None:
        return WatchedModel(model, self._watch, self._guard) if self._watch else None

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        if self._watch is None:
            return await handler()
        now = recording.get()
        # Of two capabilities on one run, the first decides.
        if now is None or now.run_id != ctx.run_id:
            now = Recording(self._location, self._watch.run.session_id, ctx.run_id)
        if isinstance(ctx.deps, ContextHealthDeps):
            ctx.deps._latest = now
        with self._watch.run, holding(recording, now):
            return await handler()

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        if self._watch is None:
            return await handler(args)
        span = self._watch.tool_call(call) or Span()
        try:
            with holding(caller, self._watch.as_caller(call)):
                output = await handler(args)
        except (CallDeferred, ApprovalRequired):
            raise  # The call has not failed: its result comes in a later run.
        except SkipToolExecution as skip:
            _tool_returned(span, call, skip.result)
            raise
        except BaseException as error:
            span.failed(error)
            raise
        else:
            _tool_returned(span, call, output)
            return output
        finally:
            # A traceback would keep it alive, to be mistaken for the span of a retry.
            del span

    @harmless
    def _begin(self, ctx: RunContext[Any]) -> Watch:
        parent = caller.get()
        named = ctx.deps._named if isinstance(ctx.deps, ContextHealthDeps) else None
        run = self._monitor.run(named or (parent and parent.session_id) or ctx.conversation_id, run_id=ctx.run_id)
        name = ctx.agent.name if ctx.agent else None
        return Watch(run, name or (parent.tool if parent else None), parent)


@harmless
def _tool_returned(span: Span, call: ToolCallPart, output: object) -> None:
    span.returned(result_form(call, output))
