"""Keeping secrets out of what is sent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ctxhealth.model.message import Message
from ctxhealth.model.parts import Opaque, Part, Text, ToolCall, ToolResult
from ctxhealth.repair.plan import Entry, Plan
from ctxhealth.text.masking import Known, mask, mask_data
from ctxhealth.text.quoting import counted
from ctxhealth.text.speakers import is_tool_output


class Redactor:
    def __init__(self) -> None:
        self._known = Known()
        self._reported: set[str] = set()

    def act(self, plan: Plan, fresh: Sequence[Entry]) -> None:
        known = set(self._known.secrets)
        masked = {entry: entry.edited(self.message(entry.message)) for entry in fresh}
        if all(new is old for old, new in masked.items()):
            return
        if self._known.secrets.keys() - known:
            # A later message may be the one that shows a value to be a secret.
            masked = {old: new.edited(self.message(new.message)) for old, new in masked.items()}
        before, after = plan.rewrite(masked.get(entry, entry) for entry in plan.entries)
        if keys := {message.key for message in before} - self._reported:
            self._reported |= keys
            plan.record("redact", f"Masked the secrets in {counted(len(before), 'message')}.", (before, after))

    def text(self, text: str) -> str:
        return mask(text, self._known)

    def message(self, message: Message) -> Message:
        # Code is full of passwords such as "secret", and an agent that edits it would write our placeholder back.
        spare = message.role in ("assistant", "tool") or is_tool_output(message)
        parts = tuple(self._part(part, spare) for part in message.parts)
        return message if parts == message.parts else replace(message, parts=parts)

    def _part(self, part: Part, spare: bool) -> Any:
        """Thinking is signed, and holds only what the model has seen already."""
        match part:
            case Text():
                return replace(part, text=mask(part.text, self._known, spare_words=spare))
            case ToolCall():
                return replace(part, arguments=mask(part.arguments, self._known, spare_words=spare))
            case ToolResult():
                return replace(part, content=tuple(self._part(each, True) for each in part.content))
            case Opaque():
                return replace(part, data=mask_data(part.data, self._known))
        return part
