"""`loop`: no progress, judged on calls and results together."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxhealth.detectors.moves import Move, move_of
from ctxhealth.detectors.polling import rounds_allowed
from ctxhealth.detectors.turns import Turns
from ctxhealth.model.detector import Change, Detector, Exchange
from ctxhealth.model.finding import Finding, Severity
from ctxhealth.model.settings import Settings
from ctxhealth.model.step import Step
from ctxhealth.text.quoting import quote

LONGEST_CYCLE = 5
# How far back a repeat is looked for.
REMEMBERED_MOVES = 64
# Between new things, a glance at something smaller than this costs too little to mention.
REREAD_TOKENS = 50
# A reply has degenerated if one sentence comes this often, and makes up most of it.
STUTTER_REPEATS = 8
_SENTENCE = re.compile(r"[^.!?\n]{20,}")
_ADVICE = "Tell the agent that it already has this result and must try something else, or end the run."


class Loop(NamedTuple):
    """`moves` are all since it began, and `repeats` those that brought nothing new. A round has `length` of these."""

    moves: Sequence[Move]
    repeats: Sequence[Move]
    length: int


class LoopDetector(Detector):
    """`latest` is the loop behind the last finding."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.latest: Loop | None = None
        self._turns = Turns()
        self._forget()

    @property
    def is_repeating(self) -> bool:
        return self._stale > 0

    def _forget(self) -> None:
        self._moves: deque[Move] = deque(maxlen=REMEMBERED_MOVES)
        # Those since the agent last changed something, after which a second look may rightly show the same.
        self._since_change: deque[Move] = deque(maxlen=REMEMBERED_MOVES)
        self._out_of_view: set[Move] = set()
        # For each length of cycle, how many moves in a row repeated the one that far back, and the step it began at.
        self._matched: Counter[int] = Counter()
        self._began: dict[int, int] = {}
        self._stale = 0
        self._episode: str | None = None

    def on_request(self, change: Change) -> tuple[()]:
        # A new request may well have the same answer. In a text exchange, the user's words are part of the move.
        is_new_turn = self._turns.is_new(change)
        if change.rewound or (is_new_turn and self._moves and self._moves[-1].outcomes):
            self._forget()
        elif is_new_turn:
            self._since_change.clear()
        if not change.step.partial and any(message.role != "system" for _, message in change.removed):
            # Fetching again what a rewrite took away is not the agent's fault.
            present = {message.key for message in change.step.request}
            self._out_of_view = {move for move in self._moves if move.outcomes and not present.issuperset(move.keys)}
        return ()

    def on_exchange(self, exchange: Exchange) -> Iterator[Finding]:
        if (move := move_of(exchange)) is None:
            return
        earlier = {each for each in self._moves if each not in self._out_of_view and move.repeats(each)}
        for length in range(1, LONGEST_CYCLE + 1):
            if len(self._moves) >= length and self._moves[-length] in earlier:
                if not self._matched[length]:
                    self._began[length] = self._moves[-length].exchange.step
                self._matched[length] += 1
            else:
                self._matched[length] = 0
        self._stale = self._stale + 1 if earlier else 0
        if not earlier and (self._episode or not (move.only_reads or move.failed)):
            self._since_change.clear()
            self._episode = None
        self._moves.append(move)
        self._since_change.append(move)

        if cycles := [length for length in range(1, LONGEST_CYCLE + 1) if self._matched[length] >= length]:
            yield from self._cycle(max(cycles, key=lambda length: self._matched[length] // length))
        if not cycles or self._stale > max(self._matched.values()):
            yield from self._return([each for each in self._since_change if each in earlier], move)

    def on_reply(self, step: Step) -> Iterator[Finding]:
        text = step.reply.text if step.reply and "```" not in step.reply.text else ""
        for sentence, count in Counter(map(str.strip, _SENTENCE.findall(text))).most_common(1):
            if step.reply and count >= STUTTER_REPEATS and 2 * count * len(sentence) > len(text):
                yield Finding(
                    kind="loop",
                    severity=Severity.WARNING,
                    step=step.number,
                    message_index=len(step.request),
                    summary=f"The reply says one sentence {count} times.",
                    evidence=quote(sentence),
                    advice="Leave this reply out of the history and ask again; the model will copy it otherwise.",
                    episode=f"stutter:{step.reply.key}",
                    anchors=(step.reply.key,),
                )

    def _cycle(self, length: int) -> Iterator[Finding]:
        rounds = self._matched[length] // length + 1
        moves = list(self._moves)[-length * rounds :]
        cycle = moves[-length:]
        allowed = rounds_allowed(cycle, self.settings)
        if allowed is None or rounds < allowed:
            return
        tools = ", ".join(dict.fromkeys(tool for move in cycle for tool in move.tools))
        if not tools:
            what = f"the agent said the same {rounds} times"
        else:
            same = "the same" if moves[-length - 1].question == cycle[-1].question else "nearly the same"
            what = f"a cycle of {length} steps ({tools})" if length > 1 else tools
            what += f" ran {rounds} times with {same} input and the same result"
        spent = sum(move.tokens for move in cycle) * (rounds - 1)
        self.latest = Loop(moves, moves[length:], length)
        yield self._finding(self._began[length], what, spent, rounds >= 2 * allowed, cycle, self.latest.repeats)

    def _return(self, earlier: Sequence[Move], move: Move) -> Iterator[Finding]:
        """The agent is back at a call, by no regular path."""
        count = len(earlier) + 1
        if not move.outcomes or count < self.settings.loop_repeats:
            return
        moves = list(self._moves)
        way_back = moves[moves.index(earlier[-1]) + 1 :]
        allowed = rounds_allowed(way_back, self.settings)
        if allowed is None or count < allowed or (self._stale < len(way_back) and move.tokens < REREAD_TOKENS):
            return
        what = f"{', '.join(dict.fromkeys(move.tools))} ran {count} times for a result that was still in view"
        is_grave = count >= 2 * allowed and self._stale >= count
        self.latest = Loop(moves[moves.index(earlier[0]) :], [*earlier[1:], move], 1)
        spent = move.tokens * len(earlier)
        yield self._finding(earlier[0].exchange.step, what, spent, is_grave, [move], self.latest.repeats)

    def _finding(
        self, began: int, what: str, spent: int, is_grave: bool, shown: Sequence[Move], repeats: Sequence[Move]
    ) -> Finding:
        last = self._moves[-1].exchange
        self._episode = self._episode or f"{began}:{last.step}:{last.reply.message.key}"
        return Finding(
            kind="loop",
            severity=Severity.CRITICAL if is_grave else Severity.WARNING,
            step=last.step,
            since_step=began,
            message_index=last.reply.at,
            summary=f"No progress since step {began}: {what}. The repeats added about {spent:,} tokens.",
            evidence="\n".join(line for move in shown for line in move.quoted()),
            advice=_ADVICE,
            episode=self._episode,
            anchors=tuple(move.exchange.reply.message.key for move in repeats),
        )
