"""Markdown in which users' text stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from ctxhealth.text.quoting import printable

# Emphasis, links, HTML, tables and maths, and what GitHub turns into a mention or a link unasked.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#@$!]|(?<=www)\.|:(?=//)")


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def literal(text: str) -> str:
    """The text on one line, as Markdown that shows it as it is."""
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    yield f"| {' | '.join(columns)} |"
    yield "|" + "---|" * len(columns)
    for row in rows:
        yield f"| {' | '.join('' if cell is None else literal(str(cell)) for cell in row)} |"
