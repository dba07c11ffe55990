"""Reads and writes content. Every format reads every spelling, since real transcripts mix them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ctxhealth.formats.media import MEDIA_SPELLINGS
from ctxhealth.formats.places import each, expected
from ctxhealth.formats.plain import plain, tag
from ctxhealth.formats.residue import Json, as_text, residue, restore
from ctxhealth.formats.spellings import SPELLINGS, Spelling
from ctxhealth.model.errors import InputError
from ctxhealth.model.parts import Extra, Media, Opaque, Part, Text, Thinking, ToolCall, ToolResult

P = TypeVar("P", bound=Part)

BY_NAME = {spelling.name: spelling for spelling in (*SPELLINGS, *MEDIA_SPELLINGS)}
BY_TYPE = {
    kind: [spelling for spelling in BY_NAME.values() if spelling.block_type == kind]
    for kind in {spelling.block_type for spelling in BY_NAME.values()} - {""}
}
SAID = (Text, Media)
ANYTHING = (Text, Media, Thinking, ToolCall, ToolResult)


def noted(part: P, notes: Extra) -> P:
    return replace(part, extra={**part.extra, **notes}) if notes else part


@dataclass(frozen=True, slots=True)
class Dialect:
    """The spellings that one format uses unless a part's `$as` note names another."""

    text: str
    thinking: str
    call: str
    media: Callable[[Media], str]

    def read_as(self, spelling: Spelling, block: Json) -> Part | None:
        part = spelling.read(block)
        if part is None:
            return None
        extra = residue(block, spelling.write(part))
        if spelling.name != self._usual(part):
            extra["$as"] = spelling.name
        return noted(part, extra)

    def read_block(self, block: object, kinds: tuple[type, ...] = ANYTHING) -> Part:
        """One block. Whatever is not one of `kinds` is opaque."""
        if isinstance(block, str):
            return Text(block, extra={"$bare": True})
        if not isinstance(block, dict):
            raise expected("a content block", block)
        kind = tag(block) or ("text" if isinstance(block.get("text"), str) else "")
        if kind == "tool_result" and ToolResult in kinds:
            result = self.read_result(block.get("tool_use_id"), block.get("content"), block.get("is_error"))
            return noted(result, residue(block, self._result_block(result)))
        for spelling in BY_TYPE.get(kind, ()):
            if spelling.part in kinds and (part := self.read_as(spelling, block)):
                return part
        return Opaque(block)

    def write_block(self, part: Part) -> Any:
        if isinstance(part, Opaque):
            return plain(part.data)
        if isinstance(part, ToolResult):
            return restore(self._result_block(part), part.extra)
        if isinstance(part, Text) and "$bare" in part.extra:
            return part.text
        spelling = BY_NAME.get(part.extra.get("$as", ""))
        if spelling is None or not isinstance(part, spelling.part):
            spelling = BY_NAME[self._usual(part)]
        return restore(spelling.write(part), part.extra)

    def read_content(self, content: object, kinds: tuple[type, ...] = ANYTHING) -> tuple[list[Part], Json]:
        """The parts of a `content` field, and the notes that `write_content` needs."""
        if isinstance(content, str):
            return [Text(content)], {}
        if content is None:
            return [], {}
        if not isinstance(content, list):
            raise expected("text, a list of blocks or null", content, "content")
        parts = each("content", lambda block: self.read_block(block, kinds), content)
        return parts, {"$list": True} if _is_one_string(parts) else {}

    def write_content(self, parts: Sequence[Part], notes: Extra) -> Any:
        if not parts:
            return ""
        if isinstance(first := parts[0], Text) and _is_one_string(parts) and "$list" not in notes:
            return first.text
        if "$one" in notes and len(parts) == 1:
            return self.write_block(first)
        return [self.write_block(part) for part in parts]

    def read_result(self, call_id: object, content: object, is_error: object = None) -> ToolResult:
        """A tool's output. Tools return any data at all, so whatever is not content is read as its JSON text."""
        parts: Any
        notes: Json
        try:
            if isinstance(content, dict) and tag(content) == "computer_screenshot":
                parts, notes = [self.read_block(content, SAID)], {"$one": True}
            elif isinstance(content, list) and not any(map(_is_block, content)) and content:
                parts, notes = [Text(as_text(content))], {}
            else:
                parts, notes = self.read_content(content, SAID)
        except InputError:
            parts, notes = [Text(as_text(content))], {}
        return ToolResult(as_text(call_id), tuple(parts), is_error if isinstance(is_error, bool) else None, extra=notes)

    def write_result(self, result: ToolResult) -> Any:
        return self.write_content(result.content, result.extra)

    def _result_block(self, result: ToolResult) -> Json:
        block = {"type": "tool_result", "tool_use_id": result.call_id, "content": self.write_result(result)}
        return block if result.is_error is None else {**block, "is_error": result.is_error}

    def _usual(self, part: Part) -> str:
        if isinstance(part, Media):
            return self.media(part)
        return self.text if isinstance(part, Text) else self.call if isinstance(part, ToolCall) else self.thinking


def _is_one_string(parts: Sequence[Part]) -> bool:
    return len(parts) == 1 and isinstance(parts[0], Text) and not parts[0].extra


# Blocks that providers allow in a tool's output, and that we keep without interpreting.
_OPAQUE_OUTPUT = frozenset({"search_result", "tool_reference", "browser_state", "resource", "resource_link"})


def _is_block(value: object) -> bool:
    """Tells content from rows of data, which often have a `type` of their own."""
    if not isinstance(value, dict):
        return isinstance(value, str)
    kind = tag(value)
    if kind in ("file", "image", "audio", "video"):
        return not value.keys().isdisjoint(("file", "source", "base64", "data", "url", "file_id", "source_type"))
    return kind in _OPAQUE_OUTPUT or any(spelling.part in SAID for spelling in BY_TYPE.get(kind, ()))
