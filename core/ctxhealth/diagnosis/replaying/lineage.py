"""Following each message from request to request. Its content will not do: a user may say "yes" twice."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import SequenceMatcher

from ctxhealth.diagnosis.replaying.recording import keys
from ctxhealth.model.message import Message
from ctxhealth.sessions.changes import observation_after
from ctxhealth.sessions.timeline import Moment

# A later copy of a result that opens with this much of it was cut short. Any other is a placeholder.
_SHARED_OPENING = 20


class Lineage:
    """Gives every message a mark. `marks` has those of each step's request and reply, `born` the step of each."""

    def __init__(self, moments: Sequence[Moment]) -> None:
        self.marks: dict[Moment, list[int]] = {}
        self.previous: dict[Moment, Moment] = {}
        self.messages: list[Message] = []
        self.born: list[int] = []
        self.cut_from: dict[int, int] = {}
        self._seen: dict[str, tuple[int, int]] = {}
        latest: dict[int, Moment] = {}
        for moment in moments:
            if before := latest.get(moment.conversation):
                self.previous[moment] = before
            self.marks[moment] = self._follow(moment, self.marks[before] if before else [])
            latest[moment.conversation] = moment

    def _follow(self, moment: Moment, old: list[int]) -> list[int]:
        step, kept = moment.step, moment.change.kept
        rest, old_rest = step.request[kept:], old[kept:]
        known: dict[int, int] = {}
        if old_rest:
            matcher = SequenceMatcher(None, keys([self.messages[mark] for mark in old_rest]), keys(rest), False)
            known = {b + n: old_rest[a + n] for a, b, size in matcher.get_matching_blocks() for n in range(size)}
        gone = sorted(set(old_rest) - set(known.values()))
        marks, taken = old[:kept], set(old)
        for at, message in enumerate(rest):
            mark = known.get(at)
            if mark is None:
                owner, shared = self._seen.get(message.key, (moment.conversation, -1))
                is_shared = owner != moment.conversation and shared not in taken
                mark = shared if is_shared else self._new(message, moment, gone)
            marks.append(mark)
            taken.add(mark)
        return [*marks, self._new(step.reply, moment, [])] if step.reply else marks

    def _new(self, message: Message, moment: Moment, gone: Sequence[int]) -> int:
        mark = len(self.messages)
        for each in gone:
            if _is_cut_copy(message, self.messages[each]):
                self.cut_from[mark] = each
        self.messages.append(message)
        self.born.append(moment.step.number)
        self._seen[message.key] = moment.conversation, mark
        return mark

    def rewrite(self, moment: Moment) -> tuple[list[int], list[int]]:
        """The marks that a step's request dropped, and those that it put in their place."""
        before = self.previous.get(moment)
        if before is None or not moment.change.rewritten or moment.change.rewound:
            return [], []
        old, new = self.marks[before], self.marks[moment]
        had, has = set(old), set(new)
        dropped = [mark for mark in old if mark not in has]
        put = [new[at] for at, _ in moment.change.inserted if new[at] not in had]
        reply = before.step.reply
        # A reply that only gained its observation has not been dropped.
        if reply and (grown := [mark for mark in put if observation_after(reply, self.messages[mark]) is not None]):
            return [mark for mark in dropped if mark != old[-1]], [mark for mark in put if mark not in grown]
        return dropped, put


def _is_cut_copy(copy: Message, original: Message) -> bool:
    new, old = copy.tool_results, original.tool_results
    if not new or [each.call_id for each in new] != [each.call_id for each in old]:
        return False
    return any(a.text[:_SHARED_OPENING] == b.text[:_SHARED_OPENING] for a, b in zip(new, old, strict=True))
