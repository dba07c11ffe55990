"""Keeping a conversation within the model's window."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from ctxhealth.detectors.overflow import usable_window
from ctxhealth.model.errors import BudgetError
from ctxhealth.model.memo import Memo
from ctxhealth.model.step import Step, Tool
from ctxhealth.repair.plan import Changed, Entry, Plan
from ctxhealth.repair.shrinking import RECALL_TOOL, Shrunk, shrink
from ctxhealth.text.tokens import ESTIMATE, REPLY_FRAMING

if TYPE_CHECKING:
    from ctxhealth.repair.policy import Guard

# In a shorter request the provider's own framing hides how its count compares with ours.
CALIBRATION_TOKENS = 500
# A compression that frees less than this share is not worth the cache that it breaks.
LEAST_GAIN = 0.1
# When a provider does not say by how much a request was too long.
ASSUMED_FIT = 0.9

# What compression left out, for the recall tool. A key is a hash of its text, so only who saw the gap knows it.
originals: Memo[str, str] = Memo(64_000_000)


class Fitter:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        # The provider's count as a multiple of our estimate, and in our estimate's terms, what it is known to take.
        self._scale = 1.0
        self._learnt: dict[str | None, float] = {}
        self._smallest = 0
        self._tools: tuple[tuple[Tool, ...] | None, int] = None, 0

    def estimate(self, plan: Plan, step: Step) -> int:
        if self._tools[0] is not step.tools:
            self._tools = step.tools, ESTIMATE.tools(step.tools)
        return REPLY_FRAMING + plan.tokens + self._tools[1]

    def expected(self, estimate: int) -> int:
        """What the provider is likely to count."""
        return round(estimate * self._scale)

    def calibrate(self, estimate: int, counted: int | None) -> None:
        if counted and estimate >= CALIBRATION_TOKENS:
            self._scale = min(max(counted / estimate, 0.5), 2.0)

    def act(self, plan: Plan, step: Step, pinned: Collection[int]) -> None:
        room, size = self._room(step), self.estimate(plan, step)
        self._smallest = min(self._smallest, size)
        if room is None or size < self._guard.compress_at * room:
            return
        # What has to stay may itself be near the window, and then each step would find a little to cut.
        if size < room and size * (1 - 2 * LEAST_GAIN) < self._smallest:
            return
        if changed := self._compress(plan, step, room, pinned):
            plan.record("compress", f"Near the window, {self._outcome(size, plan, step)}.", changed)

    def relieve(self, plan: Plan, step: Step, fit: float | None, pinned: Collection[int]) -> tuple[str, Changed] | None:
        """After a rejection. `fit` is the share of the request that there was room for, if the provider said."""
        size = self.estimate(plan, step)
        self._learnt[step.model] = size * min(fit or ASSUMED_FIT, 0.99)
        changed = self._compress(plan, step, self._room(step) or size, pinned)
        return (self._outcome(size, plan, step), changed) if changed else None

    def _room(self, step: Step) -> float | None:
        window = usable_window(self._guard.context_window or step.context_window, step.params)
        return min(filter(None, [window and window / self._scale, self._learnt.get(step.model)]), default=None)

    def _compress(self, plan: Plan, step: Step, room: float, pinned: Collection[int]) -> Changed | None:
        size, messages, tokenizer = self.estimate(plan, step), plan.messages, self._guard._counter
        fixed = tokenizer.request((), step.tools)
        rate = (fixed + sum(map(tokenizer.message, messages))) / size
        recall = any(tool.name == RECALL_TOOL for tool in step.tools or ())

        def within(share: float, *, keep_last: bool, most: float) -> Shrunk | None:
            """As small as asked, or failing that as small as can be, if that is at most `most` of the room."""
            budget = max(round(share * room * rate) - fixed, 0)
            for _ in range(2):
                try:
                    return shrink(
                        messages, budget=budget, tokenizer=tokenizer, recall=recall, keep_last=keep_last, pinned=pinned
                    )
                except BudgetError as error:
                    # Some of the history is worth more than the last tokens saved.
                    budget = min(round(error.needed * (1 + LEAST_GAIN)), round(most * room * rate) - fixed)
                    if budget < error.needed:
                        break
            return None

        guard = self._guard
        shrunk = within(guard.compress_to, keep_last=True, most=min(size * (1 - LEAST_GAIN) / room, 0.95))
        if shrunk is None and size >= room:
            shrunk = within((guard.compress_at + guard.compress_to) / 2, keep_last=False, most=1)
        changed = None
        if shrunk:
            for ref, text in shrunk.originals.items() if recall else ():
                originals.put(ref, text, len(text))
            pairs = zip(shrunk.messages, shrunk.sources, strict=True)
            changed = plan.rewrite(
                [Entry(new, None, "note") if at is None else plan.entries[at].edited(new) for new, at in pairs]
            )
        self._smallest = self.estimate(plan, step)
        return changed if changed and any(changed) else None

    def _outcome(self, size: int, plan: Plan, step: Step) -> str:
        before, after = self.expected(size), self.expected(self.estimate(plan, step))
        return f"compressed the request from about {before:,} to {after:,} tokens"
