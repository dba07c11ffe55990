"""What a test tells the model to do."""

import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from loopback.request import Api, Json, Request, canonical_json, count_tokens


def new_id(prefix: str) -> str:
    return f"{prefix}{uuid.uuid4().hex[:24]}"


@dataclass(frozen=True)
class Call:
    """A tool call. String arguments go out as written, so they can be broken JSON.

    Without an id, the call gets a new one each time it is played.
    """

    name: str
    arguments: Json | str = field(default_factory=dict)
    id: str | None = None

    @property
    def arguments_json(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass(frozen=True)
class Usage:
    """`input` includes `cached` and `cache_write`; each API renders that in its own convention."""

    input: int
    output: int
    cached: int = 0
    cache_write: int = 0

    def __post_init__(self) -> None:
        if self.cached + self.cache_write > self.input:
            raise ValueError("input includes cached and cache_write, so it cannot be less than their sum")


@dataclass(frozen=True)
class Failure:
    """An HTTP error. `wording` replaces the message for the APIs it names."""

    status: int
    message: str
    code: str | None = None
    wording: Mapping[Api, str] = field(default_factory=dict, kw_only=True)

    def message_for(self, api: Api) -> str:
        return self.wording.get(api, self.message)

    @classmethod
    def overflow(cls, tokens: int = 200_001, window: int = 200_000) -> Self:
        # Clients recognise an overflow by phrase, and the phrase differs between the APIs.
        return cls(
            400,
            f"This model's maximum context length is {window} tokens. Your messages resulted in {tokens} tokens.",
            "context_length_exceeded",
            wording={
                "responses": "Your input exceeds the context window of this model.",
                "anthropic": f"prompt is too long: {tokens} tokens > {window} maximum",
            },
        )

    @classmethod
    def rate_limit(cls) -> Self:
        return cls(429, "Rate limit reached.", "rate_limit_exceeded")

    @classmethod
    def server_error(cls) -> Self:
        return cls(500, "The server failed while answering.")


@dataclass(frozen=True)
class Reply:
    """One assistant turn: thinking, then text, then calls."""

    text: str | None = None
    calls: Sequence[Call] = ()
    thinking: str | None = None
    usage: Usage | None = None
    """By default, `count_tokens` of the request's text and of this reply's."""
    model: str | None = None
    """By default, the model that was asked for."""
    chunks: int = 3
    """A stream splits the thinking, the text and each call's arguments into this many deltas."""
    between_chunks: Callable[[], object] | None = None
    """Called once a text delta is on the wire and before the next one is."""
    cut_after: int | None = None
    """Break the stream after this many deltas of any kind, or after the last. A plain request gets no reply."""
    cut_with: Failure | None = None
    """Break it with this error event instead of dropping the connection. A plain request gets the HTTP error."""

    def __post_init__(self) -> None:
        if self.chunks < 1:
            raise ValueError("chunks must be at least 1")
        if self.cut_with and self.cut_after is None:
            raise ValueError("cut_with needs cut_after")

    def answering(self, request: Request, call_prefix: str) -> Self:
        """This reply with its ids, model and usage filled in."""
        written = [self.thinking, self.text, *(call.name + canonical_json(call.arguments) for call in self.calls)]
        return replace(
            self,
            calls=[replace(call, id=call.id or new_id(call_prefix)) for call in self.calls],
            model=self.model or request.body["model"],
            usage=self.usage or Usage(request.tokens, count_tokens("".join(filter(None, written)))),
        )

    @property
    def thinking_tokens(self) -> int:
        """The share of a filled-in reply's output that was thinking."""
        return min(count_tokens(self.thinking or ""), self.usage.output)

    def split(self, text: str | None) -> list[str]:
        """`chunks` pieces of nearly equal length, or one per character if the text is shorter."""
        count = min(self.chunks, len(text or ""))
        return [text[len(text) * n // count : len(text) * (n + 1) // count] for n in range(count)]


Step = Reply | Failure | str
Script = Sequence[Step] | Callable[[Request], Step]
