"""What a detector is, and what it is shown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ctxhealth.model.finding import Cleared, Finding
from ctxhealth.model.message import Message
from ctxhealth.model.parts import ToolCall, ToolResult
from ctxhealth.model.settings import Settings
from ctxhealth.model.step import Step


class Placed(NamedTuple):
    """A message and its index in a request."""

    at: int
    message: Message


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """A request, and how it differs from the conversation's previous request and reply.

    The first `kept` messages are the same in both. `removed` is indexed by the old context. Of the messages that are
    new, `appended` continue the conversation and `inserted` stand among older ones, as a summary or an edit does.
    `rewritten` is False for plain growth, and `in_place` promises that each removed message gave its index to an
    inserted one and nothing else moved. `rewound` means that the conversation went back and took another turn, so
    that what was removed was abandoned, not lost. A transcript's last messages come as a request with `sent` False.
    """

    step: Step
    previous: Step | None
    kept: int
    appended: Sequence[Placed] = ()
    inserted: Sequence[Placed] = ()
    removed: Sequence[Placed] = ()
    rewritten: bool = False
    in_place: bool = False
    rewound: bool = False
    sent: bool = True

    @property
    def added(self) -> list[Placed]:
        return [*self.inserted, *self.appended]


class Outcome(NamedTuple):
    """A tool call, its result, and the message that holds the result."""

    call: ToolCall
    result: ToolResult
    holder: Placed


@dataclass(frozen=True, slots=True, kw_only=True)
class Exchange:
    """A model's reply and all that came back before its next one.

    `waited` is the seconds between the reply and the next request, where known. An `inherited` exchange was already
    in the history when we first saw it, and counts as part of the step that showed it.
    """

    step: int
    reply: Placed
    responses: tuple[Placed, ...]
    outcomes: tuple[Outcome, ...]
    agent: str | None = None
    waited: float | None = None
    inherited: bool = False


Verdicts = Iterable[Finding | Cleared]


class Detector:
    """Watches one conversation. Override what you need, and do work in proportion to what is new.

    Report an episode as often as you like: it is passed on only when it is new or more severe.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def on_exchange(self, exchange: Exchange) -> Verdicts:
        """A reply has had its answers. Called before `on_request` for the request that carries them."""
        return ()

    def on_request(self, change: Change) -> Verdicts:
        """A request is going out."""
        return ()

    def on_reply(self, step: Step) -> Verdicts:
        """A call has returned or failed."""
        return ()
