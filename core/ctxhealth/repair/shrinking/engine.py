"""The order of the steps."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from ctxhealth.model.errors import BudgetError
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text, ToolResult
from ctxhealth.repair.shrinking.losses import Loss, Shrunk
from ctxhealth.repair.shrinking.markers import RECALL_TOOL, ref_of
from ctxhealth.text.tokens import Tokenizer


def shrink(
    messages: Sequence[Message],
    *,
    budget: int | None,
    tokenizer: Tokenizer,
    recall: bool = False,
    keep_last: bool = True,
    pinned: Collection[int] = (),
) -> Shrunk:
    """Cuts the oldest results, then drops the oldest exchanges, until the messages take at most `budget` tokens."""
    kept = dict(enumerate(messages))
    sizes = {index: tokenizer.message(message) for index, message in kept.items()}
    losses: list[Loss] = []
    originals: dict[str, str] = {}
    turns = [index for index, message in kept.items() if message.role == "assistant"]
    last = turns[-1] if turns else 0

    def excess() -> int:
        return 0 if budget is None else sum(sizes.values()) - budget

    def cut(index: int) -> None:
        parts = list(kept[index].parts)
        for place, part in enumerate(parts):
            if isinstance(part, ToolResult) and excess() > 0 and index not in pinned:
                ref = ref_of(part.text)
                marker = f"[cut; {RECALL_TOOL} ref={ref}]" if recall else "[cut]"
                if (saved := tokenizer.part(part) - tokenizer.count(marker)) > 0:
                    parts[place] = replace(part, content=(Text(marker),))
                    kept[index] = replace(kept[index], parts=tuple(parts))
                    sizes[index] -= saved
                    originals[ref] = part.text
                    losses.append(Loss(index, "shortened", saved, ref, "a tool result was cut"))

    for index in range(last):
        cut(index)
    for start in turns[:-1]:
        end = next(index for index in range(start + 1, last + 1) if not messages[index].tool_results)
        span = range(start, end)
        if excess() > 0 and not any(i in pinned or (i > start and messages[i].text) for i in span):
            for index in span:
                originals[ref := ref_of(str(messages[index]))] = str(messages[index])
                losses.append(Loss(index, "dropped", sizes.pop(index), ref, "an old message was dropped"))
                del kept[index]
    for index in () if keep_last else range(last, len(messages)):
        cut(index)
    if budget is not None and excess() > 0:
        raise BudgetError(sum(sizes.values()), budget, {"messages": sum(sizes.values())})
    return Shrunk(list(kept.values()), list(kept), losses, originals)
