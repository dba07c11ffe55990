"""The last reply of a graceful stop, as Chat Completions and Responses would send it."""

from __future__ import annotations

from ctxhealth.formats.answers.answer import Answer
from ctxhealth.formats.answers.chat import chat_answer
from ctxhealth.formats.answers.responses import responses_answer
from ctxhealth.formats.plain import fields_of, tag
from ctxhealth.runtime.clients.sdk import Json, closing_reply


def chat_closing(body: Json, words: str) -> Answer | None:
    if _forbids_text(body.get("tool_choice") or body.get("function_call"), body.get("response_format")):
        return None
    return chat_answer(body, closing_reply(body, words))


def responses_closing(body: Json, words: str) -> Answer | None:
    if _forbids_text(body.get("tool_choice"), fields_of(body.get("text")).get("format")):
        return None
    return responses_answer(body, closing_reply(body, words))


def _forbids_text(choice: object, format: object) -> bool:
    """The caller would hand our words to a parser, or look in them for a tool call."""
    fields = fields_of(choice)
    if tag(fields) == "allowed_tools":
        choice = fields.get("mode") or fields_of(fields.get("allowed_tools")).get("mode")
    return choice not in (None, "auto", "none") or tag(fields_of(format)) not in ("", "text")
