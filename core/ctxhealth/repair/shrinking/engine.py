"""What has to stay, and the order in which the rest gives way."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from ctxhealth.model.errors import BudgetError
from ctxhealth.model.message import Message
from ctxhealth.repair.shrinking.draft import Draft
from ctxhealth.repair.shrinking.exchanges import is_gap
from ctxhealth.repair.shrinking.fitting import fit
from ctxhealth.repair.shrinking.losses import Shrunk
from ctxhealth.repair.shrinking.lossless import compact, point_at_duplicates
from ctxhealth.repair.shrinking.outlining import mark_outdated
from ctxhealth.repair.shrinking.slots import Slot, slots_of
from ctxhealth.text.tokens import Tokenizer

# People's messages stay whole while they take at most this share of the room. Beyond it they would push out
# what the agent has learnt, so they compete with it, apart from their rules.
PEOPLE_SHARE = 0.35

_LATEST = "the latest exchange"


def shrink(
    messages: Sequence[Message],
    *,
    budget: int | None,
    tokenizer: Tokenizer,
    recall: bool = False,
    keep_last: bool = True,
    pinned: Collection[int] = (),
    question: str = "",
) -> Shrunk:
    """The messages in at most `budget` tokens. With no budget, or room to spare, only the lossless steps run.

    System messages, the task, the `pinned` indexes, and the last assistant message with all after it stay as they are.
    Without `keep_last`, the results after that message are shortened if nothing else is enough. With `recall`, each
    marker names the key of its original. Raises `BudgetError` if what has to stay does not fit. A `question`
    is what will be asked about the messages; any number in it, however small, may be the id of a record to keep.
    """
    tokenizer = Tokenizer(tokenizer.name, functools.cache(tokenizer.count))
    sizes = [tokenizer.message(message) for message in messages]
    by_message = slots_of(messages)
    slots = [slot for group in by_message for slot in group]
    fixed = _fixed(messages, pinned)
    compact(slots, fixed, tokenizer.count)
    point_at_duplicates(slots, fixed, tokenizer.count)
    draft = Draft(messages, by_message, sizes, tokenizer, recall=False)
    if budget is None or (lossless := draft.size()) <= budget:
        return draft.result()

    mark_outdated(slots)
    room = budget - sum(sizes[index] for index in fixed)
    for frozen in _attempts(draft, slots, fixed, room, keep_last):
        draft = Draft(messages, by_message, sizes, tokenizer, recall)
        if fit(draft, budget, frozen, fixed, question):
            return draft.result()
    raise _refusal(draft, fixed, lossless, budget)


def _fixed(messages: Sequence[Message], pinned: Collection[int]) -> dict[int, str]:
    """The messages that stay as they are, each with the reason."""
    last = max((index for index, message in enumerate(messages) if message.role == "assistant"), default=0)
    fixed = dict.fromkeys(range(last, len(messages)), _LATEST)
    fixed |= {index: "pinned messages" for index in pinned if 0 <= index < len(messages)}
    for index, message in enumerate(messages):
        if message.role == "user" and not is_gap(message):
            fixed[index] = "the task"
            break
    return fixed | {index: "the system prompt" for index, message in enumerate(messages) if message.role == "system"}


def _attempts(
    draft: Draft, slots: Sequence[Slot], fixed: dict[int, str], room: int, keep_last: bool
) -> Iterator[set[Slot]]:
    """The slots to leave alone, fewer each time."""
    frozen = {slot for slot in slots if slot.index in fixed}
    # A pointer that cannot be rewritten needs its target.
    targets = {slot.same_as for slot in frozen if slot.same_as is not None}
    frozen |= targets
    people = {slot for slot in slots if slot.source == "person" and not is_gap(draft.messages[slot.index])} - frozen
    if people and sum(draft.tokens(slot, slot.text) for slot in people) <= PEOPLE_SHARE * room:
        yield frozen | people
    yield frozen
    if not keep_last:
        results = {slot for slot in slots if slot.source in ("result", "media", "output") and slot.same_as is None}
        yield frozen - {slot for slot in results - targets if fixed.get(slot.index) == _LATEST}


def _refusal(smallest: Draft, fixed: dict[int, str], lossless: int, budget: int) -> BudgetError:
    # Markers can outweigh the few words that they replace.
    needed = min(smallest.size(), lossless)
    parts: Counter[str] = Counter()
    shrunk = smallest.result()
    for message, source in zip(shrunk.messages, shrunk.sources, strict=True):
        if source is not None and source in fixed:
            parts[fixed[source]] += smallest.tokenizer.message(message)
    parts["rules and markers"] = needed - parts.total()
    return BudgetError(needed, budget, dict(parts))
