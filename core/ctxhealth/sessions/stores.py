"""Finding the store that a user means."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from weakref import WeakValueDictionary

from ctxhealth.model.errors import InputError, StoreError
from ctxhealth.model.store import Params, QueryResult, Store
from ctxhealth.plugins.registry import first

DEFAULT_FOLDER = ".ctxhealth"
StoreChoice = str | os.PathLike[str] | None

# The runtime adds one, so that a reader sees what this process has only queued so far.
before_reading: list[Callable[[str], object]] = []
_stores: WeakValueDictionary[str, Store] = WeakValueDictionary()


def locate(store: StoreChoice) -> str:
    """An absolute path or a URL, which may hold a password: show `Store.location` instead. Touches no file."""
    if store is None:
        return _locate_default(os.environ.get("CTXHEALTH_STORE") or DEFAULT_FOLDER)
    if not isinstance(store, str | os.PathLike) or not os.fspath(store):
        raise InputError(f"expected the path of a folder or a URL, got {store!r}", "store")
    if isinstance(store, str) and "://" in store:
        return store.strip()
    # It would become a folder's name, and so appear in messages.
    if isinstance(store, str) and re.search(r"(^|\s)password\s*=|^postgres(ql)?:", store):
        raise InputError("write a database's address as postgresql://user:password@host/database", "store")
    try:
        path = Path(os.path.normpath(Path(store).expanduser().absolute()))
    except (OSError, RuntimeError) as error:
        raise InputError(f"{os.fspath(store)}: {error}", "store") from None
    return str(path.parent if path.name == "history.duckdb" else path)


@functools.cache
def _locate_default(name: str) -> str:
    """Cached, so that the store stays where it is when the process changes folder."""
    return locate(name)


def open_store(location: str) -> Store:
    store = _stores.get(location) or first("ctxhealth_store", location=location)
    if store is None:
        # The rest of a URL may hold a password.
        raise StoreError(f"no installed plugin provides a store for {location.partition('://')[0]}:// addresses")
    return _stores.setdefault(location, store)


def open_for_reading(store: StoreChoice) -> Store:
    location = locate(store)
    for prepare in before_reading:
        prepare(location)
    return open_store(location)


def sql(query: str, params: Params = None, *, store: StoreChoice = None) -> QueryResult:
    """Run one DuckDB query over the views `sessions`, `steps`, `messages`, `tool_calls`, `findings` and others.

    It sees all that this process has recorded, and works while another program holds the file.
    """
    if not isinstance(query, str):
        raise InputError(f"expected a string, got {type(query).__name__}", "query")
    return open_for_reading(store).query(query, params)
