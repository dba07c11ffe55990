"""A request as the server received it, with views that read the same in all three APIs."""

import json
import math
from dataclasses import dataclass, field
from typing import Any, Literal

Api = Literal["chat", "responses", "anthropic"]
Json = dict[str, Any]

# The usual rule of thumb for English. A test needs a count it can predict, not a true one.
CHARACTERS_PER_TOKEN = 4


def count_tokens(text: str) -> int:
    """The count behind default usage and `window`."""
    return math.ceil(len(text) / CHARACTERS_PER_TOKEN)


def canonical_json(value: Any) -> str:
    """One spelling for arguments, which OpenAI carries as a string and Anthropic as an object."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except ValueError:
            return value
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def text_of(content: str | list[Json] | None) -> str:
    """The text in a string or a list of parts. Images and files have none."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or () if part.get("text"))


@dataclass
class Request:
    """The views cover what was sent, not history that a provider would hold on its side."""

    api: Api
    body: Json
    headers: dict[str, str] = field(repr=False)
    """Names are in lower case."""
    tool_names: list[str] = field(default_factory=list)
    """The tools on offer, whether or not they were called."""
    tool_results: list[str] = field(default_factory=list)
    turn: int = 0
    """The number of assistant turns."""
    _texts: list[str] = field(default_factory=list, repr=False)

    @property
    def text(self) -> str:
        """Tool definitions, instructions, messages, thinking, calls and results, in that reading order."""
        return "\n".join(self._texts)

    @property
    def tokens(self) -> int:
        return count_tokens(self.text)

    def add_text(self, *texts: str | None) -> None:
        self._texts.extend(text for text in texts if text)

    def add_tool(self, name: str, description: str | None, schema: Json | None) -> None:
        self.tool_names.append(name)
        self.add_text(name, description, canonical_json(schema) if schema else None)

    def add_call(self, name: str, arguments: Json | str) -> None:
        self.add_text(name, canonical_json(arguments))

    def add_result(self, text: str) -> None:
        self.tool_results.append(text)
        self.add_text(text)
