"""Reading what an adapter reported. One unreadable part must not cost the whole step, or every step after it."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from ctxhealth.formats.conversation import Conversation, read
from ctxhealth.formats.reader import Reader
from ctxhealth.formats.replies import Reply, read_reply, read_usage
from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text, ToolResult
from ctxhealth.plugins.faults import note_fault
from ctxhealth.runtime.events import CallEnded, ToolRan
from ctxhealth.runtime.snapshots import stand_in


class RequestReader:
    """Reads one conversation's requests, with a stand-in for each message that its format rejects."""

    def __init__(self, format: str | None) -> None:
        self._format = format
        self._reader = Reader(format)
        # By the item's id, which stays its own for as long as the item is held here.
        self._unreadable: dict[int, tuple[object, Message]] = {}

    def read(self, items: list[object], body: dict[str, Any]) -> Conversation:
        with suppress(InputError):
            return self._reader.read({**body, "messages": self._readable(items)})
        self._unreadable = {
            id(item): (item, stand_in(item, error)) for item in items if (error := self._rejection([item]))
        }
        readable = {}
        for key, value in body.items():
            if error := self._rejection({key: value, "messages": []}):
                note_fault("a request's option could not be read, so its step lacks it", error)
            else:
                readable[key] = value
        return self._reader.read({**readable, "messages": self._readable(items)})

    def _readable(self, items: list[object]) -> list[object]:
        known = self._unreadable
        return [known[id(item)][1] if id(item) in known else item for item in items] if known else items

    def _rejection(self, data: object) -> InputError | None:
        try:
            read(data, format=self._format)
        except InputError as error:
            return error
        return None


def reply_of(event: CallEnded) -> Reply:
    try:
        reply = read_reply(event.reply, format=event.origin.format)
    except InputError as error:
        note_fault("a model's reply could not be read, so its step has none", error)
        reply = Reply(None)
    return Reply(reply.message, read_usage(event.usage) if event.usage else reply.usage, event.model or reply.model)


def result_of(event: ToolRan) -> Message | None:
    if event.error is not None:
        return None
    if event.call_id and isinstance(event.output, dict | Message):
        with suppress(InputError):
            for message in read([event.output], format=event.origin.format).messages:
                if [result.call_id for result in message.tool_results] == [event.call_id]:
                    return message
    return Message("tool", (ToolResult(event.call_id or "", (Text(as_text(event.output)),)),))


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
