"""Keeping a replay under its cost cap, by bounding each call before it is made."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ctxhealth.formats.plain import fields_of
from ctxhealth.formats.requests import LIMIT_KEYS, output_limit
from ctxhealth.model.errors import InputError
from ctxhealth.model.settings import ModelSpec
from ctxhealth.model.step import Step, Usage
from ctxhealth.sessions.asking import DEFAULT_OUTPUT_TOKENS
from ctxhealth.text.prices import model_facts
from ctxhealth.text.tokens import ESTIMATE, REPLY_FRAMING, estimated

# Other makers' tokenizers give more tokens than the estimate, and providers add a prompt of their own for tools.
INPUT_MARGIN = 1.5
TOOL_PROMPT_TOKENS = 600
# With less room than this, a reply would hardly be whole.
LEAST_OUTPUT_TOKENS = 256


class Budget:
    def __init__(self, cap: float, recorded: Sequence[Step], prices: Mapping[str, ModelSpec]) -> None:
        self.cap, self._left, self._prices = cap, cap, prices
        self._usual_limit = max(DEFAULT_OUTPUT_TOKENS, *(step.usage.output_tokens or 0 for step in recorded))
        self._margin = INPUT_MARGIN

    def require_price(self, model: str | None) -> None:
        if model_facts(model, overrides=self._prices).cost(Usage(input_tokens=1, output_tokens=1)) is None:
            remedy = "give its price under [tool.ctxhealth.models]" if model else "name it with Edit.model"
            raise InputError(f"cannot be kept, as {model or 'the model'} has no known price; {remedy}", "max_cost_usd")

    def bounded(self, step: Step) -> Step | None:
        """The call with a limit on its reply that the rest of the budget pays for, or None if there is too little."""
        wanted = output_limit(step.params) or self._usual_limit
        sent = self._most_input(step)
        base, whole = self._worst(step, sent, 0), self._worst(step, sent, wanted)
        if base > self._left:
            return None
        limit = wanted if whole <= self._left else math.floor(wanted * (self._left - base) / (whole - base))
        thinking = fields_of(step.params.get("thinking")).get("budget_tokens") or 0
        if limit < min(wanted, thinking + LEAST_OUTPUT_TOKENS):
            return None
        keys = [key for key in LIMIT_KEYS if key in step.params] or ["max_completion_tokens"]
        return replace(step, params={**step.params, **dict.fromkeys(keys, limit)})

    def spend(self, asked: Step, answered: Step) -> None:
        """A client that reports no usage is charged by an estimate that errs high."""
        usage, cost = answered.usage, answered.cost_usd
        if cost is None and answered.reply:
            written = usage.output_tokens or math.ceil(estimated(answered.reply) * INPUT_MARGIN)
            cost = self._worst(asked, usage.input_tokens or self._most_input(asked), written)
        self._left -= cost or 0
        if usage.input_tokens:
            self._margin = max(self._margin, usage.input_tokens / _size(asked))

    def _most_input(self, step: Step) -> int:
        return math.ceil(_size(step) * self._margin)

    def _worst(self, step: Step, sent: int, written: int) -> float:
        """Writing to the cache may cost more than plain input."""
        facts = model_facts(step.model, overrides=self._prices)
        usages = (Usage(input_tokens=sent, cache_write_tokens=cached, output_tokens=written) for cached in (0, sent))
        return max(facts.cost(usage) or 0 for usage in usages)


def cut_short(wanted: Step, bounded: Step, answered: Step) -> bool:
    """Whether the reply ran into a limit that only the budget set."""
    limit = output_limit(bounded.params)
    return limit is not None and limit != output_limit(wanted.params) and (answered.usage.output_tokens or 0) >= limit


def _size(step: Step) -> int:
    tools = ESTIMATE.tools(step.tools) + TOOL_PROMPT_TOKENS if step.tools else 0
    return REPLY_FRAMING + sum(map(estimated, step.request)) + tools
