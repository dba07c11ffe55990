"""Telling which compiled packs a request holds.

A pack is *offered* when it is turned into a request. The recording thread then looks for its content in each step, so
the link needs no mark in the request, and survives a framework that merges or wraps the messages.
"""

from __future__ import annotations

import re
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ctxhealth.model.detector import Change
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media, Text
from ctxhealth.model.recent import Recent
from ctxhealth.model.store import Row
from ctxhealth.packs.recording import pack_rows
from ctxhealth.sessions.analyzer import MAX_CONVERSATIONS
from ctxhealth.sessions.capture import Filter

if TYPE_CHECKING:
    from ctxhealth.packs.compiled import CompiledPack

# An offer only has to outlast the queue between its call and the recording thread. These bound what offers keep alive.
MAX_OFFERS = 1_024
MAX_BYTES = 32_000_000
_DECISION_BYTES = 600
# One pack may be offered again before the step that sent it is looked at.
_REMEMBERED_TIMES = 16
_REST_OF_LINE = re.compile(r"[^\S\n]*+(?:\n|\Z)")
# No framework's label is longer.
_LABEL_LENGTH = 80
_MASK = "[secret:"


class Offer:
    def __init__(self, compiled: CompiledPack) -> None:
        self.id = compiled.id
        self.pieces = [piece for message in compiled.messages for piece in _pieces(message)]
        self.anchor = _anchor(self.pieces)
        self.length = sum(map(len, self.pieces))
        self.size = 2 * self.length + _DECISION_BYTES * len(compiled.decisions)
        self.times: deque[float] = deque(maxlen=_REMEMBERED_TIMES)
        self.first_time = time.time()
        self._compiled = compiled

    @cached_property
    def masked(self) -> tuple[str, list[str]]:
        """The anchor and the pieces as a guard that redacts sends them."""
        from ctxhealth.packs.policy import HIDING
        from ctxhealth.repair.redacting import Redactor

        if self._compiled.policy.secrets in HIDING:
            return self.anchor, self.pieces
        redactor, messages = Redactor(), list(self._compiled.messages)
        for _ in range(2):  # A later message may be the one that shows a value to be a secret.
            messages = list(map(redactor.message, messages))
        pieces = [piece for message in messages for piece in _pieces(message)]
        return _anchor(pieces), pieces

    def end_in(self, texts: _Texts) -> int:
        return texts.end_of(self.pieces) or (texts.end_of(self.masked[1]) if texts.has_masks else 0)

    def rows(self, allowed: Filter) -> list[Row]:
        return pack_rows(self._compiled, allowed)

    def last_before(self, moment: float) -> float:
        return max((each for each in self.times.copy() if each <= moment), default=self.first_time)


_offers: Recent[str, Offer] = Recent(MAX_OFFERS)


def offer(compiled: CompiledPack) -> None:
    """Say that a pack is about to be sent. Takes no lock and touches no file."""
    if known := _offers.get(compiled.id):
        known.times.append(time.time())
    elif (new := Offer(compiled)).pieces:
        _offers.put(new.id, new)
        held = _offers.values()
        excess = sum(each.size for each in held) - MAX_BYTES
        for oldest in held[:-1]:
            if excess <= 0:
                break
            _offers.pop(oldest.id)
            excess -= oldest.size


class _Link(NamedTuple):
    """`end` is the index after the last message that holds any of the pack."""

    offer: Offer
    end: int


class Linker:
    """One session's links. A step that only appends to the last costs a look at the new messages alone."""

    def __init__(self) -> None:
        self._links: Recent[int, list[_Link]] = Recent(2 * MAX_CONVERSATIONS)
        self._latest: Recent[str | None, int] = Recent(MAX_CONVERSATIONS)

    def packs_in(self, change: Change) -> list[Offer]:
        """The packs that a request holds in full, less any that is wholly part of another."""
        step = change.step
        previous = change.previous.number if change.previous else None
        # Where the provider holds the history, the model still sees what the agent sent before.
        previous = self._latest.get(step.agent) if step.partial else previous
        self._latest.put(step.agent, step.number)
        carried = (None if previous is None else self._links.get(previous)) or []
        if not carried and not len(_offers):
            return []
        links = [link._replace(end=0) if step.partial else link for link in carried]
        links = [link for link in links if link.end <= change.kept]
        # A step's time has lost its nanoseconds.
        began = step.started_at.timestamp() + 1e-6 if step.started_at else time.time()
        # A request that is sent again may now stand for another pack that says the same.
        fresh = _lines(step.request[change.kept :] or step.request[-1:])
        candidates = {link.offer.id: link.offer for link in carried}
        has_masks = any(_MASK in line for line in fresh)
        for each in _offers.values():
            if (each.anchor in fresh or (has_masks and each.masked[0] in fresh)) and each.first_time <= began:
                candidates[each.id] = each
        for link in links:
            candidates.pop(link.offer.id, None)
        if candidates:
            whole = _Texts(map(_pieces, step.request))
            links += [_Link(each, end) for each in candidates.values() if (end := each.end_in(whole))]
            links = _outermost(links, began)
        if links:
            self._links.put(step.number, links)
        return [link.offer for link in links]


def _outermost(links: list[_Link], began: float) -> list[_Link]:
    """Of packs that say the same, the one offered last stays."""
    kept: list[_Link] = []
    for link in sorted(links, key=lambda link: (link.offer.length, link.offer.last_before(began)), reverse=True):
        if not any(_Texts([other.offer.pieces]).end_of(link.offer.pieces) for other in kept):
            kept.append(link)
    return kept


def _anchor(pieces: Sequence[str]) -> str:
    """A line that a request with these pieces must have. The first may stand behind a label."""
    lines = pieces[-1].split("\n") if pieces else [""]
    return max(lines[1:] or lines, key=len).strip()


def _lines(messages: Sequence[Message]) -> set[str]:
    """Each with its label and without."""
    lines = {line.strip() for message in messages for piece in _pieces(message) for line in piece.split("\n")}
    return lines | {line.partition(": ")[2].strip() for line in lines}


class _Texts:
    def __init__(self, messages: Iterable[Iterable[str]]) -> None:
        self._places: dict[str, int] = {}
        for at, pieces in enumerate(messages):
            for piece in pieces:
                self._places.setdefault(piece, at)

    @cached_property
    def has_masks(self) -> bool:
        return any(_MASK in text for text in self._places)

    def _find(self, piece: str) -> int | None:
        if (at := self._places.get(piece)) is not None:
            return at
        return next((at for text, at in self._places.items() if _holds(text, piece)), None)

    def end_of(self, pieces: Iterable[str]) -> int:
        """0 if a piece is missing."""
        end = 0
        for piece in pieces:
            if (at := self._find(piece)) is None:
                return 0
            end = max(end, at + 1)
        return end


def _holds(text: str, piece: str) -> bool:
    """A framework may put a label before a piece and more lines after it. A phrase within a sentence is not it."""
    start = text.find(piece)
    while start >= 0:
        before = text[max(start - _LABEL_LENGTH, 0) : start].rpartition("\n")[2].strip()
        if (not before or before.endswith(":")) and _REST_OF_LINE.match(text, start + len(piece)):
            return True
        start = text.find(piece, start + 1)
    return False


def _pieces(message: Message) -> Iterator[str]:
    """What every format carries over unchanged: text, and attached images."""
    for part in (*message.parts, *(part for result in message.tool_results for part in result.content)):
        if isinstance(part, Text) and (text := part.text.strip()):
            yield text
        elif isinstance(part, Media) and part.url and part.kind == "image" and message.role == "user":
            yield part.url
