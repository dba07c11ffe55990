"""The line of every key in TOML or JSON that is known to be valid. Neither parser keeps them."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterator

from ctxhealth.model.errors import InputError
from ctxhealth.text.masking import mask

Keys = tuple[str | int, ...]
Lines = dict[Keys, int]

_STRING = r'"""(?:[^"\\]|\\.|"(?!""))*+"{3,5}|' r"'''.*?'{3,5}|" r'"(?:[^"\\]|\\.)*+"|' r"'[^']*+'"
_TOKEN = re.compile(rf"""#[^\n]*|{_STRING}|[\n\[\]{{}},=:.]|[^\s\[\]{{}},=:.#"']+""", re.DOTALL)


def given_twice(key: object, line: int, first: int) -> InputError:
    return InputError(f"the key {mask(repr(key))} is given twice, first on line {first}", f"line {line}")


def json_lines(text: str) -> Lines:
    """Refuses a key that is given twice, of which the parser would keep the last in silence."""
    walk = _Walk(text, is_json=True)
    walk.value(())
    return walk.lines


def toml_lines(text: str) -> Lines:
    walk = _Walk(text, is_json=False)
    walk.tables()
    return walk.lines


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    line = 1
    for token in _TOKEN.findall(text):
        if not token.startswith("#"):
            yield token, line
        line += token.count("\n")


class _Walk:
    def __init__(self, text: str, *, is_json: bool) -> None:
        self.lines: Lines = {}
        self._is_json = is_json
        self._tokens = _tokens(text)
        self._token, self._line = next(self._tokens, ("", 1))

    def tables(self) -> None:
        table: Keys = ()
        last_of: dict[Keys, int] = {}
        while self._skip("\n"):
            if self._token != "[":
                self._entry(table)
                continue
            line = self._line
            self._take()
            is_array = self._token == "["
            self._skip("[")
            *outer, name = self._key("]")
            self._skip("]")
            table = ()
            for key in outer:
                self.lines.setdefault(table := (*table, key), line)
                table += (last_of[table],) if table in last_of else ()
            self.lines.setdefault(table := (*table, name), line)
            if is_array:
                last_of[table] = last_of.get(table, -1) + 1
                table += (last_of[table],)
                self.lines[table] = line

    def value(self, keys: Keys) -> None:
        self._skip("\n")
        self.lines.setdefault(keys, self._line)
        opening, index = self._take(), 0
        if opening not in ("[", "{"):
            while self._token not in ("", "\n", ",", "]", "}"):
                self._take()
            return
        while self._skip("\n", ",") not in ("", "]", "}"):
            if opening == "[":
                self.value((*keys, index))
                index += 1
            else:
                self._entry(keys)
        self._take()

    def _entry(self, keys: Keys) -> None:
        line = self._line
        for key in self._key(":" if self._is_json else "="):
            keys += (key,)
            if self._is_json and keys in self.lines:
                raise given_twice(key, line, self.lines[keys])
            self.lines.setdefault(keys, line)
        self.value(keys)

    def _key(self, end: str) -> list[str]:
        names = []
        while self._skip("\n", ".") and (token := self._take()) != end:
            if token[0] in "\"'":
                token = json.loads(token, strict=False) if self._is_json else tomllib.loads(f"k={token}")["k"]
            names.append(token)
        return names

    def _skip(self, *unwanted: str) -> str:
        while self._token in unwanted:
            self._take()
        return self._token

    def _take(self) -> str:
        taken = self._token
        self._token, self._line = next(self._tokens, ("", self._line))
        return taken
