"""`lost_fact`: a rewrite dropped something that the agent had been told, or had found out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from ctxhealth.detectors.moves import move_of
from ctxhealth.detectors.rewrites import drops_content, new_summary, passage_of, site, still_working, was_for_one_call
from ctxhealth.model.detector import Change, Detector, Exchange
from ctxhealth.model.finding import Cleared, Finding, Severity
from ctxhealth.model.message import Message
from ctxhealth.model.recent import Recent
from ctxhealth.model.settings import Settings
from ctxhealth.text.atoms import extract_atoms, lifts
from ctxhealth.text.masking import mask
from ctxhealth.text.quoting import counted, quote
from ctxhealth.text.speakers import is_from_person
from ctxhealth.text.values import all_text, values_in

# Each value costs a search of the context; these many are enough to show a loss.
MAX_VALUES = 200
REMEMBERED_READS = 256
# A statement that keeps this much of its words is still there.
GIST = 0.6
_QUOTED = 8


@dataclass(slots=True)
class _Read:
    keys: list[str]
    removed_at: int | None = None
    again: int = 0


class LostFactDetector(Detector):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._reads: Recent[tuple[tuple[str, ...], str], _Read] = Recent(REMEMBERED_READS)
        self._told: dict[str, None] = {}
        self._lost: dict[str, list[str]] = {}
        self._episode: str | None = None

    def on_request(self, change: Change) -> Iterator[Finding | Cleared]:
        if self._lost and change.added:
            yield from self._recoveries("\n".join(all_text(message) for _, message in change.added))
        if not drops_content(change) or all(message.role == "system" for _, message in change.removed):
            self._episode = None
            return
        gone = {message.key for _, message in change.removed}
        for read in self._reads.values():
            if read.removed_at is None and not gone.isdisjoint(read.keys):
                read.removed_at = change.step.number

        removed = [
            each.message
            for each in change.removed
            if each.message.role != "system" and not was_for_one_call(each, change)
        ]
        spoken = list(filter(is_from_person, removed))
        told = _values(spoken)
        # A value that the user gave stays theirs while it lives on in a summary or a call.
        self._told = dict.fromkeys([*self._told, *told][-MAX_VALUES:])
        # What the agent itself wrote down is likelier to matter than the rest of a tool's output.
        values = _values(sorted(removed, key=lambda message: ("user", "assistant", "tool").index(message.role)))
        context = "\n".join(map(all_text, change.step.request)).lower() if values else ""
        lost = [value for value in values if value.lower().lstrip("#") not in context]
        statements = _lost_statements(spoken, change)
        if lost or statements:
            yield self._loss(lost, statements, change)

    def on_exchange(self, exchange: Exchange) -> Iterator[Finding]:
        move = move_of(exchange)
        if move is None or not move.outcomes or move.failed:
            return
        before = self._reads.get((move.question, move.answer))
        again = before.again + (before.removed_at is not None) if before else 0
        self._reads.put((move.question, move.answer), _Read(move.keys, again=again))
        if before and before.removed_at is not None and move.only_reads:
            tools = ", ".join(dict.fromkeys(move.tools))
            yield Finding(
                kind="lost_fact",
                severity=Severity.WARNING if again + 1 >= self.settings.loop_repeats else Severity.INFO,
                step=exchange.step,
                message_index=exchange.reply.at,
                summary=f"The rewrite at step {before.removed_at} removed a result that the agent still needed. "
                f"It has fetched it again with {tools} {counted(again, 'time')}, "
                f"for about {again * move.tokens:,} tokens.",
                evidence="\n".join(move.quoted()),
                advice="Keep this result, or what the agent needs from it, when the context is compacted.",
                episode=f"again:{move.answer}",
            )

    def _recoveries(self, text: str) -> Iterator[Cleared]:
        for episode, lost in list(self._lost.items()):
            self._lost[episode] = [each for each in lost if each not in text]
            if not self._lost[episode]:
                del self._lost[episode]
                yield Cleared(episode)

    def _loss(self, values: list[str], statements: list[str], change: Change) -> Finding:
        told = [*(value for value in values if value in self._told), *statements]
        # A tool's output can be fetched again, and a chat's window is meant to forget.
        is_grave = bool(told) and (still_working(change) or new_summary(change) is not None)
        # A window that slides at every step is one episode.
        episode = self._episode = self._episode or f"step {change.step.number}"
        if is_grave:
            self._lost = dict([*self._lost.items(), (episode, told)][-_QUOTED:])
        found = [value for value in values if value not in self._told]
        what = [f"{counted(len(told), 'thing')} that the user said"] * bool(told)
        what += [
            f"{'at least ' * (len(values) == MAX_VALUES)}{counted(len(found), 'value')} from earlier steps"
        ] * bool(found)
        return Finding(
            kind="lost_fact",
            severity=Severity.WARNING if is_grave else Severity.INFO,
            step=change.step.number,
            message_index=site(change),
            summary=f"The context was rewritten and lost {' and '.join(what)}.",
            evidence="\n".join(
                [f"from the user: {quote(each)}" for each in told[:_QUOTED]]
                + [f"from earlier steps: {quote(', '.join(found[:_QUOTED]), 400)}"] * bool(found)
            ),
            advice="Have the summary keep identifiers and decisions word for word.",
            episode=episode,
        )


def _values(messages: list[Message]) -> list[str]:
    """Secrets are masked first, since a value alone may not look like one."""
    found: dict[str, None] = {}
    for message in messages:
        if len(found) < MAX_VALUES:
            values = (value.text for value in values_in(mask(all_text(message))))
            found |= dict.fromkeys(islice((each for each in values if "secret:" not in each), 8 * MAX_VALUES))
    return list(found)[:MAX_VALUES]


def _lost_statements(spoken: list[Message], change: Change) -> list[str]:
    """The user's decisions and facts that nothing says any more."""
    atoms = [
        (at, atom.text)
        for at, message in enumerate(spoken)
        for atom in extract_atoms(mask(message.text))
        # One that holds a value stands or falls with that value.
        if atom.kind in ("decision", "fact") and not any(values_in(atom.text))
    ][-MAX_VALUES:]
    if not atoms:
        return []
    inserted = [message for _, message in change.inserted]
    remaining = passage_of(each for each in change.step.request if each.role != "system" or each in inserted)
    later = [*spoken, *filter(is_from_person, change.step.request)]
    return [
        text
        for at, text in atoms
        if remaining.covers(text) < GIST and not any(lifts(each.text, text) for each in later[at + 1 :][:_QUOTED])
    ]
