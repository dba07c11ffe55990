"""Turns what the hooks see of a client's call into a step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ctxhealth.formats.envelope import Shape, unwrap
from ctxhealth.formats.plain import fields_of
from ctxhealth.runtime import claims, offers
from ctxhealth.runtime.clients.bodies import EventBody, JsonBody
from ctxhealth.runtime.clients.sdk import Json, Route, Sdk
from ctxhealth.runtime.clients.sites import Attempt, OwnSite, Site
from ctxhealth.runtime.clients.taps import tap
from ctxhealth.runtime.monitor import Monitor
from ctxhealth.runtime.runs import harmless
from ctxhealth.runtime.snapshots import copy_of
from ctxhealth.sessions.own_work import is_own_work

if TYPE_CHECKING:
    from ctxhealth.repair.policy import Guard


class Watcher:
    """One SDK, watched with one set of a monitor's options, which may name a `guard` too."""

    def __init__(self, sdk: Sdk, options: Mapping[str, Any]) -> None:
        self.sdk, self.options = sdk, options
        watching = dict(options)
        self._guard: Guard | None = watching.pop("guard", None)
        self.monitors = {
            route.format: Monitor(framework=sdk.name, format=route.format, **watching) for route in sdk.routes.values()
        }
        if self._guard:
            offers.guarded_clients.add(self)

    @harmless
    def call(self, request: Any) -> Call | None:
        """`request` is the SDK's `FinalRequestOptions`. Gives None for one that is not ours to record."""
        route = self.sdk.routes.get(str(request.url).partition("?")[0])
        if route is None or request.method.lower() != "post" or is_own_work():
            return None
        model, guard = fields_of(request.json_data).get("model"), self._guard or offers.process_guard
        if claims.is_announced():
            guard = None
        offer = None
        if claims.is_claimed():
            offer = offers.current()
            if offer is None:
                if guard:
                    offers.note_missed(None)
                return None
            if guard is None or offer.reviewed:
                offer.release()
                return None
        if guard is None:
            return Call(self, route, model)
        from ctxhealth.runtime.clients.guarded import GuardedCall

        return GuardedCall(self, route, model, guard, offer)


class Call:
    """One use of a client's method, with all its retries."""

    is_guarded = False

    def __init__(self, watcher: Watcher, route: Route, model: object) -> None:
        self.watcher, self._route = watcher, route
        # Cloud platforms' clients move the model from the body to the path.
        self._named = {"model": model} if model else {}
        self._unanswered: Attempt | None = None

    @harmless
    def sending(self, request: Any) -> None:
        # Middleware may ask again after an answer, and that is a step of its own.
        if self._unanswered is None:
            messages, options, _ = self._read(request)
            self._unanswered = Attempt(self._site_for(messages, options), messages, options)

    @harmless
    def answered(self, response: Any, *, streamed: bool) -> None:
        if response.is_success and (step := self._take()):
            kind = response.headers.get("content-type", "")
            if "amazon.eventstream" in kind:  # Bedrock's binary framing, which is not read.
                step.returned(None)
            elif "event-stream" in kind or (streamed and "json" not in kind):
                tap(response, EventBody(step, self._route.assembler()))
            else:
                tap(response, JsonBody(step))

    @harmless
    def returned(self, result: object, *, streamed: bool) -> None:
        """There is work left only if `stop()` removed the hooks meanwhile, or middleware made up the result."""
        if self._unanswered and (response := getattr(result, "http_response", getattr(result, "response", None))):
            self.answered(response, streamed=streamed)
        if step := self._take():
            step.returned(copy_of(result))

    @harmless
    def raised(self, error: BaseException) -> None:
        if step := self._take():
            step.failed(error)

    def _take(self) -> Attempt | None:
        step, self._unanswered = self._unanswered, None
        return step

    def _read(self, request: Any) -> tuple[list[Any], Json, Shape]:
        body = {**self._named, **fields_of(request.json_data), **fields_of(request.extra_json)}
        # A stored prompt needs no input.
        return unwrap(body if "messages" in body else {"input": [], **body})

    def _site_for(self, messages: list[Any], options: Json) -> Site:
        watcher = self.watcher
        monitor = watcher.monitors[self._route.format]
        return OwnSite(monitor, watcher.options.get("store"), watcher.sdk.name, messages, options)
