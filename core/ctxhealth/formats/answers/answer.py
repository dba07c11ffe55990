"""A response that is made locally."""

from __future__ import annotations

import json
from typing import NamedTuple

from ctxhealth.formats.residue import Json


class Answer(NamedTuple):
    """A response: whole, and as the events of a stream."""

    response: Json
    events: list[Json]

    def http(self, *, streamed: bool) -> tuple[str, bytes]:
        """The content type and the content."""
        if not streamed:
            return "application/json", json.dumps(self.response).encode()
        if "type" in self.events[0]:
            lines = [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in self.events]
        else:
            lines = [f"data: {data}" for data in [*map(json.dumps, self.events), "[DONE]"]]
        return "text/event-stream", "".join(f"{line}\n\n" for line in lines).encode()
