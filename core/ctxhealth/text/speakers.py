"""Telling a person's words from other text that arrives in the user's role."""

import re

from ctxhealth.model.message import Message
from ctxhealth.text.failures import has_exit_status
from ctxhealth.text.summaries import announces_summary

# How a guard's own notes to the model begin.
NOTE_MARK = "[ctxhealth]"
_TOOL_OUTPUT = re.compile(
    r"\s*+(?:[\[<#*` ]*+(?:observation|(?:tool|function|command|code|execution)[ _-]?(?:output|result|response)s?"
    r"|stdout|output|result)\b[^\n:>\]]{0,60}[:>\]\n]|[\[{]\s*[\"{\[]|Traceback \()",
    re.IGNORECASE,
)


def is_tool_output(message: Message) -> bool:
    """Agents that write their actions as text get the results back as user messages."""
    text = message.text
    return message.role == "user" and bool(_TOOL_OUTPUT.match(text) or has_exit_status(text.partition("\n")[0]))


def is_from_person(message: Message) -> bool:
    text = message.text
    if message.role != "user" or not text.strip() or text.startswith(NOTE_MARK):
        return False
    return not is_tool_output(message) and not announces_summary(text)
