"""PydanticAI's messages as a format. Recognising them, and reading their JSON form, imports no PydanticAI."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ctxhealth.formats.places import each
from ctxhealth.formats.plain import plain
from ctxhealth.formats.porting import Limits, port
from ctxhealth.formats.residue import Json
from ctxhealth.model.errors import InputError, describe
from ctxhealth.model.message import Message
from ctxhealth_pydantic_ai.decoding import NAME, is_message, json_form, read_message
from ctxhealth_pydantic_ai.encoding import write_messages

# The history may go to any provider, so another format's call ids are made to suit the strictest of each rule.
_LIMITS = Limits(call_id=re.compile(r"[A-Za-z0-9_-]{1,40}"), media=lambda media: media, blank_text=False)
_SHARED_RULES = replace(_LIMITS, call_id=re.compile(r".+"), unique_ids=False)


class PydanticAIFormat:
    """Reads `ModelRequest` and `ModelResponse` objects and their JSON form. Always writes objects."""

    name = NAME

    def claims(self, item: object) -> bool:
        return is_message(item)

    def decode(self, item: object) -> Message:
        return read_message(json_form(item))

    def encode(self, messages: Sequence[Message]) -> Json:
        return {"messages": each("messages", _build, write_messages(port(messages, NAME, _LIMITS)))}

    def validate(self, messages: Sequence[Message]) -> list[str]:
        """The provider is unknown, so only the rules that all of them share."""
        return list(_SHARED_RULES.problems(messages))


def _build(wire: Json) -> object:
    try:
        from pydantic_ai.messages import ModelMessagesTypeAdapter
    except ImportError as error:
        raise InputError('writing this format needs PydanticAI: pip install "pydantic-ai-slim"') from error

    try:
        return ModelMessagesTypeAdapter.validate_python(plain([wire]))[0]
    except (ValueError, TypeError) as error:
        raise InputError(f"PydanticAI refuses this message: {describe(error)}") from error
