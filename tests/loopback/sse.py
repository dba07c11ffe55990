"""Server-sent events."""

import json
from dataclasses import dataclass
from typing import Literal

from loopback.request import Json


@dataclass(frozen=True)
class Event:
    data: Json | str
    name: str | None = None
    delta: Literal["thinking", "text", "arguments"] | None = None
    """What the event carries a piece of; the server pauses and cuts by this."""

    def encode(self) -> bytes:
        data = self.data if isinstance(self.data, str) else json.dumps(self.data, ensure_ascii=False)
        name = f"event: {self.name}\n" if self.name else ""
        # A lone surrogate has no UTF-8 form, and its backslash form is also its JSON escape.
        return f"{name}data: {data}\n\n".encode(errors="backslashreplace")


def cut(events: list[Event], deltas: int) -> list[Event]:
    """The start of a stream, up to the given number of deltas and never as far as its closing events."""
    kept = [position for position, event in enumerate(events) if event.delta][:deltas]
    return events[: kept[-1] + 1 if kept else 1]
