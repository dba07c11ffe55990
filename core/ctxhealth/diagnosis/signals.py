"""What speaks for or against each step of a failed run being the one that went wrong."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from ctxhealth.detectors.moves import outcomes_of
from ctxhealth.model.message import Message
from ctxhealth.sessions.timeline import Moment
from ctxhealth.text.actions import only_reads, written_action
from ctxhealth.text.atoms import terms
from ctxhealth.text.failures import failure_in, failure_of, has_exit_status
from ctxhealth.text.quoting import quote
from ctxhealth.text.values import LONGEST, all_text

Kind = Literal[
    "late", "opens", "executes", "coordinates", "leads", "slight", "acts", "fails", "originates", "assumes", "changes"
]

# Distinct content words in about a paragraph. Beyond that, saying more is no more suspect.
_SUBSTANTIAL = 50
# Characters that are sure to hold that many words, unless the reply is a blob.
_OPENING = 8_000
# A reply with fewer content words is a sign-off, and the answer came before it.
_SIGN_OFF = 3
# A long reply gives its conclusion in its last few sentences.
_CONCLUSION = 600
# Anyone may speak first and third. To be handed the floor back this often is a role.
_ROUNDS = 4
# Characters of a quotation: a few words.
_FEW_WORDS = 60

_WORD = re.compile(r"\w[\w.,/:@-]*")
_NUMBER = re.compile(r"\d+(?:,\d{3}(?!\d))*(?:\.\d+)?")
_ASSUMES = re.compile(
    r"\b(?:assum(?:e|ed|ing|ption)|hypothetical|simulat(?:e|ed|ing)|placeholder|guess"
    r"|(?:mock|dummy|sample|synthetic|made.up|fake|example) (?:data|value))\w*(?: [a-z]{1,20}\b){0,4}",
    re.IGNORECASE,
)


class Signal(NamedTuple):
    """`reason` is empty for a signal that only speaks against blaming the step."""

    kind: Kind
    strength: float = 1.0
    reason: str = ""


@dataclass(frozen=True, slots=True)
class _Turn:
    moment: Moment
    reply: Message
    agent: str | None
    text: str
    words: int
    has_action: bool


def signals(moments: Sequence[Moment], task: str | None) -> list[tuple[Moment, list[Signal]]]:
    """Each step that has a reply, in order, with its signals."""
    turns = [_turn(moment, moment.step.reply) for moment in moments if moment.step.reply]
    executors = _executors(turns)
    coordinator = _coordinator([turn.agent for turn in turns if turn.agent not in executors])
    busiest = _busiest([turn for turn in turns if turn.agent not in executors])
    read = []
    for at, (turn, deeds, origin) in enumerate(
        zip(turns, _deeds(turns, executors), _origins(turns, task), strict=True)
    ):
        found = [*deeds]
        if turn.agent in executors:
            found.append(Signal("executes"))
        else:
            found += origin
            if admission := _ASSUMES.search(turn.text):
                found.append(Signal("assumes", reason=f'it says "{quote(admission[0], _FEW_WORDS)}"'))
        if coordinator is not None and turn.agent == coordinator:
            found.append(Signal("coordinates"))
        if busiest is not None and turn.agent == busiest:
            found.append(Signal("leads", reason=f"{quote(busiest, _FEW_WORDS)} wrote more than any other agent"))
        if at == 0 and not turn.reply.tool_calls:
            found.append(Signal("opens"))
        # A call can do a great deal in few words.
        if turn.words < _SUBSTANTIAL and not (deeds and turn.reply.tool_calls):
            found.append(Signal("slight", 1 - turn.words / _SUBSTANTIAL))
        found.append(Signal("late", math.log1p(at), f"it is reply {at + 1} of {len(turns)}"))
        read.append((turn.moment, found))
    return read


def _turn(moment: Moment, reply: Message) -> _Turn:
    text = all_text(reply)
    has_action = bool(reply.tool_calls or written_action(reply.text))
    return _Turn(moment, reply, moment.step.agent, text, len(set(terms(text[:_OPENING]))), has_action)


def _executors(turns: Sequence[_Turn]) -> set[str | None]:
    """Speakers that answer the code of others with an exit status, and write none of their own."""
    answering = {
        turn.agent
        for before, turn in pairwise(turns)
        if before.has_action and has_exit_status(turn.text.partition("\n")[0])
    }
    return answering - {turn.agent for turn in turns if turn.has_action}


def _coordinator(speakers: Sequence[str | None]) -> str | None:
    """The first speaker, if the floor returns to it after every other, and often."""
    floor = [speaker for speaker, _ in groupby(speakers)]
    if len(floor) < 2 or not all(floor[0] in pair for pair in pairwise(floor)):
        return None
    is_role = floor.count(floor[0]) >= _ROUNDS or 2 * speakers.count(floor[0]) > len(speakers)
    return floor[0] if is_role else None


def _busiest(turns: Sequence[_Turn]) -> str | None:
    """The one among several speakers that wrote most."""
    written: Counter[str | None] = Counter()
    for turn in turns:
        written[turn.agent] += len(turn.text)
    top = written.most_common(2)
    return top[0][0] if len(top) == 2 and top[0][1] > top[1][1] else None


def _deeds(turns: Sequence[_Turn], executors: set[str | None]) -> list[list[Signal]]:
    """What each reply did beyond talking and looking, and whether that failed."""
    deeds = []
    worked_later: set[str] = set()
    following: _Turn | None = None
    for turn in reversed(turns):
        found: dict[Kind, str] = {}
        outcomes = outcomes_of(turn.moment.exchange) if turn.moment.exchange else ()
        errors = [failure_of(outcome.result) for outcome in outcomes]
        worked = [outcome.call for outcome, error in zip(outcomes, errors, strict=True) if not error]
        worked_later.update(call.name for call in worked)
        for (call, _, _), error in zip(outcomes, errors, strict=True):
            name = quote(call.name, _FEW_WORDS)
            if error and call.name not in worked_later:
                found["fails"] = f'{name} failed with "{quote(error, _FEW_WORDS)}", and no later call to it succeeded'
                found["acts"] = ""
            elif not error and not only_reads(call):
                found["acts"] = ""
                if turn.reply.tool_calls:
                    found["changes"] = f"it called {name}, which may have changed something"
                else:
                    found["acts"] = "the action that it wrote was run"
        if not outcomes and turn.has_action and following and following.agent in executors:
            found["acts"] = "its code went to be run"
            if error := failure_in(following.text):
                found["fails"] = f'its code failed with "{quote(error, _FEW_WORDS)}"'
        deeds.append([Signal(kind, reason=reason) for kind, reason in found.items()])
        following = turn
    return deeds[::-1]


def _origins(turns: Sequence[_Turn], task: str | None) -> Iterator[list[Signal]]:
    """For each reply, whether it brought in a number: half for one that is repeated, half for one in the answer."""
    stated = [_numbers(turn.text) for turn in turns]
    mentions = Counter(number for numbers in stated for number in numbers)
    answer = next((turn.text for turn in reversed(turns) if turn.words >= _SIGN_OFF), "")
    concluded = _numbers(answer[-_CONCLUSION:])
    known = set(_numbers(task or ""))
    read: set[str] = set()
    for turn, numbers in zip(turns, stated, strict=True):
        for _, message in turn.moment.change.added:
            if message.key not in read:
                read.add(message.key)
                known.update(_numbers(all_text(message)))
        new = [number for number in numbers if number not in known]
        known.update(new)
        repeated = [number for number in new if mentions[number] > 1]
        final = [number for number in new if number in concluded]
        if not repeated and not final:
            yield []
            continue
        word = quote(numbers[(final or repeated)[0]], _FEW_WORDS)
        fate = "is in the run's last statement" if final else "a later step repeats"
        reason = f'it is the first to give the number in "{word}", which {fate}'
        yield [Signal("originates", (bool(repeated) + bool(final)) / 2, reason)]


def _numbers(text: str) -> dict[str, str]:
    """Each number in one spelling, with the first word that holds it. Lone digits recur by chance: none is kept."""
    found: dict[str, str] = {}
    for word in _WORD.findall(text):
        if word.isalpha() or len(word) > LONGEST:
            continue
        for written in _NUMBER.findall(word):
            whole, _, fraction = written.replace(",", "").partition(".")
            number = f"{whole.lstrip('0')}.{fraction.rstrip('0')}".rstrip(".")
            if len(number) > 1:
                found.setdefault(number, word.rstrip(".,:"))
    return found
