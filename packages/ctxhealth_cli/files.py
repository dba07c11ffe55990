"""Reading JSON and JSON Lines as people save them: any Unicode encoding, any line ending, gzipped or not."""

from __future__ import annotations

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from ctxhealth.model.errors import InputError

STDIN = "-"
_GZIP_MAGIC = b"\x1f\x8b"
# Joining files leaves their byte order marks in the middle, and old Windows tools end one with Ctrl-Z.
_PADDING = " \t\r\n\ufeff\x1a"
_GAP = re.compile(f"[{_PADDING}]*")
_UNDECODABLE = re.compile("[\udc80-\udcff]")
_DECODER = json.JSONDecoder(strict=False)


class Value(NamedTuple):
    """A JSON value and the line that it starts on."""

    line: int
    data: Any


def label(name: str) -> str:
    return "stdin" if name == STDIN else name


def json_values(name: str) -> Iterator[Value | InputError]:
    """Each value of a file. A bad line of JSON Lines is an error in its place, and the other lines still come."""
    try:
        with ExitStack() as stack:
            yield from _values(open_text(name, stack))
    except (OSError, EOFError, zlib.error) as error:
        yield InputError(getattr(error, "strerror", None) or f"the gzip data is damaged: {error}")
    except UnicodeError as error:
        yield InputError(f"the text is damaged: {getattr(error, 'reason', error)}")


def open_text(name: str, stack: ExitStack) -> io.TextIOWrapper:
    """Bytes that are not UTF-8 come as lone surrogates."""
    source: Any = sys.stdin.buffer if name == STDIN else stack.enter_context(Path(name).open("rb"))  # noqa: SIM115
    head = source.read(4)
    if head.startswith(_GZIP_MAGIC):
        source = gzip.GzipFile(fileobj=io.BufferedReader(_Rejoined(head, source)))
        head = source.read(4)
    encoding = json.detect_encoding(head)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "strict"
    return io.TextIOWrapper(io.BufferedReader(_Rejoined(head, source)), encoding, errors)


class _Rejoined(io.RawIOBase):
    """A stream with the bytes that were read from its start put back, since a pipe cannot be rewound."""

    def __init__(self, head: bytes, rest: io.BufferedIOBase) -> None:
        self._head, self._rest = head, rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head[: len(buffer)] or self._rest.read1(len(buffer))
        self._head = self._head[len(data) :]
        buffer[: len(data)] = data
        return len(data)


def _values(text: io.TextIOWrapper) -> Iterator[Value | InputError]:
    is_first = True
    for number, line in enumerate(text, 1):
        values = list(_parse(line.rstrip("\n"), number))
        if is_first and values and isinstance(values[-1], InputError):
            yield from _document(line + text.read(), number)
            return
        is_first = is_first and not values
        yield from values


def _document(text: str, line: int) -> Iterator[Value | InputError]:
    """Text whose first line is no whole value: one spread over many lines, or JSON Lines that start badly."""
    values = list(_parse(text, line))
    rows = text.split("\n")
    if isinstance(values[0], InputError) and all(row[:1] in ("", "{") for row in rows[1:]) and any(rows[1:]):
        values = [value for number, row in enumerate(rows, line) for value in _parse(row, number)]
    yield from values


def _parse(text: str, line: int) -> Iterator[Value | InputError]:
    if not text.isascii() and (bad := _UNDECODABLE.search(text)):
        place = line + text.count("\n", 0, bad.start())
        yield InputError(f"byte {ord(bad[0]) - 0xDC00:#x} is not UTF-8; save the file as UTF-8", f"line {place}")
        return
    first, start, end = line, 0, 0
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            data, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
            yield InputError(f"not valid JSON: {cause}", f"line {first + error.lineno - 1}, column {error.colno}")
            return
        except (ValueError, RecursionError) as error:
            cause = "nested too deeply" if isinstance(error, RecursionError) else "holds a number that is too long"
            yield InputError(cause, f"line {line}")
            return
        yield Value(line, data)
