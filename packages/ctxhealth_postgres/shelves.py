"""The shared store's shelves."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from ctxhealth.model.digest import digest
from ctxhealth_postgres.server import Server
from ctxhealth_postgres.statements import escaped, unescaped


class SharedShelves:
    def __init__(self, server: Server) -> None:
        self._server = server

    def get(self, shelf: str, key: str) -> Any:
        return next((json.loads(value) for (value,) in self._server.read("shelved", [_slot(shelf, key)])), None)

    def items(self, shelf: str) -> dict[str, Any]:
        return {unescaped(key): json.loads(value) for key, value in self._server.read("shelf", [escaped(shelf)])}

    def update(self, shelf: str, key: str, change: Callable[[Any], Any]) -> tuple[Any, Any]:
        slot = _slot(shelf, key)
        with self._server.writing() as tx:
            tx.take_turn("slots", slot)
            [(stored,)] = tx.run("shelved", [slot]) or [("null",)]
            if (new := change(json.loads(stored))) is None:
                tx.run("unshelve", [slot])
            else:
                tx.run("shelve", [slot, escaped(shelf), escaped(key), json.dumps(new, allow_nan=False)])
        return json.loads(stored), new

    def under(self, prefix: str) -> list[tuple[str, str, str]]:
        """The shelf, the key and the JSON of each value on the shelves whose names begin so."""
        rows = self._server.read("shelves_under", [escaped(prefix)])
        return [(unescaped(shelf), unescaped(key), value) for shelf, key, value in rows]


def _slot(shelf: str, key: str) -> str:
    return digest([escaped(shelf), escaped(key)])
