"""Whether anything has supplied a value."""

from __future__ import annotations

import re

from ctxhealth.text.values import Value

_PIECE = re.compile(r"\w+")
_ESCAPE = re.compile(r"\\[nrt]|%[0-9a-f]{2}")
_NUMBER = re.compile(r"\d{4,}")
# Parts of any address on the web, which nothing needs to supply.
_GENERIC = frozenset({"http", "https", "www", "com", "org", "net", "html", "index"})


class Sources:
    """The words of all that the model was told. A value is supplied if its pieces are, so that it may be assembled."""

    def __init__(self) -> None:
        self._words: set[str] = set()
        self._numbers: set[str] = set()

    def add(self, text: str) -> None:
        new = set(_PIECE.findall(_ESCAPE.sub(" ", text.lower()))) - self._words
        self._words |= new
        # Tools take the start of a hash for the whole.
        self._words.update(word[:length] for word in new if len(word) >= 32 for length in (7, 8, 10, 12))
        self._numbers.update(word for word in new if _NUMBER.fullmatch(word))

    def supply(self, value: Value) -> bool:
        pieces = _PIECE.findall(_ESCAPE.sub(" ", value.text.lower()))
        if value.kind != "id":
            return all(piece in self._words or piece in _GENERIC or piece.isdigit() for piece in pieces)
        # A user gives the number, and the agent adds the prefix that the tool wants.
        return all(self._has(piece) for piece in pieces if not piece.isalpha())

    def _has(self, piece: str) -> bool:
        return piece in self._words or (
            len(number := re.sub(r"^[^\W\d_]{1,3}", "", piece)) > 3 and number in self._numbers
        )
