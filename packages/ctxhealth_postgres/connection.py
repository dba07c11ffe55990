"""A connection that gives up on a silent server. Importing this loads psycopg."""

from __future__ import annotations

import os
import time
from collections.abc import Generator
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ctxhealth.model.errors import StoreError
from ctxhealth_postgres.url import MALFORMED, Url

# The address and libpq's variables prevail. The wait is less than an exit's for a recording thread that is stuck.
_DEFAULTS = {"connect_timeout": "3", "application_name": "ctxhealth", "keepalives_idle": "60"}
_VARIABLES = {"connect_timeout": "PGCONNECT_TIMEOUT", "application_name": "PGAPPNAME"}

Error = psycopg.Error
UndefinedTable = psycopg.errors.UndefinedTable


class Connection(psycopg.Connection[tuple[Any, ...]]):
    patience = 0.0

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        """No setting of the server or of TCP ends the wait for a frozen server, or for a proxy that has lost it."""
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        try:
            wanted, heard = next(steps), time.monotonic()
            while True:
                if ready := (yield wanted):
                    wanted, heard = steps.send(ready), time.monotonic()
                elif time.monotonic() - heard > self.patience:
                    raise psycopg.OperationalError(f"no answer for {self.patience:.3g} seconds")
        except StopIteration as end:
            return end.value


def connect(url: Url) -> Connection:
    try:
        given = conninfo_to_dict(url.whole) if url.whole else None
    except (psycopg.Error, UnicodeError):
        # Its text quotes the address.
        given = None
    if given is None:
        raise StoreError(f"{url.shown}: {MALFORMED}, and use only libpq's options")
    defaults = {name: value for name, value in _DEFAULTS.items() if _VARIABLES.get(name, "") not in os.environ}
    options: dict[str, Any] = {**defaults, **given, "client_encoding": "UTF8"}
    try:
        # A transaction pooler, such as Supabase's, keeps no prepared statement.
        db = Connection.connect(autocommit=True, prepare_threshold=None, **options)
    except UnicodeError:
        raise StoreError(f"{url.shown}: its host is not a valid name") from None
    if (encoding := db.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII", None):
        db.close()
        raise StoreError(f"{url.shown}: the database's encoding is {encoding}, which cannot hold all text; use UTF8")
    return db
