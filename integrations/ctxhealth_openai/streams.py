"""Puts Chat Completions and Responses streams together."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from ctxhealth.runtime.clients.sdk import Assembler, Json


@dataclass(slots=True)
class _Pieces:
    """A message or a tool call: the fields that come whole, and those that come in pieces."""

    whole: Json = field(default_factory=dict)
    texts: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    inner: dict[str, _Pieces] = field(default_factory=dict)

    def add(self, delta: Json) -> None:
        for key, value in delta.items():
            if isinstance(value, dict):
                self.inner.setdefault(key, _Pieces()).add(value)
            elif isinstance(value, list):
                self.whole.setdefault(key, []).extend(value)
            # Some servers repeat these in every chunk.
            elif isinstance(value, str) and key not in ("role", "id", "type", "name"):
                self.texts[key].append(value)
            elif value and key != "index":
                self.whole[key] = value

    def joined(self) -> Json:
        texts = {key: text for key, pieces in self.texts.items() if (text := "".join(pieces)) or key == "arguments"}
        return self.whole | texts | {key: pieces.joined() for key, pieces in self.inner.items()}


class ChatAssembler(Assembler):
    """Keeps the first choice, which is the one that a step records."""

    def __init__(self) -> None:
        self._envelope: Json = {}
        self._message = _Pieces()
        self._calls: list[_Pieces] = []
        self._by_index: dict[object, _Pieces] = {}

    def add(self, event: Json) -> None:
        self._envelope |= {key: event[key] for key in ("id", "model", "usage") if event.get(key)}
        for choice in event.get("choices") or ():
            if not choice.get("index"):
                delta = choice.get("delta") or {}
                for call in delta.pop("tool_calls", None) or ():
                    self._call_for(call).add(call)
                self._message.add(delta)
                self.complete = self.complete or bool(choice.get("finish_reason"))

    def response(self) -> Json:
        message = {"role": "assistant", "content": None} | self._message.joined()
        if self._calls:
            message["tool_calls"] = [{"type": "function"} | call.joined() for call in self._calls]
        return self._envelope | {"choices": [{"message": message}]}

    def _call_for(self, delta: Json) -> _Pieces:
        call = self._by_index.get(delta.get("index"))
        # Some servers give every call the same index, or none, and only a new id shows the next.
        if call is None or (delta.get("id") and call.whole.get("id", delta["id"]) != delta["id"]):
            call = self._by_index[delta.get("index")] = _Pieces()
            self._calls.append(call)
        return call


class ResponsesAssembler(Assembler):
    def __init__(self) -> None:
        self._response: Json = {}
        self._items: list[object] = []

    def add(self, event: Json) -> None:
        if event.get("type") == "response.output_item.done":
            self._items.append(event["item"])
        elif event.get("type") in ("response.completed", "response.incomplete"):
            self._response = event["response"]
            self.complete = self.over = True

    def response(self) -> Json:
        # Some servers do not repeat the output in the last event.
        return self._response | {"output": self._response.get("output") or self._items}
