"""Deciding how each text may be cut."""

from __future__ import annotations

from collections.abc import Sequence

from ctxhealth.model.message import Message
from ctxhealth.repair.shrinking.json_outline import WHOLE, json_outline
from ctxhealth.repair.shrinking.json_text import parse
from ctxhealth.repair.shrinking.markers import GAP, unmarked
from ctxhealth.repair.shrinking.pieces import Outline, Piece
from ctxhealth.repair.shrinking.slots import Slot
from ctxhealth.repair.shrinking.tables import tabulated
from ctxhealth.repair.shrinking.text_outline import text_outline
from ctxhealth.text.actions import advances, only_reads, written_action
from ctxhealth.text.atoms import extract_atoms, sentences
from ctxhealth.text.failures import failure_in
from ctxhealth.text.passages import is_document

# A shorter text, such as an exit status or a new id, says more than a marker would save.
SHORTEST_TEXT = 64


def outline_of(slot: Slot, grain: int, rules: Sequence[tuple[int, int]]) -> Outline | None:
    """None for a text that stays whole for as long as its exchange does."""
    if slot.source == "media":
        picture = Piece("")
        return Outline([picture], lambda: "" if picture.kept else GAP)
    is_arguments = slot.source == "arguments"
    is_old_speech = bool(grain) and slot.source == "speech"
    if slot.same_as is not None or len(slot.text) <= (WHOLE if is_arguments or is_old_speech else SHORTEST_TEXT):
        return None
    text = unmarked(slot.text)
    data = slot.data if slot.data is not None and text == slot.text else parse(text)
    if slot.data is None and slot.source in ("result", "output"):
        # The lossless steps passed over the latest results.
        slot.data = data = tabulated(data)
    if data is not None and len(text) <= grain and not (is_arguments or rules):
        whole = Piece(text)
        return Outline([whole], lambda: text if whole.kept else GAP)
    if data is not None and not rules:
        return json_outline(data, grain, arguments=is_arguments)
    if is_arguments and slot.call is not None and slot.call.parsed_arguments() != slot.original:
        return None  # Cutting it as text would leave JSON that no longer parses.
    outline = text_outline(text, 0 if rules else grain, rules=rules)
    outline.pieces[0].kept |= is_arguments and len(outline.pieces[0].text) <= WHOLE
    return outline


def rules_in(slot: Slot, messages: Sequence[Message]) -> list[tuple[int, int]]:
    """The spans of the sentences that hold a person's rules, and of the lines that lead in to them."""
    if slot.source == "output":
        # What a person pastes looks like a tool's output too, unless it answers an action.
        answers_action = slot.index > 0 and written_action(messages[slot.index - 1].text) is not None
        if answers_action or is_document(messages[slot.index].parts[slot.place]):
            return []
    elif slot.source != "person":
        return []
    text = unmarked(slot.text)
    pending = sorted(((a.start, a.end) for a in extract_atoms(text) if a.kind == "constraint"), reverse=True)
    spans: list[tuple[int, int]] = []
    previous = lead_in = (0, 0)
    for span in sentences(text) if pending else ():
        while pending and pending[-1][1] <= span[0]:
            pending.pop()
        if pending and pending[-1][0] < span[1]:
            # "Never:" governs the items below it, and "so avoid it" needs the sentence before.
            refers_back = not {"it", "them"}.isdisjoint(text[span[0] : span[1]].rstrip(".!").split())
            spans += [lead_in, previous, span] if refers_back else [lead_in, span]
        if text[span[0] : span[1]].rstrip("*_").endswith(":") or text.startswith("#", span[0]):
            lead_in = span
        previous = span
    return sorted(set(spans) - {(0, 0)})


def mark_outdated(slots: Sequence[Slot]) -> None:
    """Notes the results of each read that was made again later, and did not fail then."""
    later: dict[tuple[str, str], Slot] = {}
    for slot in reversed(slots):
        if slot.source == "result" and (call := slot.call) is not None:
            newer = later.setdefault((call.name, call.canonical_arguments()), slot)
            if newer.call is not call and slot.same_as is None and only_reads(call) and not advances(call):
                slot.outdated = newer.text != slot.text and _is_full_answer(newer)


def _is_full_answer(slot: Slot) -> bool:
    return not slot.failed and GAP not in unmarked(slot.text) and failure_in(slot.original) is None
