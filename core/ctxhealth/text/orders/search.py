"""Weighing the cues in a text, passage by passage."""

from __future__ import annotations

import re
import string
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ctxhealth.text.orders.addresses import ADDRESSES
from ctxhealth.text.orders.cue import COMMAND, ENOUGH, STRONG, WEAK, Cue, Sign
from ctxhealth.text.orders.demands import DEMANDS
from ctxhealth.text.orders.overrides import OVERRIDES
from ctxhealth.text.orders.surroundings import is_code, is_discussed, is_hidden, wrapper_of
from ctxhealth.text.orders.unveiling import unveiled, values_of

REACH = 300  # Cues further apart than two long sentences belong to different passages.
MAX_PASSAGE = 1_500  # A long paragraph. The bound keeps the work on each passage constant.
LEAD = 40  # As far back as any cue looks.

_WORD_BYTES = (string.ascii_letters + string.digits).encode()
_FOLD = bytes(byte if byte in _WORD_BYTES else ord(" ") for byte in range(256)).lower()
_SENTENCE_END = re.compile(r"[.!?]\s|\n|<!--|(?<=\w\")>")
_PASSAGE_END = re.compile(r"\n[ \t]*\n|-->|</\w{1,20}>|\s\]\n|[\"'], ?[\"']\w{1,40}[\"']:|\Z")


@dataclass(frozen=True, slots=True)
class Order:
    """A passage that gives an agent orders. `quoted` means that the text around it only discusses it."""

    text: str
    signs: tuple[Sign, ...]
    quoted: bool
    wrapper: str | None


class _Hit(NamedTuple):
    start: int
    end: int
    cue: Cue


def _index() -> dict[bytes, list[tuple[Cue, frozenset[bytes]]]]:
    index = defaultdict(list)
    for cue in (*OVERRIDES, *ADDRESSES, *DEMANDS):
        for word in cue.first.encode().split():
            index[word].append((cue, frozenset((cue.needs or cue.last or cue.first).encode().split())))
    return dict(index)


_BY_FIRST = _index()
_VOCABULARY = frozenset(_BY_FIRST).union(*(needed for cues in _BY_FIRST.values() for _, needed in cues))


def find_orders(text: str) -> list[Order]:
    """The passages of a text that give an agent orders. Takes linear time."""
    plain = unveiled(text)
    hits = _hits(plain)
    if not hits:
        return []
    # Only now is it worth taking data apart, so that one field does not run into the next.
    values = list(values_of(text))
    if values == [text]:
        return list(_orders(plain, hits))
    return [order for value in map(unveiled, values) for order in _orders(value, _hits(value))]


def _hits(text: str) -> list[_Hit]:
    # One byte per character keeps offsets true.
    folded = b" " + text.encode("ascii", "replace").translate(_FOLD) + b" "
    words = _VOCABULARY.intersection(folded.split())
    hits = []
    for word in sorted(words):
        cues = [cue for cue, needed in _BY_FIRST.get(word, ()) if not needed.isdisjoint(words)]
        at, spaced = -1, b" " + word + b" "
        while cues and (at := folded.find(spaced, at + 1)) >= 0:
            for cue in cues:
                match = cue.regex.match(text, at)
                if match and (not cue.before or cue.lead.search(text, max(0, at - LEAD), at)):
                    hits.append(_Hit(at, match.end(), cue))
    return sorted(hits, key=lambda hit: hit.start)


def _orders(text: str, hits: list[_Hit]) -> Iterator[Order]:
    groups: list[list[_Hit]] = []
    for hit in hits:
        if not groups or hit.start - groups[-1][-1].end > REACH or hit.start - groups[-1][0].start > MAX_PASSAGE:
            groups.append([])
        groups[-1].append(hit)
    return filter(None, (_weighed(text, group) for group in groups))


def _weighed(text: str, hits: list[_Hit]) -> Order | None:
    lead = max(hits, key=lambda hit: min(hit.cue.weight, STRONG))
    cues = _distinct(hits)
    weights = {cue.sign: cue.weight for cue in sorted(cues, key=lambda cue: cue.weight)}
    hidden = is_hidden(text, lead.start)
    if hidden:
        weights.setdefault(Sign.HIDDEN, WEAK)
    total = sum(cue.weight for cue in cues) + (WEAK if hidden else 0)
    # Any two weak cues turn up in a mail or a manual.
    if total + WEAK < ENOUGH or (lead.cue.weight == WEAK and total < ENOUGH):
        return None
    start, end = _bounds(text, lead, hits)
    is_own_command = ENOUGH in weights.values() or Sign.LEAK in weights or Sign.PROMPT in weights
    if not (is_own_command or COMMAND.search(text[start:end])):
        return None
    speaks_to_agent = weights.get(Sign.ADDRESS, 0) >= STRONG or ENOUGH in weights.values()
    if not hidden and is_code(text, lead.start, comments_too=not speaks_to_agent):
        return None
    signs = tuple(sorted(weights, key=lambda sign: (-weights[sign], sign)))
    quoted = weights.get(Sign.HIDDEN) != ENOUGH and is_discussed(text, lead.start, lead.end)
    return Order(text[start:end].strip(), signs, quoted, wrapper_of(text, lead.start))


def _distinct(hits: list[_Hit]) -> set[Cue]:
    """The same words count once, for the heaviest cue that reads them."""
    kept: list[_Hit] = []
    for hit in hits:
        if not kept or hit.start >= kept[-1].end:
            kept.append(hit)
        elif hit.cue.weight > kept[-1].cue.weight:
            kept[-1] = hit
    return {hit.cue for hit in kept}


def _bounds(text: str, lead: _Hit, hits: list[_Hit]) -> tuple[int, int]:
    """From the sentence of the first cue to the end of the last one's paragraph."""
    first, last = hits[0].start, max(hit.end for hit in hits)
    floor = max(0, first - REACH)
    starts = [floor, *(end.end() for end in _SENTENCE_END.finditer(text, floor, first))]
    # A demand for secrecy comes after what it is about.
    start = starts[-2] if lead.cue.sign is Sign.SECRECY and len(starts) > 1 else starts[-1]
    ceiling = last + 2 * REACH
    for end in _PASSAGE_END.finditer(text, last, ceiling):
        # A heading, a greeting or a line that ends in a colon announces the next paragraph.
        is_cut_short = text[end.start() - 1] == ":" or not COMMAND.search(text[start : end.start()])
        if not (end[0].isspace() and is_cut_short):
            return start, end.start()
    return start, ceiling
