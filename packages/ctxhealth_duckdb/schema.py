"""The store's format: its SQL files, and its version."""

from __future__ import annotations

import re
from pathlib import Path

from ctxhealth.model.errors import StoreError

_SQL = Path(__file__).parent / "sql"
# Running the first n of these gives format n. A released one is never edited.
MIGRATIONS = sorted((_SQL / "migrations").glob("*.sql"))


def version() -> int:
    return len(MIGRATIONS)


def script(name: str) -> str:
    return (_SQL / f"{name}.sql").read_text(encoding="utf-8")


def named_statements(text: str) -> dict[str, str]:
    """The parts of a script, each of which follows a line that names it."""
    _, *parts = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def refuse_newer(found: int, path: Path) -> None:
    if found > version():
        raise StoreError(f"{path}: has format {found}, and this ctxhealth knows up to {version()}; upgrade ctxhealth")
