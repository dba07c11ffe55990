"""Chooses the recorded step that answers each request, and keeps count."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from ctxhealth.formats.conversation import Conversation
from ctxhealth.model.step import Step
from ctxhealth.testing.matching import Outline, Outliner, first_difference, likeness, matches
from ctxhealth.text.quoting import printable


@dataclass(slots=True)
class _Track:
    step: Step
    outline: Outline
    plays: int = 0

    def beside(self, sent: Outline, *, partial: bool) -> tuple[Outline, Outline]:
        """The recorded request and the sent one, each without what the other cannot show."""
        recorded = self.outline
        if self.step.from_state:
            recorded, sent = recorded.without_prompt(), sent.without_prompt()
        return (recorded.newest(), sent.newest()) if partial or self.step.partial else (recorded, sent)

    def __str__(self) -> str:
        return printable(f"step {self.step.number}" + (f" ({self.step.agent})" if self.step.agent else ""))


class Player:
    """`refusals` says why each unanswered request was turned down, and `differences` what was let through."""

    def __init__(self, steps: Sequence[Step], outliner: Outliner, *, strict: bool) -> None:
        self._outliner, self._strict = outliner, strict
        self._tracks = [_Track(step, outliner.outline(step.request, step.tools)) for step in steps]
        self._lock = threading.Lock()
        self.rewind()

    def rewind(self) -> None:
        self.refusals: list[str] = []
        self.differences: list[str] = []
        for track in self._tracks:
            track.plays = 0

    def is_untouched(self) -> bool:
        return not any(each.plays for each in self._tracks)

    def unplayed(self) -> list[Step]:
        """A call that never ended is not waited for."""
        return [each.step for each in self._tracks if not each.plays and (each.step.reply or each.step.error)]

    def play(self, request: Conversation, *, again: bool) -> Step:
        """With `again`, a step may answer more than once."""
        __tracebackhide__ = True
        # A body without tools offers none, but a bare list does not say.
        tools = (request.tools or ()) if request.shape.key else None
        with self._lock:
            sent = self._outliner.outline(request.messages, tools)
            pairs = [(each, *each.beside(sent, partial=request.partial)) for each in self._tracks]
            same = [(each, _identical(ours, theirs)) for each, ours, theirs in pairs if matches(ours, theirs)]
            # Branches may differ in nothing but an id, and then it is what tells them apart.
            track = min(same, key=lambda pair: (pair[0].plays, not pair[1]))[0] if same else None
            due = next((each for each in self._tracks if not each.plays), None)
            # Some adapters never see the request of a call that failed. Its place in the order is all that is known.
            if due and due.step.error and not due.step.request:
                track = due
            if track is None or (track.plays and not again):
                track = self._nearest(pairs, track)
            track.plays += 1
            return track.step

    def _nearest(self, pairs: list[tuple[_Track, Outline, Outline]], repeated: _Track | None) -> _Track:
        __tracebackhide__ = True
        left = [each for each in pairs if not each[0].plays]
        rivals = left if left and not self._strict else pairs
        track, recorded, sent = max(rivals, key=lambda each: (likeness(*each[1:]), not each[0].plays))
        if repeated:
            difference = f"The request of {repeated} was sent more often than it was recorded."
        else:
            difference = f"A request differs from {track} {first_difference(recorded, sent)}"
            difference += "" if left else "\nEvery recorded step had been played by then."
        self.differences.append(difference)
        if self._strict or not left:
            self.refusals.append(difference)
            raise AssertionError(difference)
        # A rewritten history can look more like a later step of its conversation than like the one that is due.
        return next((each for each, *_ in left if _leads_to(each.step, track.step)), track)


def _identical(recorded: Outline, sent: Outline) -> bool:
    return all(ours.exact == theirs.exact for ours, theirs in zip(recorded.entries, sent.entries, strict=True))


def _leads_to(earlier: Step, later: Step) -> bool:
    size = len(earlier.request)
    return size < len(later.request) and all(
        a.key == b.key for a, b in zip(earlier.request, later.request, strict=False)
    )
