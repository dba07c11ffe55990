"""Whether two replies do the same."""

from __future__ import annotations

import re
from collections import Counter

from ctxhealth.model.message import Message
from ctxhealth.model.parts import ToolCall
from ctxhealth.text.actions import written_action

# Words, numbers with their signs and decimals, and symbols. Not punctuation or Markdown's emphasis.
_TOKEN = re.compile(r"(?<!\w)-?\d+(?:[.,:]\d+)*(?!\w)|\w+|[^\w\s.,;:!?'\"`*#()\-\u2013\u2014\u2018-\u201d]")
_ACTION_INPUT = re.compile(r"\s*Action Input\**:\**", re.IGNORECASE)


def agrees(new: Message, recorded: Message, *, in_text: bool) -> bool:
    """Replies that act agree if their calls do, in any order. Answers agree only if their words do.

    Nothing short of a model can tell a paraphrase from "approved" becoming "refused", so a paraphrase diverges.
    """
    calls, recorded_calls = calls_in(new, in_text=in_text), calls_in(recorded, in_text=in_text)
    if calls or recorded_calls:
        return Counter(map(signature, calls)) == Counter(map(signature, recorded_calls))
    return _TOKEN.findall(new.text.casefold()) == _TOKEN.findall(recorded.text.casefold())


def calls_in(reply: Message, *, in_text: bool) -> tuple[ToolCall, ...]:
    """`in_text` is for an agent that writes its actions as text."""
    if reply.tool_calls or not in_text:
        return reply.tool_calls
    action = written_action(reply.text)
    return (as_call(action),) if action else ()


def as_call(action: ToolCall) -> ToolCall:
    """A written action with its input alone for arguments, and without an observation that the model made up."""
    written = action.arguments.partition("\nObservation:")[0].strip()
    name, *arguments = _ACTION_INPUT.split(written, maxsplit=1)
    return ToolCall("", name.strip("`* "), arguments[0].strip()) if arguments else ToolCall("", action.name, written)


def signature(call: ToolCall) -> tuple[str, str]:
    return call.name, call.canonical_arguments() or "{}"
