"""The local store's shelves."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any

from ctxhealth.text.encoding import well_formed
from ctxhealth_duckdb import schema
from ctxhealth_duckdb.durable_file import DurableFile
from ctxhealth_duckdb.folder import Folder

if TYPE_CHECKING:
    from ctxhealth_duckdb.database import Connection

# Gives the shelf, the key and the JSON of each value on the shelves whose names begin so.
Shelved = Callable[[str], Iterable[tuple[str, str, str]]]
_GET = "SELECT value FROM shelves WHERE shelf = ? AND key = ?"
# The script of the views over the shelves whose names begin so.
_VIEWS = {"notes/": "shelf_views", "handover/": "handover_views"}


class LocalShelves:
    def __init__(self, folder: Folder) -> None:
        self._file = DurableFile(folder, "state.sqlite", tables="shelf_tables")

    def get(self, shelf: str, key: str) -> Any:
        return next((json.loads(value) for (value,) in self._read(_GET, shelf, key)), None)

    def items(self, shelf: str) -> dict[str, Any]:
        rows = self._read("SELECT key, value FROM shelves WHERE shelf = ?", shelf)
        return {key: json.loads(value) for key, value in rows}

    def update(self, shelf: str, key: str, change: Callable[[Any], Any]) -> tuple[Any, Any]:
        place = well_formed(shelf), well_formed(key)
        with self._file.transaction(writing=True) as db:
            [stored] = db.execute(_GET, place).fetchone() or ["null"]
            if (new := change(json.loads(stored))) is None:
                db.execute("DELETE FROM shelves WHERE shelf = ? AND key = ?", place)
            else:
                db.execute("REPLACE INTO shelves VALUES (?, ?, ?)", [*place, json.dumps(new, allow_nan=False)])
        old = json.loads(stored)
        if new is None and old is not None:
            self._file.empty_log()
        return old, new

    def holding(self, shelves: Collection[str]) -> set[str]:
        """Those of the shelves that are not empty."""
        query = "SELECT DISTINCT shelf FROM shelves WHERE shelf IN (SELECT value FROM json_each(?))"
        return {shelf for (shelf,) in self._read(query, json.dumps(list(shelves)))}

    def erase(self, shelves: Collection[str]) -> None:
        if self._file.exists():
            with self._file.transaction(writing=True) as db:
                db.executemany("DELETE FROM shelves WHERE shelf = ?", [(shelf,) for shelf in shelves])
            self._file.scrub()

    def under(self, prefix: str) -> list[tuple[str, str, str]]:
        return self._read("SELECT * FROM shelves WHERE shelf GLOB ?", f"{prefix}*")

    def show(self, db: Connection, query: str, shelved: Shelved | None = None) -> None:
        """Make the views over the shelves, if the query may use one. Other queries do not pay for the copy."""
        scripts = {prefix: schema.script(name) for prefix, name in _VIEWS.items()}
        wanted = [
            prefix
            for prefix, views in scripts.items()
            if any(name in query.lower() for name in re.findall(r"CREATE TEMP \w+ (\w+)", views))
        ]
        if wanted:
            lines = (
                json.dumps({"shelf": shelf, "key": key, "value": json.loads(value)}, ensure_ascii=False)
                for prefix in wanted
                for shelf, key, value in (shelved or self.under)(prefix)
            )
            db.execute(schema.script("shelf_ingest"), [well_formed("\n".join(lines))])
            for prefix in wanted:
                db.execute(scripts[prefix])

    def _read(self, query: str, *params: str) -> list[Any]:
        if not self._file.exists():
            return []
        with self._file.transaction(writing=False) as db:
            return db.execute(query, [*map(well_formed, params)]).fetchall()
