"""Registers the local store."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ctxhealth.plugins.hooks import hookimpl

if TYPE_CHECKING:
    from ctxhealth.model.store import Store


@hookimpl(trylast=True)
def ctxhealth_store(location: str) -> Store | None:
    if not Path(location).is_absolute():
        return None

    from ctxhealth_duckdb.store import DuckDBStore

    return DuckDBStore(Path(location))
