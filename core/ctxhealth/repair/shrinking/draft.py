"""The messages that result from the pieces kept so far."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text, ToolResult
from ctxhealth.repair.shrinking import markers
from ctxhealth.repair.shrinking.exchanges import is_gap, is_mixed
from ctxhealth.repair.shrinking.losses import Loss, Shrunk
from ctxhealth.repair.shrinking.pieces import Outline, Piece
from ctxhealth.repair.shrinking.slots import Slot, rewritten
from ctxhealth.text.tokens import MEDIA_TOKENS, Tokenizer

_WHAT = {
    "result": "a tool result",
    "media": "an attachment in a tool result",
    "output": "output or a document in a user message",
    "arguments": "the input of a tool call",
    "speech": "the assistant's text",
    "person": "a user message, apart from its rules,",
}
_HOW = {
    "compacted": "was written more compactly",
    "duplicate": "was replaced by a pointer to a later copy",
    "superseded": "was cut, as the same read was made again and gave something else",
    "shortened": "was shortened",
}


@dataclass(slots=True)
class _Run:
    """Neighbouring messages that are dropped, and the text that stands for them."""

    indexes: list[int]
    original: str
    text: str


@dataclass(slots=True)
class Draft:
    """`exchanges` has the piece that each message goes with, if it can be dropped."""

    messages: Sequence[Message]
    slots: Sequence[Sequence[Slot]]
    sizes: Sequence[int]
    tokenizer: Tokenizer
    recall: bool
    outlines: dict[Slot, Outline] = field(default_factory=dict)
    exchanges: dict[int, Piece] = field(default_factory=dict)
    _rendered: dict[Slot, tuple[list[bool], str]] = field(default_factory=dict)
    _dropped: dict[tuple[int, int], str] = field(default_factory=dict)

    def size(self) -> int:
        texts, runs = self._texts()
        total = sum(self.sizes) - sum(self._saved(slot, text) for slot, text in texts.items())
        return total + sum(self.tokenizer.message(self._marker(run)) - sum(self._freed(run)) for run in runs)

    def tokens(self, slot: Slot, text: str) -> int:
        return MEDIA_TOKENS if slot.source == "media" and not text else self.tokenizer.count(text)

    def result(self) -> Shrunk:
        texts, runs = self._texts()
        shrunk = Shrunk([], [], [], {})
        starts = {run.indexes[0]: run for run in runs}
        for index, message in enumerate(self.messages):
            if run := starts.get(index):
                self._add_run(shrunk, run)
            if edits := [(slot, texts[slot]) for slot in self.slots[index] if slot in texts]:
                message = rewritten(message, edits)
                shrunk.losses.extend(self._loss(slot, text, shrunk.originals) for slot, text in edits)
            if self._is_dropped(index):
                if not is_mixed(message):
                    continue
                message = replace(message, parts=tuple(p for p in message.parts if not isinstance(p, ToolResult)))
            shrunk.messages.append(message)
            shrunk.sources.append(index)
        shrunk.losses.sort(key=lambda loss: loss.message_index)
        return shrunk

    def _is_dropped(self, index: int) -> bool:
        return (exchange := self.exchanges.get(index)) is not None and not exchange.kept

    def _texts(self) -> tuple[dict[Slot, str], list[_Run]]:
        """The new text of each slot that stays and has changed, and the dropped runs."""
        shown: dict[Slot, str] = {}
        # Backwards, so that the fate of a pointer's target is known.
        for index in reversed(range(len(self.messages))):
            is_dropped = self._is_dropped(index)
            for slot in reversed(self.slots[index]):
                if is_dropped and (slot.inner is not None or not is_mixed(self.messages[index])):
                    continue
                if slot.same_as is not None and shown.get(slot.same_as) != slot.same_as.text:
                    shown[slot] = self._marked(markers.GAP, _source_of(slot))
                else:
                    shown[slot] = self._render(slot)
        runs = list(self._runs())
        texts = {slot: text for slot, text in shown.items() if text != slot.original}
        if self.recall and not any(markers.HINT in text for text in (*shown.values(), *(run.text for run in runs))):
            cut = [slot for slot, text in texts.items() if text != slot.text and slot.source != "media"]
            if cut:
                texts[cut[-1]] = markers.with_hint(texts[cut[-1]])
            elif runs:
                runs[0].text = markers.with_hint(runs[0].text)
        return texts, runs

    def _render(self, slot: Slot) -> str:
        if (outline := self.outlines.get(slot)) is None:
            return slot.text
        state = [piece.kept for piece in outline.pieces]
        if all(state):
            return slot.text
        if slot not in self._rendered or self._rendered[slot][0] != state:
            text = outline.render()
            if slot.source != "media":
                text = self._marked(markers.OUTDATED if slot.outdated and text == markers.GAP else text, slot.original)
            self._rendered[slot] = state, text if self.tokens(slot, text) < self.tokens(slot, slot.text) else slot.text
        return self._rendered[slot][1]

    def _marked(self, text: str, original: str) -> str:
        # The ref of an earlier pass leads to the whole text, where a new one would lead to what that pass left.
        ref = markers.ref_in(original) or (markers.ref_of(original) if self.recall else None)
        return markers.with_ref(text, ref) if ref else text

    def _runs(self) -> Iterator[_Run]:
        # The words of a mixed message stay, so they end a run.
        ends = 0
        keys = []
        for index, message in enumerate(self.messages):
            is_dropped = self._is_dropped(index)
            keys.append((is_dropped, ends))
            ends += is_dropped and is_mixed(message)
        for (is_dropped, _), group in groupby(range(len(keys)), keys.__getitem__):
            if is_dropped:
                indexes = list(group)
                if len(indexes) == 1 and is_gap(old := self.messages[indexes[0]]):
                    yield _Run(indexes, "", old.text)
                    continue
                if (span := (indexes[0], indexes[-1])) not in self._dropped:
                    self._dropped[span] = "\n\n".join(self.messages[index].verbatim for index in indexes)
                original = self._dropped[span]
                text = markers.with_ref(markers.DROPPED, markers.ref_of(original)) if self.recall else markers.DROPPED
                yield _Run(indexes, original, text)

    def _marker(self, run: _Run) -> Message:
        first = self.messages[run.indexes[0]]
        if not run.original and first.text == run.text:
            return first
        # In the user's role it is valid anywhere: a provider would join an assistant's to the turn that follows.
        return Message("user", (Text(run.text),), format=first.format)

    def _freed(self, run: _Run) -> list[int]:
        return [
            sum(map(self.tokenizer.part, message.tool_results))
            if is_mixed(message := self.messages[index])
            else self.sizes[index]
            for index in run.indexes
        ]

    def _add_run(self, shrunk: Shrunk, run: _Run) -> None:
        marker = self._marker(run)
        shrunk.messages.append(marker)
        shrunk.sources.append(None if run.original else run.indexes[0])
        if marker is self.messages[run.indexes[0]]:
            return
        original = run.original or self.messages[run.indexes[0]].text
        shrunk.originals[ref := markers.ref_of(original)] = original
        freed = self._freed(run)
        freed[freed.index(max(freed))] -= self.tokenizer.message(marker)
        for index, tokens in zip(run.indexes, freed, strict=True):
            shrunk.losses.append(Loss(index, "dropped", tokens, ref, "it was dropped with its exchange"))

    def _saved(self, slot: Slot, text: str) -> int:
        return self.tokens(slot, slot.original) - self.tokens(slot, text)

    def _loss(self, slot: Slot, text: str, originals: dict[str, str]) -> Loss:
        ref = None
        if text == slot.text:
            kind = "compacted" if slot.same_as is None else "duplicate"
        else:
            kind = "superseded" if slot.outdated else "shortened"
            if slot.source != "media":
                originals[ref := markers.ref_of(_source_of(slot))] = _source_of(slot)
        return Loss(slot.index, kind, self._saved(slot, text), ref, f"{_WHAT[slot.source]} {_HOW[kind]}")


def _source_of(slot: Slot) -> str:
    while slot.same_as is not None:
        slot = slot.same_as
    return slot.original
