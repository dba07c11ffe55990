"""What a user may change before a replay."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ctxhealth.formats.conversation import read
from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message
from ctxhealth.text.quoting import printable, quote


@dataclass(frozen=True, slots=True, kw_only=True)
class Edit:
    """One change, made by a constructor below. An index is into the recorded request of the replay's `from_step`."""

    kind: Literal["replace", "insert", "remove", "system", "model", "undo_compaction"]
    index: int | None = None
    content: Message | str | None = None
    step: int | None = None
    call_id: str | None = None

    @classmethod
    def replace(cls, index: int, message: object, *, call_id: str | None = None) -> Edit:
        """Text replaces a message's words or a tool result's content. `call_id` picks among several results."""
        return cls(kind="replace", index=_whole(index, "index"), content=_content(message), call_id=call_id)

    @classmethod
    def insert(cls, index: int, message: object) -> Edit:
        """Put a message before the one at `index`, or last if that is the request's length. Text is the user's."""
        return cls(kind="insert", index=_whole(index, "index"), content=_content(message))

    @classmethod
    def remove(cls, index: int) -> Edit:
        """A removed call takes its results along. A call whose result is removed is told that it has none."""
        return cls(kind="remove", index=_whole(index, "index"))

    @classmethod
    def system(cls, text: str) -> Edit:
        """Set the system prompt of the agent that made the step."""
        return cls(kind="system", content=_text(text, "text"))

    @classmethod
    def model(cls, name: str) -> Edit:
        """Ask this model at every step that is replayed."""
        return cls(kind="model", content=_text(name, "name"))

    @classmethod
    def undo_compaction(cls, step: int | None = None) -> Edit:
        """Put back what a step's request dropped. By default, the latest rewrite up to `from_step`."""
        return cls(kind="undo_compaction", step=None if step is None else _whole(step, "step"))

    def to_dict(self) -> dict[str, Any]:
        content = self.content.to_dict() if isinstance(self.content, Message) else self.content
        fields = {"index": self.index, "content": content, "step": self.step, "call_id": self.call_id}
        return {"kind": self.kind} | {name: value for name, value in fields.items() if value is not None}

    def __str__(self) -> str:
        text = self.content.verbatim if isinstance(self.content, Message) else str(self.content)
        said = f'"{quote(text, 80)}"'
        return {
            "replace": f"replace message {self.index} with {said}",
            "insert": f"insert {said} at {self.index}",
            "remove": f"remove message {self.index}",
            "system": f"set the system prompt to {said}",
            "model": printable(f"use the model {self.content}"),
            "undo_compaction": "undo the compaction" + ("" if self.step is None else f" at step {self.step}"),
        }[self.kind]


def edits_in(given: object) -> tuple[Edit, ...]:
    edits = () if given is None else tuple(given) if isinstance(given, Sequence) and given != "" else (given,)
    for each in edits:
        if not isinstance(each, Edit):
            raise InputError(f"expected an Edit, such as Edit.remove(3), got {type(each).__name__}", "edit")
    return tuple(each for each in edits if isinstance(each, Edit))


def _whole(number: object, place: str) -> int:
    if type(number) is not int:
        raise InputError(f"expected a whole number, got {number!r}", place)
    return number


def _text(text: object, place: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"expected some text, got {text!r}", place)
    return text


def _content(message: object) -> Message | str:
    return _text(message, "message") if isinstance(message, str) else read([message]).messages[0]
