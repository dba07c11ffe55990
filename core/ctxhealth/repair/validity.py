"""Shrinking a history so that its provider still accepts it: pairs whole, and no thinking that an edit invalidates."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

from ctxhealth.formats.mending import mend_pairs
from ctxhealth.formats.pairing import pair_faults
from ctxhealth.model.message import Message
from ctxhealth.repair.shrinking import Loss, Shrunk, shrink
from ctxhealth.repair.thinking import unbound
from ctxhealth.text.tokens import Tokenizer

_MENDED = {
    "unanswered_call": "a tool call was not followed by its result, and now has it or a note that it is missing",
    "orphan_result": "a tool result did not follow its call, and was moved there or removed",
    "duplicate_result": "a second result for one call was removed",
}


def mended(messages: Sequence[Message]) -> Shrunk:
    """Every call and result in a pair, except for calls at the very end, whose tools may still be running."""
    faults = pair_faults(messages)
    if not faults:
        return Shrunk(list(messages), list(range(len(messages))), [], {})
    # Mending moves parts without copying them, so each one tells which message it came from.
    homes: defaultdict[int, deque[int]] = defaultdict(deque)
    for index, message in enumerate(messages):
        for piece in message.parts or (message,):
            homes[id(piece)].append(index)
    placed = [(_home(message, homes), message) for message in mend_pairs(messages).messages]
    last_turn = max((at for at, (_, message) in enumerate(placed) if message.role == "assistant"), default=0)
    if messages[-1].role in ("assistant", "tool"):
        placed[last_turn:] = [each for each in placed[last_turn:] if each[0] is not None]

    result = Shrunk([], [], [Loss(fault.index, "mended", 0, None, _MENDED[fault.problem]) for fault in faults], {})
    for source, group in groupby(placed, itemgetter(0)):
        pieces = [message for _, message in group]
        if source is not None and tuple(part for one in pieces for part in one.parts) == messages[source].parts:
            pieces = [messages[source]]
        result.messages.extend(pieces)
        result.sources.extend([source] * len(pieces))
    return result


def _home(message: Message, homes: defaultdict[int, deque[int]]) -> int | None:
    found = [homes[id(piece)].popleft() for piece in message.parts or (message,) if homes[id(piece)]]
    return found[0] if found else None


def common_start(before: Sequence[Message], after: Sequence[Message]) -> int:
    """The index of the first edit."""
    pairs = enumerate(zip(before, after, strict=False))
    return next((at for at, (was, now) in pairs if was is not now), min(len(before), len(after)))


def fit(
    messages: Sequence[Message],
    *,
    budget: int | None,
    tokenizer: Tokenizer,
    recall: bool,
    model: str | None,
    intact: int,
) -> Shrunk:
    """As `shrink`, and without the thinking that follows an edit. Only the first `intact` messages had none already."""
    bare = unbound(messages, 0, model)
    weights = {
        at: tokenizer.message(was) - (tokenizer.message(now) if now else 0)
        for at, (was, now) in enumerate(zip(messages, bare, strict=True))
        if was is not now
    }
    if not weights:
        return shrink(messages, budget=budget, tokenizer=tokenizer, recall=recall)
    places = [at for at, message in enumerate(bare) if message]
    start = list(filter(None, bare))
    valid = [at for at in weights if at < intact]
    has_room = budget is None or sum(map(tokenizer.message, start)) + sum(weights[at] for at in valid) <= budget
    # A step that costs the model its thinking is not lossless, so it waits until the cap demands it.
    pinned = [n for n, at in enumerate(places) if at <= valid[-1]] if has_room and valid else []
    shrunk = shrink(start, budget=budget, tokenizer=tokenizer, recall=recall, pinned=pinned)

    same = common_start(start, shrunk.messages)
    intact = min(intact, places[same] if same < len(places) else len(messages))
    spare = sum(weights.values()) if budget is None else budget - sum(map(tokenizer.message, shrunk.messages))
    for at in valid:
        if (spare := spare - weights[at]) < 0:
            intact = min(intact, at)
    rest = sum(at < intact for at in places)
    why = "thinking was removed, to make room or because an edit before it would make the provider reject it"
    return Shrunk(
        [*messages[:intact], *shrunk.messages[rest:]],
        [*range(intact), *(None if source is None else places[source] for source in shrunk.sources[rest:])],
        [replace(loss, message_index=places[loss.message_index]) for loss in shrunk.losses]
        + [Loss(at, "thinking", weight, None, why) for at, weight in weights.items() if at >= intact],
        shrunk.originals,
    )
