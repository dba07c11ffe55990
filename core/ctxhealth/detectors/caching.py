"""`cache_break`: a request changed what the provider had cached, so the rest of it is paid for again."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from ctxhealth.model.detector import Change, Detector
from ctxhealth.model.finding import Finding, Severity
from ctxhealth.model.settings import Settings
from ctxhealth.model.step import Step, Tool, Usage
from ctxhealth.text.masking import mask
from ctxhealth.text.prices import dollars, model_facts
from ctxhealth.text.quoting import counted, quote
from ctxhealth.text.tokens import ESTIMATE, estimated
from ctxhealth.text.values import all_text

# Providers cache no prefix shorter than this.
SMALLEST_CACHED = 1_024
# One break is the price of compacting. It is a habit once it comes this often, each within a few steps of the last.
HABIT_BREAKS = 3
HABIT_GAP = 3


class _Break(NamedTuple):
    where: str
    at: int | None
    before: str
    after: str
    tokens_before: int


class CacheBreakDetector(Detector):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._calm = HABIT_GAP
        self._began = self._breaks = self._invalidated = self._freed = 0

    def on_request(self, change: Change) -> Iterator[Finding]:
        self._calm += 1
        step, previous = change.step, change.previous
        if previous is None or step.partial or not (found := _first_difference(change, previous)):
            return
        # What is new had to be paid for anyway.
        new = sum(estimated(message) for _, message in change.added)
        invalidated = (step.estimated_input_tokens or 0) - found.tokens_before - new
        if found.at is not None and change.inserted and change.inserted[0].at == found.at:
            invalidated += _unchanged_tail(change)
        if invalidated < SMALLEST_CACHED:
            return
        if self._calm > HABIT_GAP:
            self._began, self._breaks, self._invalidated, self._freed = step.number, 0, 0, 0
        self._calm = 0
        self._breaks += 1
        self._invalidated += invalidated
        self._freed += max(
            sum(estimated(m) for _, m in change.removed) - sum(estimated(m) for _, m in change.inserted), 0
        )
        yield self._finding(step, found)

    def _finding(self, step: Step, found: _Break) -> Finding:
        is_habit = self._breaks >= HABIT_BREAKS and self._invalidated >= max(
            self.settings.cache_break_tokens, 2 * self._freed
        )
        facts, tokens = model_facts(step.model, overrides=self.settings.models), self._invalidated
        fresh = facts.cost(Usage(input_tokens=tokens, output_tokens=0))
        cached = facts.cost(Usage(input_tokens=tokens, cached_tokens=tokens, output_tokens=0))
        cost = "" if fresh is None or cached is None else f", which costs about {dollars(fresh - cached)} more"
        often = f" It has done so {counted(self._breaks, 'time')} since step {self._began}." * (self._breaks > 1)
        freed = f" The changes freed about {self._freed:,} tokens." * bool(self._freed)
        return Finding(
            kind="cache_break",
            severity=Severity.WARNING if is_habit else Severity.INFO,
            step=step.number,
            message_index=found.at,
            summary=f"The request first differs from the last in {found.where}.{often} "
            f"About {tokens:,} tokens after that could not come from the cache{cost}.{freed}",
            evidence=f"before: {quote(found.before)}\nafter: {quote(found.after)}",
            advice="Keep tools and the system prompt fixed, put what changes last, and compact seldom.",
            episode=f"step {self._began}",
        )


def _first_difference(change: Change, previous: Step) -> _Break | None:
    step = change.step
    if (
        step.tools is not None
        and previous.tools is not None
        and previous.tools != step.tools
        and _listing(previous.tools) != _listing(step.tools)
    ):
        old, new = next((a, b) for a, b in zip_longest(_listing(previous.tools), _listing(step.tools)) if a != b)
        is_order = sorted(_listing(previous.tools)) == sorted(_listing(step.tools))
        return _Break(
            "the order of its tools" if is_order else "its tools", None, old or "nothing", new or "nothing", 0
        )
    at = change.kept
    if not change.rewritten or at >= min(len(previous.request), len(step.request)):
        return None
    old, new = (mask(all_text(request[at])) for request in (previous.request, step.request))
    pairs = enumerate(zip_longest(old.splitlines(), new.splitlines(), fillvalue=""), 1)
    line, (old, new) = next(((n, pair) for n, pair in pairs if pair[0] != pair[1]), (1, (old, new)))
    where = f"message {at} ({step.request[at].role})" + f", line {line}" * (line > 1)
    return _Break(where, at, old, new, ESTIMATE.tools(step.tools) + sum(map(estimated, step.request[:at])))


def _unchanged_tail(change: Change) -> int:
    """The tokens of an edited message that follow the edit, and were cached before it."""
    if not change.removed:
        return 0
    old, new = (all_text(side[0].message).splitlines() for side in (change.removed, change.inserted))
    first = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), len(new))
    had = set(old)
    return ESTIMATE.count("\n".join(line for line in new[first:] if line in had))


def _listing(tools: Sequence[Tool]) -> list[str]:
    return [f"{tool.name} {json.dumps([tool.description, tool.parameters])}" for tool in tools]
