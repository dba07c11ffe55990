"""`cache_break`: a request changed what the provider had cached, so the rest of it is paid for again."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from ctxhealth.model.detector import Change, Detector
from ctxhealth.model.finding import Finding, Severity
from ctxhealth.model.message import Message
from ctxhealth.model.settings import ModelSpec, Settings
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


class Break(NamedTuple):
    """Where a request first differs from an earlier one. `at` is None for the tools."""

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

    def _finding(self, step: Step, found: Break) -> Finding:
        is_habit = self._breaks >= HABIT_BREAKS and self._invalidated >= max(
            self.settings.cache_break_tokens, 2 * self._freed
        )
        tokens = self._invalidated
        saving = cache_saving(step.model, tokens, self.settings.models)
        cost = "" if saving is None else f", which costs about {dollars(saving)} more"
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


def _first_difference(change: Change, previous: Step) -> Break | None:
    step = change.step
    if found := break_in_tools(previous.tools, step.tools):
        return found
    at = change.kept
    if not change.rewritten or at >= min(len(previous.request), len(step.request)):
        return None
    return break_at(at, previous.request, step.request, step.tools)


def break_in_tools(before: Sequence[Tool] | None, after: Sequence[Tool] | None) -> Break | None:
    """None if the tools are the same, or unknown on either side."""
    if before is None or after is None or before == after or (had := _listing(before)) == (has := _listing(after)):
        return None
    old, new = next((a, b) for a, b in zip_longest(had, has) if a != b)
    where = "the order of its tools" if sorted(had) == sorted(has) else "its tools"
    return Break(where, None, old or "nothing", new or "nothing", 0)


def break_at(at: int, before: Sequence[Message], after: Sequence[Message], tools: Sequence[Tool] | None) -> Break:
    """The first line that differs in the first message that does."""
    old, new = (mask(all_text(request[at])) for request in (before, after))
    pairs = enumerate(zip_longest(old.splitlines(), new.splitlines(), fillvalue=""), 1)
    line, (old, new) = next(((n, pair) for n, pair in pairs if pair[0] != pair[1]), (1, (old, new)))
    where = f"message {at} ({after[at].role})" + f", line {line}" * (line > 1)
    return Break(where, at, old, new, ESTIMATE.tools(tools) + sum(map(estimated, after[:at])))


def cache_saving(model: str | None, tokens: int, overrides: Mapping[str, ModelSpec]) -> float | None:
    """The US dollars by which these tokens are cheaper from the cache, or None for a model without a price."""
    facts = model_facts(model, overrides=overrides)
    fresh = facts.cost(Usage(input_tokens=tokens, output_tokens=0))
    cached = facts.cost(Usage(input_tokens=tokens, cached_tokens=tokens, output_tokens=0))
    return None if fresh is None or cached is None else fresh - cached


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
