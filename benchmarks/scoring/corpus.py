"""Loading the corpus, and the few facts about OpenAI chat messages that every measure needs."""

from __future__ import annotations

import functools
import gzip
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Message = dict[str, Any]
Record = dict[str, Any]
Call = tuple[list[Message], Message]

DEFAULT_CORPUS = Path(os.environ.get("CORPUS", "corpus"))
WORD = re.compile(r"[\w#./-]{4,}")


@dataclass(frozen=True)
class Corpus:
    folder: Path

    @functools.cache  # noqa: B019 (one corpus lives as long as the process)
    def load(self, name: str) -> list[Record]:
        with gzip.open(self.folder / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
            return [json.loads(line) for line in lines]

    @functools.cached_property
    def phrases(self) -> Record:
        """The sentences to plant. They are model-written, and so are their labels."""
        return json.loads(Path(__file__).with_name("phrases.json").read_text(encoding="utf-8"))


def percent(outcomes: Iterable[float]) -> float:
    values = list(outcomes)
    return 100 * sum(values) / len(values)


def calls_of(messages: list[Message]) -> list[Call]:
    return [(messages[:i], m) for i, m in enumerate(messages) if m["role"] == "assistant"]


def text_of(message: Message) -> str:
    """Content and tool arguments, with the arguments' JSON escapes undone."""
    parts = [message.get("content") or ""]
    for call in message.get("tool_calls") or []:
        try:
            parts += leaves(json.loads(call["function"]["arguments"]))
        except ValueError:
            parts.append(call["function"]["arguments"])
    return "\n".join(parts)


def leaves(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = list(value.values())
    return [x for item in value for x in leaves(item)] if isinstance(value, list) else [str(value)]


def values_in(text: str) -> set[str]:
    """Ids, dates, amounts, paths and snake_case names."""
    words = (word.strip("./-") for word in WORD.findall(text))
    return {word for word in words if len(word) >= 4 and re.search(r"[\d_/]", word)}


@functools.cache
def count_text(text: str) -> int:
    import tiktoken

    return len(tiktoken.get_encoding("o200k_base").encode_ordinary(text))


def count(messages: list[Message]) -> int:
    """A floor on what a provider bills: text, tool names and arguments, 3 tokens of framing each."""
    calls = [c["function"] for m in messages for c in m.get("tool_calls") or []]
    texts = [m.get("content") or "" for m in messages] + [c[k] for c in calls for k in ("name", "arguments")]
    return 3 * len(messages) + sum(map(count_text, texts))


def is_valid(messages: list[Message]) -> bool:
    """Every tool call is answered at once, and every result answers a call."""
    waiting: set[str] = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return False
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return False
        else:
            waiting = {call["id"] for call in message.get("tool_calls") or []}
    return not waiting
