"""A connection that gives up on a silent server. Importing this loads psycopg."""

from __future__ import annotations

import os
import selectors
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ctxhealth.model.errors import StoreError
from ctxhealth_postgres.url import MALFORMED, Url

# The address and libpq's variables prevail. The wait is less than an exit's for a recording thread that is stuck.
_DEFAULTS = {"connect_timeout": "3", "application_name": "ctxhealth", "keepalives_idle": "60"}
_VARIABLES = {"connect_timeout": "PGCONNECT_TIMEOUT", "application_name": "PGAPPNAME"}
# Unlike epoll, this needs no descriptor of its own; unlike select, it takes any. Windows lacks it.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)

Error = psycopg.Error
UndefinedTable = psycopg.errors.UndefinedTable


class Connection(psycopg.Connection[tuple[Any, ...]]):
    patience = 0.0

    def wait(self, gen: Any, *_: Any, **__: Any) -> Any:
        """No setting of the server or of TCP ends the wait for a frozen server, or for a proxy that has lost it.

        psycopg's generators yield the selector events that they need, and are sent those that came.
        """
        try:
            wanted = next(gen)
            with _Selector() as selector:
                selector.register(socket := self.pgconn.socket, wanted)
                while ready := selector.select(self.patience):
                    selector.modify(socket, gen.send(ready[0][1]))
        except StopIteration as end:
            return end.value
        raise psycopg.OperationalError(f"no answer for {self.patience:.3g} seconds")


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
