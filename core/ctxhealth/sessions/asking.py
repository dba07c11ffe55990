"""The one way in which ctxhealth calls a user's model."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ctxhealth.formats.conversation import encode
from ctxhealth.formats.replies import Reply, read_reply
from ctxhealth.formats.requests import ANTHROPIC, CHAT, RESPONSES, output_limit, request_settings
from ctxhealth.formats.tools import read_tools
from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message
from ctxhealth.model.step import Tool
from ctxhealth.sessions.own_work import call_for_ourselves

# Anthropic demands a limit, and every model accepts this one.
DEFAULT_OUTPUT_TOKENS = 4_096
_LANGCHAIN, _FUNCTION = "langchain", "function"


class ModelClient:
    """An OpenAI or Anthropic client, a LangChain chat model, or a function that takes an OpenAI chat request body.

    Any of them may be async. Calls made here are neither recorded nor guarded, even under `start()` or `wrap()`.
    `needs_model` says that `ask` must be given a model's name. `fixed_model` says that the client has chosen its model
    already and ignores that name; `model` is then the one it chose, if it tells.
    """

    def __init__(self, client: object, *, place: str = "client") -> None:
        self._given: Any = client._given if isinstance(client, ModelClient) else client
        self._place = place
        self._kind = _kind_of(self._given, place)
        self.needs_model = self._kind in (CHAT, ANTHROPIC)
        self.fixed_model = self._kind == _LANGCHAIN
        names = (getattr(self._given, key, None) for key in ("model_name", "model", "model_id") if self.fixed_model)
        self.model: str | None = next((name for name in names if isinstance(name, str)), None)

    def ask(
        self,
        messages: Sequence[Message],
        *,
        model: str | None = None,
        tools: object = None,
        params: Mapping[str, Any] | None = None,
    ) -> Reply:
        """One call, which blocks. Whatever the client raises is passed on."""
        if self.needs_model and not model:
            raise InputError("an OpenAI or Anthropic client needs the name of a model", self._place)
        offered, params = read_tools(tools) or (), params or {}
        if self._kind == _LANGCHAIN:
            return read_reply(call_for_ourselves(self._invocation(messages, offered, params)))
        origin = next((each.format for each in reversed(messages) if each.format), None)
        format = CHAT if self._kind == _FUNCTION else self._kind
        if self._kind == CHAT and origin == RESPONSES and hasattr(self._given, "responses"):
            format = RESPONSES
        body = ({"model": model} if model else {}) | encode(messages, format)
        settings = request_settings(offered, params, format, native=origin == format)
        if self._kind == _FUNCTION:
            return read_reply(call_for_ourselves(functools.partial(self._given, body | settings)))
        return read_reply(call_for_ourselves(self._creation(format, body, settings)), format=format)

    def _creation(self, format: str, body: dict[str, Any], settings: dict[str, Any]) -> Callable[[], object]:
        client = self._sdk
        if format == ANTHROPIC:
            # Without an explicit timeout, the SDK refuses a high limit on a call that does not stream.
            body |= {"max_tokens": settings.pop("max_tokens", DEFAULT_OUTPUT_TOKENS), "timeout": client.timeout}
        if _is_async(client):
            # A connection left in the pool would belong to our event loop, and fail in the user's.
            body["extra_headers"] = {"Connection": "close"}
        api = client.messages if format == ANTHROPIC else client.chat.completions
        # Each release of an SDK names other parameters, but all of them take `extra_body`.
        return functools.partial((client.responses if format == RESPONSES else api).create, **body, extra_body=settings)

    @functools.cached_property
    def _sdk(self) -> Any:
        """An async client's open connections belong to the caller's event loop, which stands still while we ask."""
        pool = type(getattr(self._given, "_client", None))
        return self._given.copy(http_client=pool()) if pool.__name__ == "AsyncHttpxClientWrapper" else self._given

    def _invocation(
        self, messages: Sequence[Message], tools: Sequence[Tool], params: Mapping[str, Any]
    ) -> Callable[[], object]:
        model, settings = self._given, request_settings(tools, params, CHAT, native=False)
        wanted = {"max_tokens": output_limit(params)} | {key: settings.get(key) for key in ("temperature", "top_p")}
        # What the user set on the model stands, except that a limit may be lowered.
        options = {key: value for key, value in wanted.items() if value is not None and hasattr(model, key)}
        for key in [key for key in options if getattr(model, key) is not None]:
            options[key] = min(options[key], getattr(model, key)) if key == "max_tokens" else getattr(model, key)
        if "tools" in settings:
            choice = settings.get("tool_choice")
            choice = choice["function"]["name"] if isinstance(choice, dict) else "any" if choice == "required" else None
            model = model.bind_tools(settings["tools"], **({"tool_choice": choice} if choice else {}))
        if stop := settings.get("stop"):
            options["stop"] = [stop] if isinstance(stop, str) else stop
        return functools.partial(model.invoke, encode(messages, _LANGCHAIN)["messages"], **options)


def _kind_of(client: object, place: str) -> str:
    if not isinstance(client, type):
        if _has(client, "chat", "completions", "create"):
            return CHAT
        if _has(client, "messages", "create"):
            return ANTHROPIC
        if _has(client, "invoke") and _has(client, "bind_tools"):
            return _LANGCHAIN
        if callable(client):
            return _FUNCTION
    got = f"the class {client.__name__}" if isinstance(client, type) else type(client).__name__
    raise InputError(f"expected an OpenAI or Anthropic client, a LangChain chat model or a function, got {got}", place)


def _has(thing: object, *path: str) -> bool:
    return callable(functools.reduce(lambda found, name: getattr(found, name, None), path, thing))


def _is_async(client: object) -> bool:
    return hasattr(client, "__aenter__")
