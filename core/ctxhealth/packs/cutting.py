"""Making a text or a history smaller, with no model. Each function aims at `limit` tokens; its caller checks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from ctxhealth.model.errors import BudgetError
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text, ToolCall, ToolResult
from ctxhealth.packs.rendering import size_of
from ctxhealth.repair.shrinking import shrink
from ctxhealth.repair.shrinking.json_text import parse
from ctxhealth.repair.shrinking.markers import GAP
from ctxhealth.text.atoms import extract_atoms, sentences
from ctxhealth.text.relevance import Ranker
from ctxhealth.text.tokens import Tokenizer

CUT_MARK = "\n[truncated]"
# A cut moves back to the end of a line, or else of a word, if that gives up at most this share of what fits.
_TIDY_SHARE = 0.2
# An excerpt has room for at least this many passages, or one long paragraph would be all or nothing.
_PASSAGES = 4
_PARAGRAPH_END = re.compile(r"(?<=\n\n)(?!\n)|(?<=\n\r\n)(?!\r)")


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


def excerpted(text: str, limit: int, tokenizer: Tokenizer, task: str, *, rules_first: bool) -> str | None:
    """The passages that matter most to the task, in their order, with each gap marked. JSON stays valid."""
    if parse(text) is not None:
        return _outlined(text, limit, tokenizer, task)
    passages = list(_passages(text, limit // _PASSAGES, tokenizer))
    scores = Ranker(passages).scores(task)
    is_rule = [rules_first and any(atom.kind == "constraint" for atom in extract_atoms(each)) for each in passages]
    gap = f"{GAP}\n"
    gap_size, kept = tokenizer.count(gap), set[int]()
    left = limit - gap_size
    for at in sorted(range(len(passages)), key=lambda at: (not is_rule[at], -scores[at])):
        # A passage splits a gap in two, shortens one or closes one.
        closed = (at == 0 or at - 1 in kept) + (at == len(passages) - 1 or at + 1 in kept)
        if (size := tokenizer.count(passages[at]) + (1 - closed) * gap_size) <= left:
            kept.add(at)
            left -= size
    runs = groupby(range(len(passages)), kept.__contains__)
    pieces = ("".join(passages[at] for at in run) if is_kept else gap for is_kept, run in runs)
    return "".join(pieces).rstrip() if kept else None


def _passages(text: str, most: int, tokenizer: Tokenizer) -> Iterator[str]:
    """Paragraphs, and the sentences or lines of those that are too long. Together they are the text."""
    for paragraph in filter(None, _PARAGRAPH_END.split(text)):
        if tokenizer.count(paragraph) <= most:
            yield paragraph
            continue
        # A line keeps its indentation and its bullet.
        starts = {
            paragraph.rfind("\n", end, start) + 1 or start for (_, end), (start, _) in pairwise(sentences(paragraph))
        }
        yield from (paragraph[start:end] for start, end in pairwise([0, *sorted(starts), len(paragraph)]))


def _outlined(text: str, limit: int, tokenizer: Tokenizer, task: str) -> str | None:
    """Data is cut as a tool's result is."""
    setting = [
        Message("user", (Text(task),)),
        Message("assistant", (Text(task), ToolCall("item", "read", "{}"))),
        Message("tool", (ToolResult("item", (Text(text),)),)),
    ]
    budget = limit + sum(map(tokenizer.message, setting)) - tokenizer.count(text)
    try:
        last = shrink(setting, budget=budget, tokenizer=tokenizer, keep_last=False, question=task).messages[-1]
    except BudgetError:
        return None
    return "\n".join(result.text for result in last.tool_results) or None


def shrunk_history(messages: Sequence[Message], limit: int, tokenizer: Tokenizer, task: str) -> tuple[Message, ...]:
    """As small as it can be made, if that is more than the limit."""
    try:
        shrunk = shrink(messages, budget=max(limit, 0), tokenizer=tokenizer, keep_last=False, question=task)
    except BudgetError as error:
        if error.needed <= limit or error.needed >= size_of(messages, tokenizer):
            return tuple(messages)
        return shrunk_history(messages, error.needed, tokenizer, task)
    return tuple(shrunk.messages)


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
