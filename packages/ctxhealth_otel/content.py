"""One session's text as it may leave: masked, and only if content was asked for."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from ctxhealth.formats.tools import read_tools
from ctxhealth.formats.traces import genai
from ctxhealth.model.message import Message
from ctxhealth.model.recent import Recent
from ctxhealth.model.step import Step, Tool
from ctxhealth.sessions.capture import Filter

# Receivers refuse requests of a few megabytes, and with them every other span in the batch.
MAX_CHARACTERS = 3_000_000
# Several long histories. Each step repeats its history, and masking that again would be most of the work.
_REMEMBERED_MESSAGES = 8_192
_REMEMBERED_CATALOGUES = 16


class Content:
    def __init__(self) -> None:
        self._messages: Recent[tuple[str, str], str] = Recent(_REMEMBERED_MESSAGES)
        self._catalogues: Recent[tuple[Tool, ...], str] = Recent(_REMEMBERED_CATALOGUES)

    def of_step(self, step: Step, session_id: str, allowed: Filter) -> dict[str, Any]:
        request = ",".join(self._message(message, session_id, allowed) for message in step.request)
        attributes = {"gen_ai.input.messages": f"[{request}]"} if request else {}
        if step.reply:
            reason = "tool_call" if step.reply.tool_calls else "stop"
            attributes["gen_ai.output.messages"] = _json([_masked(step.reply, allowed) | {"finish_reason": reason}])
        if step.tools is not None:
            attributes["gen_ai.tool.definitions"] = self._tools(step.tools, allowed)
        return attributes

    def _message(self, message: Message, session_id: str, allowed: Filter) -> str:
        if (text := self._messages.get((session_id, message.id))) is None:
            self._messages.put((session_id, message.id), text := _json(_masked(message, allowed)))
        return text

    def _tools(self, tools: tuple[Tool, ...], allowed: Filter) -> str:
        if (text := self._catalogues.get(tools)) is None:
            masked: Sequence[Tool] = read_tools(allowed.tools(tools)) or ()
            self._catalogues.put(tools, text := _json([*map(genai.write_tool, masked)]))
        return text


def within_limit(content: dict[str, Any]) -> dict[str, Any]:
    """Leaves out whole attributes, largest first, since JSON that is cut short cannot be read at all."""
    kept = {name: value for name, value in content.items() if value is not None}
    omitted = []
    while sum(map(len, kept.values())) > MAX_CHARACTERS:
        omitted.append(max(kept, key=lambda name: len(kept[name])))
        del kept[omitted[-1]]
    return kept | {"ctxhealth.omitted": omitted or None}


def _masked(message: Message, allowed: Filter) -> dict[str, Any]:
    return genai.write_message(Message.from_dict(allowed.message(message)))


def _json(data: object) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"), default=str)
