"""A client's call under a guard.

The guard acts above the SDK's retry loop. So the SDK never sees a halt, and the guard sees only the errors that the
SDK has given up on.
"""

from __future__ import annotations

import copy
import inspect
import sys
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from ctxhealth.formats.answers.answer import Answer
from ctxhealth.formats.plain import fields_of
from ctxhealth.model.errors import RunHalted
from ctxhealth.plugins.faults import note_fault
from ctxhealth.repair.policy import Guard, closing_words
from ctxhealth.runtime import claims
from ctxhealth.runtime.aside import aside
from ctxhealth.runtime.clients.calls import Call, Watcher
from ctxhealth.runtime.clients.sdk import Json, Route
from ctxhealth.runtime.clients.sites import Site
from ctxhealth.runtime.guarding import Turn, review
from ctxhealth.runtime.offers import Offer


class GuardedCall(Call):
    """`send` and `asend` take the SDK's `request` method, and then that method's own arguments."""

    is_guarded = True

    def __init__(self, watcher: Watcher, route: Route, model: object, guard: Guard, offer: Offer | None) -> None:
        super().__init__(watcher, route, model)
        self._guard, self._offer = guard, offer
        self._given: Any = None
        self._body: Json = {}
        self._key = "messages"
        self._turn: Turn | None = None
        # These two wait here for the next attempt. In the context, a request made by middleware would take the second.
        self._site: Site | None = None
        self._announcement: claims.Announcement | None = None

    def send(self, request: Callable[..., Any], client: Any, /, cast_to: Any, options: Any, **rest: Any) -> Any:
        try:
            self._review(_prepared(client, options))
            while True:
                try:
                    return request(client, cast_to, self._request(), **rest)
                except Exception as error:
                    if not self._repair(error):
                        raise
        except RunHalted as halt:
            return self._stop(halt, client, cast_to, rest)

    async def asend(self, request: Callable[..., Any], client: Any, /, cast_to: Any, options: Any, **rest: Any) -> Any:
        try:
            prepared = _prepared(client, options)
            await aside(self._review, await prepared if inspect.isawaitable(prepared) else prepared)
            while True:
                try:
                    return await request(client, cast_to, self._request(), **rest)
                except Exception as error:
                    if not await aside(self._repair, error):
                        raise
        except RunHalted as halt:
            return await self._stop(halt, client, cast_to, rest)

    def returned(self, result: object, *, streamed: bool) -> None:
        self._account_for_turn()
        super().returned(result, streamed=streamed)

    def raised(self, error: BaseException) -> None:
        self._account_for_turn()
        super().raised(error)
        if self._site:
            self._site.end(failed=True)

    def _review(self, request: Any) -> None:
        self._given = request
        try:
            messages, self._body, shape = self._read(self._given)
            self._key = shape.key or self._key
            self._site = site = self._site_for(messages, self._body)
        except Exception as fault:
            note_fault("a guard could not read a request, so it went out unchanged", fault)
            return
        agent, _, provider, lane, branch = site.speaker
        if halt := site.run.halts.get((self._guard, agent)):
            raise copy.copy(halt)
        self._turn = review(
            self._guard, site.run, messages, self._body, agent=agent, provider=provider, lane=lane, branch=branch
        )
        self._announcement = claims.take_announcement()

    def _request(self) -> Any:
        """A copy each time, since the SDK takes headers out of what it is given."""
        request = copy.copy(self._given)
        if self._turn and self._turn.changed:
            changes = {self._key: self._turn.items, **self._turn.options}
            request.json_data = {**fields_of(request.json_data), **changes}
            if extra := fields_of(request.extra_json):
                request.extra_json = {key: value for key, value in extra.items() if key not in changes}
        return request

    def _repair(self, error: Exception) -> bool:
        # With no attempt open, the provider has answered, and the error is a parser's.
        if self._turn is None or (attempt := self._take()) is None:
            return False
        attempt.span.failed(error)
        self._site = attempt.site
        if not self._turn.repair(error):
            return False
        self._announcement = claims.take_announcement()
        return True

    def _site_for(self, messages: list[Any], options: Json) -> Site:
        (site, self._site), (announcement, self._announcement) = (self._site, None), (self._announcement, None)
        if announcement:
            claims.announce(*announcement)
        if site or self._offer is None:
            return site or super()._site_for(messages, options)
        self._offer.take()
        speaker = self._offer.speaker
        provider = speaker.provider or self.watcher.sdk.name
        return Site(self._offer.run.in_format(self._route.format), speaker._replace(provider=provider))

    def _account_for_turn(self) -> None:
        """The guard learns how a turn ended from its step, so there is one even if the SDK built no request."""
        if self._announcement:
            self.sending(self._request())

    def _stop(self, halt: RunHalted, client: Any, cast_to: Any, rest: Json) -> Any:
        """What the client makes of a last reply, or an awaitable of it. Raises the halt if there is to be none."""
        words = closing_words(self._guard, halt)
        if not words or not self._site or not (closing := self._route.closing(self._body, words)):
            if self._site:
                # A framework may answer an error by starting the agent afresh, which would run its tools again.
                self._site.run.halts[self._guard, self._site.speaker.agent] = copy.copy(halt)
            raise halt
        site, self._site = self._site, None
        # Whoever carries on from this reply is in the same session, under the same limits.
        site.replied(closing.response)
        site.end(failed=False)
        options, streamed = copy.copy(self._given), bool(rest.get("stream"))
        return client._process_response(
            cast_to=client._maybe_override_cast_to(cast_to, options),
            options=options,
            response=_http_response(client, options, closing, streamed=bool(self._body.get("stream"))),
            stream=streamed,
            stream_cls=rest.get("stream_cls"),
        )


def _prepared(client: Any, options: Any) -> Any:
    """Newer Anthropic clients list the caller's generators only inside `request`, and the others before it."""
    return getattr(client, "_copy_and_prepare", copy.copy)(options)


def _http_response(client: Any, options: Any, closing: Answer, *, streamed: bool) -> Any:
    # The SDK reads from the request's headers whether its caller wants the raw response.
    headers = {name: value for name, value in dict(options.headers or {}).items() if isinstance(value, str)}
    request = client._client.build_request("POST", client._prepare_url(options.url), headers=headers)
    # The SDKs differ in their HTTP library.
    http = sys.modules[type(request).__module__.partition(".")[0]]
    kind, content = closing.http(streamed=streamed)
    response = http.Response(200, headers={"content-type": kind}, content=content, request=request)
    response.elapsed = timedelta()
    return response
