"""`contradiction`: two statements about one thing that cannot both hold, with nothing between them to explain it."""

from __future__ import annotations

import re
from collections import Counter, OrderedDict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from ctxhealth.model.detector import Change, Detector, Exchange, Placed
from ctxhealth.model.digest import digest
from ctxhealth.model.finding import Finding, Severity
from ctxhealth.model.settings import Settings
from ctxhealth.model.step import Step
from ctxhealth.text.atoms import terms
from ctxhealth.text.claims import (
    Claim,
    Conflict,
    Interlude,
    clashing_rules,
    conflict,
    explains,
    misreports,
    read_claims,
    reported_claims,
)
from ctxhealth.text.claims.explanations import Source
from ctxhealth.text.claims.reports import LONGEST_REPORT
from ctxhealth.text.masking import mask
from ctxhealth.text.quoting import quote
from ctxhealth.text.speakers import is_from_person
from ctxhealth.text.summaries import announces_summary

# A step is some three of these, so a claim is held against the next hundred steps or so. The bound keeps cost flat.
REMEMBERED_INTERLUDES = 300
# The latest claims under one word. An older one is still found under its rarer words.
CLAIMS_PER_KEY = 8
# A claim is held against those that share most of its words; the rest are about something else.
COMPARED_CLAIMS = 6
# Room for the vocabulary of the steps that are remembered.
REMEMBERED_KEYS = 2_000
LONGEST_QUESTION = 1_000

_ASKS = re.compile(r"\?|\d|^\W*(?:what|which|how|when|where|who)\b", re.IGNORECASE)
_WORD = re.compile(r"\w+")
_HOW: dict[Conflict, str] = {
    "negation": "one denies what the other asserts",
    "state": "they give one thing opposite states",
    "value": "they give one thing different values",
}


@dataclass(slots=True)
class _Turn:
    """A message that made claims. `clock` is how many interludes had passed by its end of speaking."""

    step: int
    at: int
    key: str
    speaker: str | None
    clock: int
    question: str
    is_present: bool = True
    withdrawn: set[Claim] = field(default_factory=set)


class _Said(NamedTuple):
    claim: Claim
    turn: _Turn


class ContradictionDetector(Detector):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._claims: OrderedDict[str, deque[_Said]] = OrderedDict()
        self._turns: deque[_Turn] = deque(maxlen=REMEMBERED_INTERLUDES)
        self._interludes: deque[Interlude] = deque(maxlen=REMEMBERED_INTERLUDES)
        self._clock = 0
        self._question = ""
        self._exchange: Exchange | None = None

    def on_exchange(self, exchange: Exchange) -> tuple[()]:
        self._exchange = None if exchange.inherited else exchange
        return ()

    def on_request(self, change: Change) -> Iterator[Finding]:
        added = sorted(change.added, key=lambda placed: placed.at)
        moved = {message.key for _, message in added} & {message.key for _, message in change.removed}
        if gone := {message.key for _, message in change.removed} - moved:
            for turn in self._turns:
                turn.is_present &= turn.key not in gone
        for placed in added:
            if placed.message.key not in moved:
                yield from self._read(placed, change.step.number, placed.message.name)

    def on_reply(self, step: Step) -> Iterator[Finding]:
        if step.reply:
            yield from self._read(Placed(len(step.request), step.reply), step.number, step.reply.name or step.agent)

    def _read(self, placed: Placed, step: int, speaker: str | None) -> Iterator[Finding]:
        message = placed.message
        text = message.text
        if message.role == "assistant" and not announces_summary(text):
            yield from self._hear(placed, step, speaker)
            for call in message.tool_calls:
                self._note("call", f"{call.name} {call.arguments}")
        elif message.role == "system" or is_from_person(message):
            yield from _rule_findings(placed, step)
            # A system prompt that is rebuilt for each request is no news each time.
            if message.role == "user" or placed.at:
                self._note("person", text)
                self._question = text[:LONGEST_QUESTION]
                self._exchange = None
        elif text:
            self._note("result", text)
        for result in message.tool_results:
            self._note("result", result.text)

    def _note(self, source: Source, text: str) -> None:
        self._interludes.append(Interlude(source, text))
        self._clock += 1

    def _hear(self, placed: Placed, step: int, speaker: str | None) -> Iterator[Finding]:
        exchange, self._exchange = self._exchange, None
        text = mask(placed.message.text)
        if not text:
            return
        claims = read_claims(text)
        turn = _Turn(step, placed.at, placed.message.key, speaker, self._clock + 1, self._question)
        findings = [self._against_earlier(_Said(claim, turn), text) for claim in claims]
        if exchange and claims and not any(findings):
            findings.append(_against_report(exchange, claims, turn))
        # One slip often shows in several clauses, and a person needs to be sent to the message only once.
        yield from islice(filter(None, findings), 1)
        self._note("assistant", text)
        self._turns.append(turn)
        for claim in claims:
            self._file(_Said(claim, turn))

    def _file(self, said: _Said) -> None:
        for key in sorted(said.claim.keys):
            self._claims.setdefault(key, deque(maxlen=CLAIMS_PER_KEY)).append(said)
            self._claims.move_to_end(key)
        while len(self._claims) > REMEMBERED_KEYS:
            self._claims.popitem(last=False)

    def _against_earlier(self, later: _Said, text: str) -> Finding | None:
        filed = [said for key in sorted(later.claim.keys) for said in self._claims.get(key, ())]
        candidates, shared = {said.claim: said for said in filed}, Counter(said.claim for said in filed)
        closest = sorted(candidates.values(), key=lambda said: (shared[said.claim], said.turn.clock))[-COMPARED_CLAIMS:]
        finding = None
        for earlier in sorted(closest, key=lambda said: -said.turn.clock):
            if not self._stands(earlier) or (earlier.claim.is_personal and earlier.turn.speaker != later.turn.speaker):
                continue
            if how := conflict(earlier.claim, later.claim):
                # Whether by an update or by a slip, the later claim is the one to hold the agent to from here on.
                earlier.turn.withdrawn.add(earlier.claim)
                if finding is None and not self._is_explained(earlier, later.claim, text):
                    finding = _finding(earlier, later, how)
        return finding

    def _stands(self, said: _Said) -> bool:
        is_recent = self._clock - said.turn.clock < REMEMBERED_INTERLUDES
        return is_recent and said.turn.is_present and said.claim not in said.turn.withdrawn

    def _is_explained(self, earlier: _Said, later: Claim, text: str) -> bool:
        if later.statement.revises or _answers_another_question(later, self._question, earlier.turn.question):
            return True
        preamble = Interlude("assistant", text[: later.statement.start])
        between = islice(reversed(self._interludes), self._clock - earlier.turn.clock)
        return any(explains(each, earlier.claim, later) for each in (preamble, *between))


def _answers_another_question(claim: Claim, question: str, earlier_question: str) -> bool:
    """An answer may leave its subject to the question, as "the capital is" does."""
    if claim.names or len(claim.subject) > 1 or not _ASKS.search(question):
        return False
    asked, asked_before = (set(_WORD.findall(text.lower())) for text in (question, earlier_question))
    return bool(terms(" ".join(asked - asked_before - set(_WORD.findall(claim.statement.sentence.lower())))))


def _finding(earlier: _Said, later: _Said, how: Conflict) -> Finding:
    is_shared = earlier.turn.speaker != later.turn.speaker and earlier.turn.speaker and later.turn.speaker
    who = "One agent contradicts what another said" if is_shared else "The assistant contradicts what it said"
    when = "earlier" if earlier.turn.step == later.turn.step else f"at step {earlier.turn.step}"
    return Finding(
        kind="contradiction",
        severity=Severity.WARNING,
        step=later.turn.step,
        message_index=later.turn.at,
        summary=f"{who} {when}: {_HOW[how]}, and nothing between them explains it.",
        evidence="\n".join(f"step {turn.step}: {quote(claim.statement.sentence)}" for claim, turn in (earlier, later)),
        advice="Check which statement is true, then correct or remove the other so that later steps do not rely on it.",
        episode=digest([earlier.claim.statement.clause, later.claim.statement.clause]),
        anchors=(later.turn.key,),
    )


def _against_report(exchange: Exchange, claims: list[Claim], turn: _Turn) -> Finding | None:
    """A reply that denies what the one tool that it asked has just said."""
    if len(exchange.outcomes) != 1 or len(exchange.outcomes[0].result.text) > LONGEST_REPORT:
        return None
    call, result, _ = exchange.outcomes[0]
    report = mask(result.text)
    context = f"{call.name} {call.canonical_arguments()[:LONGEST_REPORT]} {report}".lower()
    for reported in reported_claims(call.name, report):
        for claim in claims:
            if not claim.statement.revises and misreports(reported, claim, context):
                return Finding(
                    kind="contradiction",
                    severity=Severity.WARNING,
                    step=turn.step,
                    message_index=turn.at,
                    summary=f"The assistant contradicts what {call.name} reported at step {exchange.step}.",
                    evidence=f"step {exchange.step}: {call.name} -> {quote(report, LONGEST_REPORT)}\n"
                    f"step {turn.step}: {quote(claim.statement.sentence)}",
                    advice="Check the reply against the tool's result, and correct it before later steps rely on it.",
                    episode=digest([report, claim.statement.clause]),
                    anchors=(turn.key,),
                )
    return None


def _rule_findings(placed: Placed, step: int) -> Iterator[Finding]:
    message = placed.message
    # Few texts hold a clash, so the cost of masking is paid only for those that do.
    if next(clashing_rules(message.text), None) is None:
        return
    where = "the system prompt" if message.role == "system" else "one message from the user"
    for pair in clashing_rules(mask(message.text)):
        yield Finding(
            kind="contradiction",
            severity=Severity.WARNING,
            step=step,
            message_index=placed.at,
            summary=f"Two rules in {where} exclude each other.",
            evidence="\n".join(f"step {step}: {quote(rule)}" for rule in pair),
            advice="Remove one of the two rules, or say when each applies.",
            episode=digest(list(pair)),
            anchors=(message.key,),
        )
