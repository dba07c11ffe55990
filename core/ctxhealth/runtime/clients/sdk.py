"""What an adapter says about its SDK."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ctxhealth.formats.answers.answer import Answer
from ctxhealth.formats.replies import Reply
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text
from ctxhealth.model.step import Usage
from ctxhealth.plugins.adapter import Adapter

Json = dict[str, Any]


class Assembler:
    """Puts a stream's events together into the response that a plain request would have had."""

    # The reply has arrived, although its usage may be still to come.
    complete = False
    # Nothing more is to come.
    over = False

    def add(self, event: Json) -> None:
        raise NotImplementedError

    def response(self) -> Json:
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class Route:
    """An endpoint that calls a model. `closing` answers a body with some words, unless it forbids plain text."""

    format: str
    assembler: Callable[[], Assembler]
    closing: Callable[[Json, str], Answer | None]


@dataclass(frozen=True, slots=True)
class Sdk:
    """`name` is the SDK's import name, and `routes` are by path."""

    name: str
    routes: Mapping[str, Route]


def closing_reply(body: Json, words: str) -> Reply:
    """The last reply of a graceful stop, which no model wrote and nobody pays for."""
    return Reply(Message("assistant", (Text(words),)), Usage(input_tokens=0, output_tokens=0), body.get("model"))


def adapter_for(name: str, routes: Mapping[str, Route]) -> Adapter:
    """The hooks are imported when first used, so that listing the adapters stays cheap."""
    sdk = Sdk(name, routes)

    def attach(**options: Any) -> Callable[[], None]:
        from ctxhealth.runtime.clients import hooks

        return hooks.attach(sdk, **options)

    def wrap(client: object, **options: Any) -> object:
        from ctxhealth.runtime.clients import hooks

        return hooks.wrap(sdk, client, **options)

    usage = "ctxhealth.start(), or client = ctxhealth.wrap(client)"
    return Adapter(name=name, distribution=name, usage=usage, module=name, attach=attach, wrap=wrap)
