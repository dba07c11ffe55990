"""`loop`: the same calls with the same results, in a row or in a cycle."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass

from ctxhealth.detectors.turns import Turns
from ctxhealth.model.detector import Change, Detector, Exchange, Outcome
from ctxhealth.model.digest import digest
from ctxhealth.model.finding import Finding, Severity
from ctxhealth.model.parts import Text
from ctxhealth.model.settings import Settings
from ctxhealth.text.estimate import estimate_tokens
from ctxhealth.text.failures import failure_of
from ctxhealth.text.quoting import quote
from ctxhealth.text.volatile import steady

LONGEST_CYCLE = 5
# A round that takes this long is a wait, whatever it returns; a shorter pause will do if the result says "not yet".
WAIT_SECONDS = 30.0
PAUSE_SECONDS = 2.0
# Asking again about unfinished work is sensible for this many times longer than any other repeat.
POLLING_ALLOWANCE = 4
# A status is short; a longer result that has these words is a document.
_STATUS_LENGTH = 600
_NOT_YET = re.compile(
    r"\b(?:running|pending|queued|in[ _-]progress|processing|waiting|starting|provisioning"
    r"|not (?:yet|ready|finished))\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class _Move:
    """An exchange, reduced to what decides whether two are the same."""

    signature: str
    exchange: Exchange
    tokens: int
    keys: tuple[str, ...]


class LoopDetector(Detector):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._moves: deque[_Move] = deque(maxlen=2 * settings.loop_repeats * POLLING_ALLOWANCE * LONGEST_CYCLE)
        # For each length of cycle, how many moves in a row equalled the one that far back, and the step it began at.
        self._matched: Counter[int] = Counter()
        self._began: dict[int, int] = {}
        self._out_of_view: set[int] = set()
        self._turns = Turns()

    def on_exchange(self, exchange: Exchange) -> Iterator[Finding]:
        move = _move(exchange)
        if move is None:
            return
        moves = self._moves
        for length in range(1, LONGEST_CYCLE + 1):
            earlier = moves[-length] if len(moves) >= length else None
            # Fetching again what a rewrite took away is not the agent's fault.
            if earlier and earlier.signature == move.signature and id(earlier) not in self._out_of_view:
                if not self._matched[length]:
                    self._began[length] = earlier.exchange.step
                self._matched[length] += 1
            else:
                self._matched[length] = 0
        moves.append(move)
        for length in range(1, LONGEST_CYCLE + 1):
            if (rounds := self._matched[length] // length + 1) >= self.settings.loop_repeats:
                yield from self._judge(length, rounds)
                break

    def on_request(self, change: Change) -> tuple[()]:
        # A new request may well have the same answer. In a text exchange, the user's words are part of the move.
        asked_anew = self._turns.is_new(change) and self._moves and self._moves[-1].exchange.outcomes
        if change.rewound or asked_anew:
            self._moves.clear()
        elif change.removed and not change.step.partial:
            present = {message.key for message in change.step.request[-_VIEW:]}
            recent = list(self._moves)[-LONGEST_CYCLE:]
            self._out_of_view = {id(move) for move in recent if not present.issuperset(move.keys[1:])}
            return ()
        if self._out_of_view:
            self._out_of_view &= {id(move) for move in list(self._moves)[-LONGEST_CYCLE:]}
        return ()

    def _judge(self, length: int, rounds: int) -> Iterator[Finding]:
        moves = list(self._moves)[-length * rounds :]
        cycle = moves[-length:]
        threshold = self._threshold(cycle)
        if threshold is None or rounds < threshold:
            return
        last, began = cycle[-1].exchange, self._began[length]
        tools = list(dict.fromkeys(outcome.call.name for move in cycle for outcome in move.exchange.outcomes))
        what = f"a cycle of {length} steps ({', '.join(tools) or 'text'})" if length > 1 else ", ".join(tools)
        what = (
            f"{what} ran {rounds} times with the same input and result"
            if what
            else f"the same exchange came {rounds} times"
        )
        spent = sum(move.tokens for move in cycle) * (rounds - 1)
        yield Finding(
            kind="loop",
            severity=Severity.CRITICAL if rounds >= 2 * threshold else Severity.WARNING,
            step=last.step,
            message_index=last.reply.at,
            summary=f"No progress since step {began}: {what}. The repeats added about {spent:,} tokens.",
            evidence="\n".join(line for move in cycle for line in _quoted(move.exchange)),
            advice="Tell the agent that it already has this result and must try something else, or end the run.",
            episode=f"{length}:{began}:{min(move.signature for move in cycle)}",
            anchors=tuple(move.keys[0] for move in moves[length:]),
        )

    def _threshold(self, cycle: list[_Move]) -> int | None:
        """How many rounds make a loop, or None if the agent is waiting for something."""
        outcomes = [outcome for move in cycle for outcome in move.exchange.outcomes]
        if any(outcome.call.name in self.settings.polling_tools for outcome in outcomes):
            return None
        if any(failure_of(outcome.result) for outcome in outcomes):
            return self.settings.loop_repeats
        waited = sum(move.exchange.waited or 0 for move in cycle)
        results = [outcome.result.text for outcome in outcomes]
        not_yet = any(len(text) <= _STATUS_LENGTH and _NOT_YET.search(text) for text in results)
        if waited >= (PAUSE_SECONDS if not_yet else WAIT_SECONDS):
            return None
        return self.settings.loop_repeats * (POLLING_ALLOWANCE if not_yet else 1)


# The last few exchanges lie within this many messages, even with many parallel calls.
_VIEW = 200


def _move(exchange: Exchange) -> _Move | None:
    reply = exchange.reply.message
    if exchange.outcomes:
        texts = [(f"{call.name} {call.canonical_arguments()}", result.text) for call, result, _ in exchange.outcomes]
        said = sorted(map(_essence, exchange.outcomes))
        holders = [outcome.holder for outcome in exchange.outcomes]
    elif reply.tool_calls or not reply.text.strip():
        return None
    else:
        holders = list(exchange.responses)
        texts = [(reply.text, "\n".join(message.text for _, message in holders))]
        said = [digest([" ".join(reply.text.split()), steady(texts[0][1]), [_media(m.parts) for _, m in holders]])]
    tokens = sum(estimate_tokens(asked) + estimate_tokens(answer) for asked, answer in texts)
    return _Move(digest(said), exchange, tokens, (reply.key, *(message.key for _, message in holders)))


def _essence(outcome: Outcome) -> str:
    call, result, _ = outcome
    return digest([call.name, call.canonical_arguments(), steady(result.text), _media(result.content)])


def _media(parts: tuple[object, ...]) -> list[str]:
    """Two screenshots with the same caption are different results."""
    return [repr(part) for part in parts if not isinstance(part, Text)]


def _quoted(exchange: Exchange) -> list[str]:
    if not exchange.outcomes:
        return [f"step {exchange.step}: {quote(exchange.reply.message.text)}"]
    return [
        f"step {exchange.step}: {call.name}({quote(call.canonical_arguments(), 120)}) -> {quote(result.text, 120)}"
        for call, result, _ in exchange.outcomes[:3]
    ]
