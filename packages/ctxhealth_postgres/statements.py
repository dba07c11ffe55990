"""The server's SQL, and how text is passed to it."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ctxhealth.text.encoding import well_formed
from ctxhealth_duckdb.schema import named_statements

_SQL = Path(__file__).parent / "sql"
# Running the first n of these gives format n. A released one is never edited.
MIGRATIONS = sorted((_SQL / "migrations").glob("*.sql"))


def statement(name: str) -> str:
    return _statements()[name]


def columns(rows: Iterable[Sequence[Any]]) -> list[list[Any]]:
    """One array for each column, so that any number of rows take one statement and one round trip."""
    return [list(column) for column in zip(*rows, strict=True)]


def escaped(text: str) -> str:
    """PostgreSQL's text holds no NUL. This keeps order and prefixes, and leaves ordinary text as it is."""
    return well_formed(text).replace("\1", "\1\2").replace("\0", "\1\1")


def unescaped(text: str) -> str:
    return text.replace("\1\1", "\0").replace("\1\2", "\1")


@functools.cache
def _statements() -> dict[str, str]:
    found: dict[str, str] = {}
    for file in _SQL.glob("*.sql"):
        found |= named_statements(file.read_text(encoding="utf-8"))
    return found
