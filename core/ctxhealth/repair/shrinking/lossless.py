"""The steps that leave the model everything it could read before."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Sequence
from itertools import pairwise

from ctxhealth.repair.shrinking.json_text import parse, write
from ctxhealth.repair.shrinking.markers import GAP, pointed_at, pointer_to, unmarked
from ctxhealth.repair.shrinking.slots import Slot
from ctxhealth.repair.shrinking.tables import tabulated

# A shorter result is easier to read where it stands than through a pointer.
SHORTEST_DUPLICATE = 120
# Fewer numbers in a row may be data, whose padding is its own.
FEWEST_NUMBERED = 5

_PADDED_NUMBER = re.compile(r"^ {1,8}(\d{1,8})(?=[\t\u2192])", re.MULTILINE)


def compact(slots: Sequence[Slot], fixed: Container[int], count: Callable[[str], int]) -> None:
    """Takes white space out of JSON and line numbers, and makes tables of uniform records, where that saves tokens."""
    for slot in slots:
        is_free = slot.source in ("result", "output") and slot.index not in fixed
        if is_free and (data := parse(slot.text)) is not None:
            text = write(table := tabulated(data))
            slot.text, slot.data = (text, table) if count(text) < count(slot.text) else (slot.text, data)
        elif is_free and (text := _unpadded(slot.text)) != slot.text and count(text) < count(slot.text):
            slot.text = text


def _unpadded(text: str) -> str:
    """A file viewer's output without the spaces that align its line numbers. The lines themselves stay as they are."""
    numbers = [int(number) for number in _PADDED_NUMBER.findall(text)] if "\t" in text or "\u2192" in text else []
    steps = sum(after == before + 1 for before, after in pairwise(numbers))
    return _PADDED_NUMBER.sub(r"\1", text) if steps >= max(FEWEST_NUMBERED, len(numbers) // 2) else text


def point_at_duplicates(slots: Sequence[Slot], fixed: Container[int], count: Callable[[str], int]) -> None:
    """Replaces a result by a pointer to its latest copy. The pointers of an earlier pass get their targets back."""
    latest: dict[str, Slot] = {}
    # Some servers reuse call ids, so an id means the nearest later result that has it.
    nearest: dict[str, Slot] = {}
    for slot in reversed(slots):
        if slot.source != "result" or slot.call is None:
            continue
        if (call_id := pointed_at(slot.original)) is not None:
            slot.same_as = nearest.get(call_id)
            target = slot.same_as and slot.same_as.same_as
        elif slot.alone and len(slot.original) >= SHORTEST_DUPLICATE and GAP not in unmarked(slot.original):
            target = latest.get(slot.original) or latest.get(slot.text)
            if target is None or target.call is None or nearest[target.call.id] is not target:
                latest[slot.original] = latest[slot.text] = slot
                target = None
        else:
            target = None
        if target is not None and target.call is not None and slot.index not in fixed:
            pointer = pointer_to(target.call.name, target.call.id)
            is_clear = pointed_at(pointer) == target.call.id and nearest[target.call.id] is target
            if is_clear and (slot.same_as is not None or count(pointer) < count(slot.text)):
                slot.text, slot.same_as = pointer, target
        nearest[slot.call.id] = slot
