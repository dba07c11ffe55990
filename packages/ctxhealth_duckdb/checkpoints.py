"""The local store's checkpoints."""

from __future__ import annotations

import functools
import json
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence

from ctxhealth.model.checkpoints import Address, Contents, Entry, Piece, Write
from ctxhealth_duckdb import schema
from ctxhealth_duckdb.durable_file import DurableFile
from ctxhealth_duckdb.folder import Folder
from ctxhealth_duckdb.pieces import PieceReader, new_pieces

_CONDITIONS = {"thread": "AND thread = :thread", "namespace": "AND namespace = :namespace", "id": "AND id <= :id"}
_json = json.JSONEncoder(separators=(",", ":")).encode


class LocalCheckpoints:
    def __init__(self, folder: Folder) -> None:
        self._file = DurableFile(folder, "checkpoints.sqlite", tables="checkpoint_tables")
        self._reader = PieceReader(str(self._file.path))

    def put(self, entry: Entry, values: Collection[Piece]) -> None:
        row = (*entry.address, entry.parent, entry.run, entry.hidden, _json(entry.channels), entry.kind, entry.data)
        with self._file.transaction(writing=True) as db:
            _add_pieces(db, entry.address.thread, values)
            db.execute(_sql("add_checkpoint"), row)

    def put_writes(self, address: Address, writes: Sequence[Write]) -> None:
        rows = [(*address, each.task, each.position, each.path, each.channel, each.value.key) for each in writes]
        with self._file.transaction(writing=True) as db:
            _add_pieces(db, address.thread, [each.value for each in writes])
            db.executemany(_sql("add_write"), rows)

    def entries(
        self,
        thread: str | None = None,
        namespace: str | None = None,
        *,
        up_to: str | None = None,
        limit: int | None = None,
        hidden: bool = False,
    ) -> list[Entry]:
        if not self._file.exists():
            return []
        given = {"thread": thread, "namespace": namespace, "id": up_to}
        conditions = " ".join(_CONDITIONS[name] for name, value in given.items() if value is not None)
        params = {**given, "hidden": hidden, "limit": -1 if limit is None else limit}
        with self._file.transaction(writing=False) as db:
            rows = db.execute(_sql("entries").format(conditions=conditions), params).fetchall()
        return [
            Entry(Address(*address), parent, run, kind, data, json.loads(channels), bool(is_hidden))
            for *address, parent, run, is_hidden, channels, kind, data in rows
        ]

    def contents(self, addresses: Sequence[Address], channels: Collection[str] | None = None) -> list[Contents | None]:
        if not self._file.exists():
            return [None] * len(addresses)
        with self._file.transaction(writing=False) as db:
            return [self._contents(db, address, channels) for address in addresses]

    def threads_of(self, runs: Collection[str]) -> list[str]:
        if not self._file.exists():
            return []
        with self._file.transaction(writing=False) as db:
            return [thread for (thread,) in db.execute(_sql("threads_of"), [_json(list(runs))])]

    def remove(self, thread: str, erase: Collection[Address], hide: Collection[Address]) -> None:
        if self._file.exists():
            with self._file.transaction(writing=True) as db:
                _run(db, "hide", hide)
                _run(db, "erase", erase)
                db.execute(_sql("sweep"), {"thread": thread})
            self._file.empty_log()

    def remove_thread(self, thread: str) -> None:
        if self._file.exists():
            with self._file.transaction(writing=True) as db:
                _run(db, "remove_thread", [(thread,)])
            self._file.empty_log()

    def holding(self, threads: Collection[str]) -> set[str]:
        """Those of the threads that have anything stored."""
        if not self._file.exists():
            return set()
        with self._file.transaction(writing=False) as db:
            return {thread for (thread,) in db.execute(_sql("holding"), [_json(list(threads))])}

    def erase(self, threads: Collection[str]) -> None:
        if self._file.exists():
            with self._file.transaction(writing=True) as db:
                _run(db, "remove_thread", [(thread,) for thread in threads])
            self._file.scrub()

    def copy_thread(self, source: str, target: str) -> None:
        if self._file.exists():
            with self._file.transaction(writing=True) as db:
                _run(db, "copy_thread", [{"thread": source, "target": target}])

    def _contents(self, db: sqlite3.Connection, address: Address, channels: Collection[str] | None) -> Contents | None:
        if (row := db.execute(_sql("channels"), address).fetchone()) is None:
            return None
        keys = {name: key for name, key in json.loads(row[0]).items() if channels is None or name in channels}
        writes = [each for each in db.execute(_sql("writes"), address) if channels is None or each[3] in channels]
        wanted = {*keys.values(), *(each[4] for each in writes)}
        found = self._reader.read(address.thread, wanted, functools.partial(_fetch_pieces, db))
        return Contents(
            {name: found[key] for name, key in keys.items()},
            [Write(path, task, position, channel, found[key]) for path, task, position, channel, key in writes],
        )


def _fetch_pieces(db: sqlite3.Connection, thread: str, keys: list[str]) -> list[tuple[str, str, list[str], bytes]]:
    rows = db.execute(_sql("pieces"), [thread, _json(keys)])
    return [(key, kind, json.loads(children), data) for key, kind, children, data in rows]


def _add_pieces(db: sqlite3.Connection, thread: str, pieces: Iterable[Piece]) -> None:
    def missing(keys: list[str]) -> Iterable[str]:
        [(found,)] = db.execute(_sql("missing_pieces"), {"thread": thread, "keys": _json(keys)})
        return map(str, json.loads(found))

    new = new_pieces(pieces, missing)
    rows = [(thread, key, kind, _json([each.key for each in children]), data) for key, kind, data, children in new]
    db.executemany(_sql("add_piece"), rows)


def _run(db: sqlite3.Connection, name: str, rows: Collection[Sequence[str] | Mapping[str, str]]) -> None:
    for statement in _sql(name).split(";"):
        db.executemany(statement, rows)


@functools.cache
def _sql(name: str) -> str:
    return schema.named_statements(schema.script("checkpoint_statements"))[name].strip().removesuffix(";")
