"""The last reply of a graceful stop, as Messages would send it."""

from __future__ import annotations

from ctxhealth.formats.answers.answer import Answer
from ctxhealth.formats.answers.anthropic import message_answer
from ctxhealth.formats.plain import fields_of, tag
from ctxhealth.runtime.clients.sdk import Json, closing_reply


def message_closing(body: Json, words: str) -> Answer | None:
    has_schema = body.get("output_format") or fields_of(body.get("output_config")).get("format")
    # The caller would hand our words to a parser, or look in them for a tool call.
    if has_schema or tag(fields_of(body.get("tool_choice"))) in ("any", "tool"):
        return None
    return message_answer(body, closing_reply(body, words))
