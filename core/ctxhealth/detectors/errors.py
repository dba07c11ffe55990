"""`repeated_error`: a tool fails in the same way again and again, whatever it is given."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from ctxhealth.detectors.moves import outcomes_of
from ctxhealth.detectors.turns import Turns
from ctxhealth.model.detector import Change, Detector, Exchange, Outcome
from ctxhealth.model.finding import Finding, Severity
from ctxhealth.model.settings import Settings
from ctxhealth.text.failures import failure_of
from ctxhealth.text.quoting import quote
from ctxhealth.text.volatile import steady

# The share of their words that two messages need in common, once values are taken out, to be one failure.
SAME_FAILURE = 0.7
# Running a check again after other work is how that work is tested, so an unchanged failure says less.
RECHECK_WEIGHT = 0.5
_WORD = re.compile(r"\w+")
_REFERENCE = re.compile(r"[\[(<][\w-]+[\])>]\W*$|(?:\b(?:ref|reference|id|trace|incident)\b[\"':= ]{1,4}|#)[\w-]+")
_ENOUGH_WORDS = 2
_QUOTED_CALLS = 3


@dataclass(slots=True)
class _Streak:
    words: frozenset[str]
    began: int
    label: str
    count: int = 0
    weight: float = 0
    worked_since: bool = False
    asked_since: bool = False
    recent: deque[tuple[int, Outcome, str]] = field(default_factory=lambda: deque(maxlen=32))


class RepeatedErrorDetector(Detector):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._streaks: dict[str, _Streak] = {}
        self._turns = Turns()

    def on_exchange(self, exchange: Exchange) -> Iterator[Finding]:
        by_tool: dict[str, list[Outcome]] = {}
        for outcome in outcomes_of(exchange):
            by_tool.setdefault(outcome.call.name, []).append(outcome)
        # Parallel calls count once: the model had not yet seen the first fail when it made the second.
        for tool, outcomes in by_tool.items():
            failures = [failure_of(outcome.result) for outcome in outcomes]
            if not all(failures) or tool in self.settings.polling_tools:
                self._streaks.pop(tool, None)
                for other in self._streaks.values():
                    other.worked_since = True
                continue
            outcome, failure = outcomes[0], str(failures[0])
            words = _wording(failure, outcome.call.canonical_arguments())
            streak = self._streaks.get(tool)
            weight = _weight(streak, outcome) if streak and _alike(words, streak.words) else 0
            if streak is None or not weight:
                streak = self._streaks[tool] = _Streak(words, exchange.step, outcome.holder.message.key)
            streak.count += 1
            streak.weight += weight or 1
            streak.worked_since = streak.asked_since = False
            streak.recent.append((exchange.step, outcome, failure))
            if streak.weight >= self.settings.error_repeats:
                yield self._finding(tool, streak, exchange)

    def on_request(self, change: Change) -> tuple[()]:
        if change.rewound:
            self._streaks.clear()
        if self._turns.is_new(change):
            for streak in self._streaks.values():
                streak.asked_since = True
        return ()

    def _finding(self, tool: str, streak: _Streak, exchange: Exchange) -> Finding:
        # The very same call again and again is a loop too, and is critical as that.
        varies = len({outcome.call.canonical_arguments() for _, outcome, _ in streak.recent}) > 1
        return Finding(
            kind="repeated_error",
            severity=Severity.CRITICAL
            if varies and streak.weight >= 2 * self.settings.error_repeats
            else Severity.WARNING,
            step=exchange.step,
            since_step=streak.began,
            message_index=exchange.reply.at,
            summary=f"{tool} has failed in the same way {streak.count} times in a row since step {streak.began}.",
            evidence="\n".join(
                f"step {step}: {tool}({quote(outcome.call.canonical_arguments(), 120)}) -> {quote(failure)}"
                for step, outcome, failure in list(streak.recent)[-_QUOTED_CALLS:]
            ),
            advice=f"Fix what makes {tool} fail, or have its error say what to do instead; retrying is not helping.",
            episode=f"{tool}:{streak.began}:{streak.label}",
            anchors=tuple(outcome.holder.message.key for _, outcome, _ in streak.recent),
        )


def _weight(streak: _Streak, outcome: Outcome) -> float:
    """How much one more failure with the same wording shows that the agent is stuck; 0 if it shows progress."""
    _, last, _ = streak.recent[-1]
    if outcome.call.canonical_arguments() != last.call.canonical_arguments():
        return 0 if streak.asked_since else 1
    if streak.worked_since:
        return RECHECK_WEIGHT if steady(outcome.result.text) == steady(last.result.text) else 0
    return 1


def _wording(failure: str, arguments: str) -> frozenset[str]:
    """An error's own words: not its numbers, nor the arguments that it echoes."""
    words = {
        word for word in _WORD.findall(_REFERENCE.sub(" ", steady(failure).lower())) if not any(map(str.isdigit, word))
    }
    return frozenset(words - set(_WORD.findall(arguments.lower())) or words)


def _alike(a: frozenset[str], b: frozenset[str]) -> bool:
    # One word of fixed width may be a reference that has no digits to give it away.
    is_swap = len(a ^ b) == 2 and len(a) == len(b) and len(set(map(len, a ^ b))) == 1 and len(a & b) >= _ENOUGH_WORDS
    return is_swap or len(a & b) >= SAME_FAILURE * len(a | b)
