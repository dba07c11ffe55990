"""Making a text or a history smaller, with no model. Each function aims at `limit` tokens; its caller checks."""

from __future__ import annotations

from collections.abc import Sequence

from ctxhealth.model.errors import BudgetError
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text, ToolCall, ToolResult
from ctxhealth.packs.rendering import size_of
from ctxhealth.repair.shrinking import shrink
from ctxhealth.text.tokens import Tokenizer

CUT_MARK = "\n[truncated]"
# A cut moves back to the end of a line, or else of a word, if that gives up at most this share of what fits.
_TIDY_SHARE = 0.2


def truncated(text: str, limit: int, tokenizer: Tokenizer) -> str | None:
    """The start of the text, marked as cut."""

    def fits(length: int) -> bool:
        return tokenizer.count(text[:length] + CUT_MARK) <= limit

    # Doubling first keeps the work in proportion to what is kept, however long the text is.
    low, high = 0, max(limit, 1)
    while high < len(text) and fits(high):
        low, high = high, 2 * high
    high = min(high, len(text))
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    earliest = int(low * (1 - _TIDY_SHARE))
    end = next((at for at in (text.rfind(gap, earliest, low + 1) for gap in "\n ") if at > 0), low)
    return kept + CUT_MARK if (kept := text[:end].rstrip()) else None


def excerpted(text: str, limit: int, tokenizer: Tokenizer, task: str) -> str | None:
    """The passages that matter most to the task, chosen as they are for a tool's result. JSON stays valid."""
    setting = [
        Message("user", (Text(task),)),
        Message("assistant", (ToolCall("item", "read", "{}"),)),
        Message("tool", (ToolResult("item", (Text(text),)),)),
    ]
    budget = limit + sum(map(tokenizer.message, setting)) - tokenizer.count(text)
    try:
        last = shrink(setting, budget=budget, tokenizer=tokenizer, keep_last=False).messages[-1]
    except BudgetError:
        return None
    return "\n".join(result.text for result in last.tool_results) or None


def shrunk_history(messages: Sequence[Message], limit: int, tokenizer: Tokenizer) -> tuple[Message, ...]:
    """As small as it can be made, if that is more than the limit."""
    try:
        return tuple(shrink(messages, budget=max(limit, 0), tokenizer=tokenizer, keep_last=False).messages)
    except BudgetError as error:
        if error.needed <= limit or error.needed >= size_of(messages, tokenizer):
            return tuple(messages)
        return shrunk_history(messages, error.needed, tokenizer)


def latest_turns(messages: Sequence[Message], limit: int, tokenizer: Tokenizer) -> tuple[Message, ...]:
    """From a user's message to the end, so that no tool call loses its result. The last turn stays in any case."""
    start, size = None, 0
    for at in reversed(range(len(messages))):
        size += size_of([messages[at]], tokenizer)
        if start is not None and size > limit:
            break
        if messages[at].role == "user" and not messages[at].tool_results:
            start = at
    return tuple(messages[start:])
