"""Values that cannot be worked out, only copied: identifiers, paths, URLs and email addresses."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text, ToolCall, ToolResult
from ctxhealth.text.actions import leaves

# Anything longer is a blob, not something that a model copies.
LONGEST = 300


class Value(NamedTuple):
    kind: Literal["id", "path", "URL", "address"]
    text: str


_CANDIDATE = re.compile(r"[\w#~/.][\w#~/.:@%?=&+-]{3,}")
# Curly quotes and dashes, as JSON spells them, would join the next word and give it digits.
_ESCAPE = re.compile(r"\\u20[0-6][0-9a-fA-F]")
_URL = re.compile(r"[a-z]{2,10}://\S+")
_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_PATH = re.compile(r"(?:~|\.{0,2})(?:/[\w.@+-]+)+/?|(?:[\w.@+-]+/)+[\w.@+-]+\.[A-Za-z]\w{0,7}")
_ID = re.compile(r"#?[A-Za-z0-9]+(?:[_:-][A-Za-z0-9]+)*")
# Dates, times, quantities, ranges, sizes, colours and standards have digits too, but anyone can write one.
_NO_ID = re.compile(
    r"\d{4}-\d\d(?:-\d\d(?:T[\d:]+Z?)?)?|(?:19|20)\d\d[01]\d[0-3]\d|\d+(?:-\d+)?-?[a-z]{1,7}"
    r"|[\d:]+:\d\d(?:[ap]m)?(?:-\d\d?:\d\d(?:[ap]m)?)?|\d{1,4}(?:x\d{1,4}){1,2}(?:[cm]?m|px|in|ft)?"
    r"|\d{1,4}[-x:]\d{1,4}|#[0-9a-f]{6}|(?:iso|rfc|sha|utf|aes|pep|cp|windows|ieee|http)[_-]?[\d-]+|0x[0-9a-f]+|\d+0{3}",
    re.IGNORECASE,
)
_ID_KEY = re.compile(
    r"(?:^|[_-])(?:id|uuid|guid|ref|reference|sku|number|no|hash|sha)s?$|[a-z](?:Id|ID|Ref|Number)s?$", re.ASCII
)
_PATH_KEY = re.compile(r"path|file|dir|folder", re.IGNORECASE)
_DIGITS = re.compile(r"\d")
# Prose is full of names such as "sha256" or "step_2", so an identifier there needs more digits than in an argument.
_DIGITS_IN_PROSE = 3
_SHORTEST_ID = 5
_SHORTEST_NUMBER = 6


def values_in(text: str) -> Iterator[Value]:
    """The values in prose, data or code, in order, with repeats."""
    for found in _CANDIDATE.finditer(_ESCAPE.sub(" ", text)):
        word = found[0]
        if len(word) <= LONGEST and not word.isalpha() and (value := _classify(word.rstrip(".:?&=-"))):
            yield value


def names_id(key: str) -> bool:
    return bool(_ID_KEY.search(key))


def argument_value(key: str, given: object) -> Value | None:
    """An argument that is one value as a whole. Its name can say so where its shape does not."""
    if isinstance(given, bool) or not isinstance(given, str | int) or not 0 < len(text := str(given)) <= LONGEST:
        return None
    if names_id(key) and _ID.fullmatch(text) and len(text) >= _SHORTEST_ID - 1 and _DIGITS.search(text):
        return Value("id", text)
    if isinstance(given, int) or text.split() != [text]:
        return None
    if value := _classify(text):
        return value
    if _PATH_KEY.search(key) and re.search(r"[/\\]|\w\.[A-Za-z]", text):
        return Value("path", text)
    is_code = _ID.fullmatch(text) and len(text) > _SHORTEST_ID and text.isupper() and _DIGITS.search(text)
    return Value("id", text) if is_code and not _NO_ID.fullmatch(text) else None


def all_text(message: Message) -> str:
    """A message's words, tool results and arguments, the last without their JSON escapes."""
    texts = []
    for part in message.parts:
        if isinstance(part, Text | ToolResult):
            texts.append(part.text)
        elif isinstance(part, ToolCall):
            texts += [str(value) for _, value in leaves(part.parsed_arguments())]
    return "\n".join(texts)


def _classify(word: str) -> Value | None:
    if "://" in word:
        return Value("URL", word) if _URL.fullmatch(word) else None
    if "@" in word and _ADDRESS.fullmatch(word):
        return Value("address", word)
    if "/" in word:
        return Value("path", word) if _PATH.fullmatch(word) else None
    if len(word) < (_SHORTEST_NUMBER if word.isdigit() else _SHORTEST_ID) or not _ID.fullmatch(word):
        return None
    digits = len(_DIGITS.findall(word))
    is_code = (
        digits
        and word.isupper()
        and word.isalnum()
        and len(word) > _SHORTEST_ID
        and not word.rstrip("0123456789").isalpha()
    )
    return Value("id", word) if (digits >= _DIGITS_IN_PROSE or is_code) and not _NO_ID.fullmatch(word) else None
