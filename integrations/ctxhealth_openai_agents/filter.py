"""The input filter."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from agents import Agent, Model, RunConfig
from agents.run_config import CallModelData, CallModelInputFilter, ModelInputData

from ctxhealth.model.errors import InputError
from ctxhealth.model.finding import Finding
from ctxhealth.model.recent import Recent
from ctxhealth.model.settings import Settings
from ctxhealth.plugins.faults import logger
from ctxhealth.repair.policy import Guard
from ctxhealth.runtime.aside import aside
from ctxhealth.runtime.ledger import MAX_IDLE
from ctxhealth.runtime.scope import Tags
from ctxhealth.sessions.stores import StoreChoice
from ctxhealth_openai_agents.endings import FilteredAttempt, settle
from ctxhealth_openai_agents.model import GuardedModel, GuardedProvider
from ctxhealth_openai_agents.requests import continues_on_server, name_of, present, schemas_of
from ctxhealth_openai_agents.sites import Sites


class ContextHealthFilter:
    """Applies a `guard` to each request of a run, and records it. Neither the run's items nor its session change.

    It is a `call_model_input_filter`; a run has room for one, so pass your own as `before`. A filter can neither retry
    a request nor end a run gracefully. The configuration from `run_config` can.
    """

    def __init__(
        self,
        guard: Guard,
        *,
        before: CallModelInputFilter | None = None,
        session_id: object = None,
        agent: str | None = None,
        tags: Tags = None,
        store: StoreChoice = None,
        capture: str | None = None,
        on_finding: Callable[[Finding], object] | None = None,
        settings: Settings | None = None,
    ) -> None:
        if not isinstance(guard, Guard):
            raise InputError(f"expected a Guard, got {guard!r}", "guard")
        if before is not None and not callable(before):
            raise InputError(f"expected a filter function, got {before!r}", "before")
        self._guard, self._before = guard, before
        names = {"session_id": session_id, "agent": agent, "tags": tags}
        self._sites = Sites(
            names | {"store": store, "capture": capture, "on_finding": on_finding, "settings": settings}
        )
        # By session, the items that its last whole request did without.
        self._replaced: Recent[str, list[Any]] = Recent(MAX_IDLE)
        self._warned = False

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        return await self._guarded(data, await _filtered(data, self._before), None)

    def run_config(self, config: RunConfig | None = None, **fields: Any) -> RunConfig:
        """A copy of `config`, with these `fields`, whose models are guarded. Its own filter runs before the guard.

        The SDK offers no way to wrap a `Model` object that an agent holds, so such an agent gets what a filter can do.
        Pass the object here as `model=` instead.
        """
        given = replace(config, **fields) if config else RunConfig(**fields)
        if isinstance(given.model_provider, GuardedProvider):
            raise InputError("it has a guard already", "config")
        own = None if given.call_model_input_filter is self else given.call_model_input_filter
        site_for = functools.partial(self._sites.here, group_id=given.group_id)

        def wrap(model: Model) -> Model:
            return GuardedModel(model, self._guard, site_for)

        async def filter_input(data: CallModelData[Any]) -> ModelInputData:
            request = await _filtered(data, own, self._before)
            if given.model is not None or not isinstance(data.agent.model, Model):
                return request
            self._warn(data.agent)
            return await self._guarded(data, request, given.group_id)

        return replace(
            given,
            model=wrap(given.model) if isinstance(given.model, Model) else given.model,
            model_provider=GuardedProvider(given.model_provider, wrap),
            call_model_input_filter=filter_input,
        )

    async def _guarded(self, data: CallModelData[Any], request: ModelInputData, group_id: str | None) -> ModelInputData:
        settle()
        agent, site = data.agent, self._sites.here(data.agent.name, group_id)
        items, session_id = request.input, site.run.session_id
        # Where the server holds the history, the SDK offers a replaced item again, as if it had never been sent.
        replaced = self._replaced.get(session_id) or []
        if replaced and items[: len(replaced)] == replaced and continues_on_server(items[len(replaced) :]):
            items, partial = items[len(replaced) :], True
        else:
            partial = continues_on_server(data.model_data.input)
        options = present(
            model=name_of(agent.model),
            instructions=request.instructions,
            max_output_tokens=agent.model_settings.max_tokens,
            conversation={"id": None} if partial else None,
        )
        try:
            turn = await aside(site.review, self._guard, items, options | {"tools": schemas_of(agent.tools)})
        except BaseException:
            site.leave()
            raise
        if not partial:
            sent = set(map(id, turn.items))
            self._replaced.put(session_id, [item for item in items if id(item) not in sent])
        # Those tools count towards the size, but a record of only some would make the others seem unknown.
        FilteredAttempt(site, turn, options)
        return ModelInputData(list(turn.items), (options | turn.options).get("instructions"))

    def _warn(self, agent: Agent[Any]) -> None:
        if not self._warned:
            self._warned = True
            logger.warning(
                "ctxhealth: agent %r holds a Model object, which a RunConfig cannot wrap, so its rejected requests are "
                "not retried and a halt is raised. Pass the object to run_config(model=...), or give the agent a name "
                "for its model.",
                agent.name,
            )


async def _filtered(data: CallModelData[Any], *filters: CallModelInputFilter | None) -> ModelInputData:
    request = ModelInputData(list(data.model_data.input), data.model_data.instructions)
    for each in filter(None, filters):
        result = each(replace(data, model_data=request))
        request = await result if inspect.isawaitable(result) else result
        if not isinstance(request, ModelInputData):
            raise InputError(f"expected it to return a ModelInputData, got {type(request).__name__}", "before")
    return request
