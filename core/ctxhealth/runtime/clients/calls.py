"""Turns what the hooks see of a client's call into a step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ctxhealth.formats.envelope import unwrap
from ctxhealth.formats.plain import fields_of
from ctxhealth.runtime import claims
from ctxhealth.runtime.clients.bodies import EventBody, JsonBody
from ctxhealth.runtime.clients.continuity import Link
from ctxhealth.runtime.clients.sdk import Json, Route, Sdk
from ctxhealth.runtime.clients.taps import tap
from ctxhealth.runtime.monitor import Monitor
from ctxhealth.runtime.runs import harmless
from ctxhealth.runtime.scope import get_session_id, note_latest
from ctxhealth.runtime.snapshots import copy_of


class Watcher:
    """One SDK, watched with one set of a monitor's options."""

    def __init__(self, sdk: Sdk, options: Mapping[str, Any]) -> None:
        self.sdk, self.options = sdk, options
        self.monitors = {
            route.format: Monitor(framework=sdk.name, format=route.format, **options) for route in sdk.routes.values()
        }

    @harmless
    def call(self, request: Any) -> Call | None:
        """`request` is the SDK's `FinalRequestOptions`. Gives None for one that is not ours to record."""
        route = self.sdk.routes.get(str(request.url).partition("?")[0])
        if route is None or request.method.lower() != "post" or claims.is_claimed():
            return None
        return Call(self, route, fields_of(request.json_data).get("model"))


class Call:
    """One use of a client's method, with all its retries."""

    def __init__(self, watcher: Watcher, route: Route, model: object) -> None:
        self.watcher, self._route = watcher, route
        # Cloud platforms' clients move the model from the body to the path.
        self._named = {"model": model} if model else {}
        self._unanswered: _Step | None = None

    @harmless
    def sending(self, request: Any) -> None:
        # Middleware may ask again after an answer, and that is a step of its own.
        if self._unanswered is None:
            body = {**self._named, **fields_of(request.json_data), **fields_of(request.extra_json)}
            # A stored prompt needs no input.
            self._unanswered = _Step(self.watcher, self._route, body if "messages" in body else {"input": [], **body})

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

    def _take(self) -> _Step | None:
        step, self._unanswered = self._unanswered, None
        return step


class _Step:
    """A run of one model call, in the session that its request continues."""

    def __init__(self, watcher: Watcher, route: Route, body: Json) -> None:
        messages, options, _ = unwrap(body)
        self._link = Link(watcher.options.get("store"), messages, options, get_session_id())
        self._run = watcher.monitors[route.format].run(self._link.session_id)
        self._link.session_id = self._run.session_id
        # Not exclusive: a stream stays open while its reader makes other calls.
        self._span = self._run.model_call(messages, options, provider=watcher.sdk.name, exclusive=False)

    @harmless
    def replied(self, response: Json) -> None:
        self._link.replied(response)

    def returned(self, response: Json | None) -> None:
        if response:
            self.replied(response)
        self._span.returned(response)
        self._end()

    def failed(self, error: BaseException) -> None:
        self._link.failed()
        self._span.failed(error)
        self._end()

    def _end(self) -> None:
        # A stream may end long after later calls, or in whichever thread collects it. That must not make it the latest.
        latest = get_session_id()
        self._run.end()
        if latest:
            note_latest(latest)
