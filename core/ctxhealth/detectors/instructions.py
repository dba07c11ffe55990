"""`lost_instruction`: a rewrite dropped part of the system prompt, the task or one of the user's rules."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from ctxhealth.detectors.prompts import Gap, PromptHistory
from ctxhealth.detectors.rewrites import drops_content, passage_of, site, still_working, was_for_one_call
from ctxhealth.model.detector import Change, Detector, Placed
from ctxhealth.model.finding import Cleared, Finding, Severity
from ctxhealth.model.message import Message
from ctxhealth.model.settings import Settings
from ctxhealth.text.atoms import Passage, extract_atoms, lifts
from ctxhealth.text.masking import mask
from ctxhealth.text.quoting import counted, quote
from ctxhealth.text.speakers import is_from_person, is_tool_output
from ctxhealth.text.summaries import announces_summary

# A summary keeps about half the words of a one-line request, and far fewer of a long brief.
GIST_OF_REQUEST = 0.5
GIST_OF_BRIEF = 0.2
BRIEF_LENGTH = 600
REWORDED = 0.75
# "Yes, go on" is not a task.
TASK_WORDS = 4
_ASKS_FOR_ANSWER = re.compile(
    r"(?:(?:please|just|only|now) )*(?:give|list|show|tell|name|find|get|explain|describe|summari[sz]e|translate)\b",
    re.I,
)
_STANDING = re.compile(
    r"\b(?:always|never|whenever|before|every|each|from now|going forward|in future|anything)\b", re.I
)
_QUOTED = 8
# Bounds the work of looking for old losses in each new message.
_MAX_OPEN = 16


class Instruction(NamedTuple):
    """`asks` is the part of a task that says what to do."""

    source: Literal["task", "rule", "system prompt"]
    text: str
    severity: Severity
    asks: str = ""


class _Context:
    """Messages, ready to be asked what they still say."""

    def __init__(self, messages: Iterable[Message], inserted: Iterable[Message] = ()) -> None:
        self._messages, self._inserted = list(messages), list(inserted)

    @cached_property
    def _everything(self) -> Passage:
        return passage_of(each for each in self._messages if not is_tool_output(each))

    @cached_property
    def _briefing(self) -> Passage:
        """Without the system prompt and the agent's own talk, which share many words with any task."""
        return passage_of([*self._inserted, *(m for m in self._messages if m.role == "user" and not is_tool_output(m))])

    def weighed(self, lost: Instruction) -> Instruction:
        """A rule whose words are nearly all in the summary is either changed or freely put; a person can tell which."""
        if lost.source == "rule" and self._inserted and passage_of(self._inserted).covers(lost.text) >= REWORDED:
            return lost._replace(severity=Severity.WARNING)
        return lost

    def holds(self, instruction: Instruction) -> bool:
        if instruction.source != "task":
            return self._everything.states(instruction.text)
        needed = GIST_OF_BRIEF if len(instruction.text) > BRIEF_LENGTH else GIST_OF_REQUEST
        return (
            self._briefing.covers(instruction.text) >= needed
            or self._briefing.covers(instruction.asks) >= GIST_OF_REQUEST
            or self._everything.states(instruction.asks)
        )


class LostInstructionDetector(Detector):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._requests = 0
        self._prompt = PromptHistory()
        self._opening: str | None = None
        self._latest: str | None = None
        # Instructions whose own message is gone, and which live on in a summary that may go in turn.
        self._carried: list[Instruction] = []
        self._lost: dict[str, list[Instruction]] = {}

    @property
    def lost(self) -> list[Instruction]:
        """What has been lost, and neither put back nor withdrawn since."""
        return [each for lost in self._lost.values() for each in lost]

    def on_request(self, change: Change) -> Iterator[Finding | Cleared]:
        moved = [message for _, message in (*change.added, *change.removed)]
        gaps = []
        if any(message.role == "system" for message in moved):
            gaps = self._prompt.update(change.step.request, self._requests)
        self._requests += 1
        spoken = [message for _, message in change.appended if is_from_person(message)]
        for message in spoken:
            if len(message.text.split()) >= TASK_WORDS or not message.text.isascii():
                self._opening, self._latest = self._opening or message.key, message.key
        self._carried = _not_lifted(self._carried, spoken)
        yield from self._recoveries(change, spoken)

        if not drops_content(change) or not any(message.text for _, message in change.removed):
            return
        context = _Context(change.step.request, (message for _, message in change.inserted))
        held = {each: context.holds(each) for each in (*self._carried, *self._from_user(change))}
        if gaps:
            # A long prompt has many like rules, so only text that came in its stead can restate a sentence.
            others = [
                mask(message.text)
                for _, message in change.added
                if message.role == "user" or announces_summary(message.text)
            ]
            instead = Passage("\n\n".join([*self._prompt.new_sentences, *others]))
            held |= {each: instead.states(each.text) for each in self._from_prompt(gaps)}
        self._carried = [each for each in held if held[each] and each.severity > Severity.INFO]
        if lost := [context.weighed(each) for each in held if not held[each]]:
            finding = _finding(lost, change)
            self._lost = dict([*self._lost.items(), (finding.episode, lost)][-_MAX_OPEN:])
            yield finding

    def _recoveries(self, change: Change, spoken: list[Message]) -> Iterator[Cleared]:
        news = [message for _, message in change.added if message.role in ("system", "user")]
        if self._lost and news:
            context = _Context(news)
            for episode, lost in list(self._lost.items()):
                self._lost[episode] = [each for each in _not_lifted(lost, spoken) if not context.holds(each)]
                if not self._lost[episode]:
                    del self._lost[episode]
                    yield Cleared(episode)

    def _from_prompt(self, gaps: list[Gap]) -> Iterator[Instruction]:
        for gap in gaps:
            for sentence in gap.sentences:
                is_rule = any(atom.kind == "constraint" for atom in extract_atoms(sentence))
                if gap.how == "cut":
                    is_grave = is_rule or self._prompt.is_empty
                    yield Instruction("system prompt", sentence, Severity.CRITICAL if is_grave else Severity.WARNING)
                elif is_rule:
                    is_grave = gap.how == "overwritten" or any(_alters(new, sentence) for new in gap.instead)
                    severity = Severity.WARNING if is_grave else Severity.INFO
                    yield Instruction("system prompt", sentence, severity)

    def _from_user(self, change: Change) -> Iterator[Instruction]:
        for at, message in change.removed:
            if change.previous and is_from_person(message) and not was_for_one_call(Placed(at, message), change):
                text = mask(message.text)
                atoms = extract_atoms(text)
                asks = " ".join(atom.text for atom in atoms if atom.kind == "task")
                # A later message that asks for nothing only answers a question, or says yes.
                is_request = message.key == self._opening or any(atom.kind in ("task", "question") for atom in atoms)
                if message.key == self._latest and still_working(change) and is_request:
                    yield Instruction("task", text, Severity.CRITICAL, asks or text)
                elif message.key == self._opening and asks:
                    yield Instruction("task", text, Severity.WARNING, asks)
                rules = [Instruction("rule", a.text, Severity.CRITICAL) for a in atoms if a.kind == "constraint"]
                if rules:
                    later = [*change.previous.request[at + 1 :], *(each for _, each in change.appended)]
                    since = [each for each in later if is_from_person(each)]
                    yield from _not_lifted([each for each in rules if not (since and _is_one_off(each.text))], since)


def _alters(new: str, rule: str) -> bool:
    """Whether a sentence is the rule itself in another sense, and not just other text in its place."""
    return Passage(new).covers(rule) >= REWORDED or lifts(new, rule)


def _is_one_off(rule: str) -> bool:
    """Whether it shapes one answer, and so is spent once the user has moved on."""
    return bool(_ASKS_FOR_ANSWER.match(rule)) and not _STANDING.search(rule)


def _not_lifted(instructions: list[Instruction], said: list[Message]) -> list[Instruction]:
    return [
        each for each in instructions if each.source != "rule" or not any(lifts(one.text, each.text) for one in said)
    ]


def _finding(lost: list[Instruction], change: Change) -> Finding:
    step, counts = change.step, Counter(each.source for each in lost)
    names = {
        "task": "the task",
        "rule": f"{counted(counts['rule'], 'rule')} that the user gave",
        "system prompt": f"{counted(counts['system prompt'], 'sentence')} of the system prompt",
    }
    gravest = sorted(lost, key=lambda each: -each.severity.rank)
    evidence = [f'{each.source}: "{quote(each.text, 300)}"' for each in lost if each in gravest[:_QUOTED]]
    evidence += [f"and {len(lost) - _QUOTED} more"] * (len(lost) > _QUOTED)
    evidence += [f'in its place: "{quote(each.text)}"' for _, each in change.inserted[:1] if each.role != "system"]
    return Finding(
        kind="lost_instruction",
        severity=gravest[0].severity,
        step=step.number,
        message_index=site(change),
        summary=f"The context was rewritten and lost {' and '.join(names[source] for source in counts)}.",
        evidence="\n".join(evidence),
        advice="Put the lost text back, and keep it where trimming and summarising cannot reach it.",
        episode=f"step {step.number}",
    )
