"""The shared store's checkpoints. They go straight to the server and never to the spool: a graph reads them back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ctxhealth.model.checkpoints import Address, Contents, Entry, Piece, Write
from ctxhealth_duckdb.pieces import PieceReader, new_pieces
from ctxhealth_postgres.server import Server, Transaction
from ctxhealth_postgres.statements import columns, escaped, unescaped


class SharedCheckpoints:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._reader = PieceReader(server.url.shown)

    def put(self, entry: Entry, values: Collection[Piece]) -> None:
        channels = [*map(escaped, entry.channels)], [*entry.channels.values()]
        row = _escaped(*entry.address, entry.parent, entry.run, entry.hidden, *channels, entry.kind, entry.data)
        with self._server.writing() as tx:
            _add_pieces(tx, entry.address.thread, values)
            tx.run("add_checkpoint", row)

    def put_writes(self, address: Address, writes: Sequence[Write]) -> None:
        # One statement cannot write a row twice.
        latest: dict[tuple[str, int], Write] = {}
        for each in writes:
            if each.position < 0 or (each.task, each.position) not in latest:
                latest[each.task, each.position] = each
        rows = [_escaped(*place, each.path, each.channel, each.value.key) for place, each in latest.items()]
        if rows:
            with self._server.writing() as tx:
                _add_pieces(tx, address.thread, [each.value for each in latest.values()])
                tx.run("add_writes", [*_escaped(*address), *columns(rows)])

    def entries(
        self,
        thread: str | None = None,
        namespace: str | None = None,
        *,
        up_to: str | None = None,
        limit: int | None = None,
        hidden: bool = False,
    ) -> list[Entry]:
        given = dict(zip(("thread", "namespace", "id"), _escaped(thread, namespace, up_to), strict=True))
        rows = self._server.read("entries", {**given, "hidden": hidden, "limit": limit})
        return [
            Entry(Address(*address), parent, run, kind, data, _channels(names, keys), is_hidden)
            for *address, parent, run, is_hidden, names, keys, kind, data in map(_unescaped, rows)
        ]

    def contents(self, addresses: Sequence[Address], channels: Collection[str] | None = None) -> list[Contents | None]:
        """Takes as many queries for a thread's whole history as for one checkpoint."""
        values: dict[tuple[str, ...], dict[str, str]] = {}
        writes = defaultdict(list)
        wanted: dict[str, set[str]] = defaultdict(set)
        with self._server.reading() as tx:
            if tx is None or not addresses:
                return [None] * len(addresses)
            for *address, names, keys in tx.run("channels", _places(set(addresses))):
                held = {name: key for name, key in _channels(names, keys).items() if _among(name, channels)}
                values[tuple(address)] = held
                wanted[address[0]].update(held.values())
            for row in tx.run("writes", _places(set(addresses))):
                if row[:3] in values and _among(unescaped(row[6]), channels):
                    writes[row[:3]].append(_unescaped(row[3:]))
                    wanted[row[0]].add(row[7])
            found: dict[str, Piece] = {}
            for thread, each in wanted.items():
                found |= self._reader.read(thread, each, lambda *asked: tx.run("pieces", asked))
        return [
            Contents(
                {name: found[key] for name, key in values[place].items()},
                [Write(path, task, at, channel, found[key]) for path, task, at, channel, key in writes[place]],
            )
            if place in values
            else None
            for place in (_escaped(*address) for address in addresses)
        ]

    def threads_of(self, runs: Collection[str]) -> list[str]:
        return [unescaped(thread) for (thread,) in self._server.read("threads_of", [[*map(escaped, runs)]])]

    def remove(self, thread: str, erase: Collection[Address], hide: Collection[Address]) -> None:
        with self._server.writing() as tx:
            tx.take_turn("threads", escaped(thread))
            for name, addresses in ("hide", hide), ("erase", erase):
                if addresses:
                    tx.run(name, _places(addresses))
            tx.run("sweep", {"thread": escaped(thread)})

    def remove_thread(self, thread: str) -> None:
        with self._server.writing() as tx:
            remove_threads(tx, [thread])

    def copy_thread(self, source: str, target: str) -> None:
        with self._server.writing() as tx:
            tx.take_turn("threads", escaped(target))
            tx.run("copy_thread", {"thread": escaped(source), "target": escaped(target)})


def remove_threads(tx: Transaction, threads: Iterable[str]) -> None:
    names = [*map(escaped, threads)]
    tx.take_turn("threads", *names)
    tx.run("remove_threads", {"threads": names})


def _add_pieces(tx: Transaction, thread: str, pieces: Iterable[Piece]) -> None:
    thread = escaped(thread)
    # Or a sweep could take away a piece that was found to be there.
    tx.take_turn("threads", thread)
    new = new_pieces(
        pieces, lambda keys: [key for (key,) in tx.run("missing_pieces", {"thread": thread, "keys": keys})]
    )
    if rows := [(key, kind, " ".join(each.key for each in children), data) for key, kind, data, children in new]:
        tx.run("add_pieces", [thread, *columns(rows)])


def _among(channel: str, channels: Collection[str] | None) -> bool:
    return channels is None or channel in channels


def _channels(names: list[str], keys: list[str]) -> dict[str, str]:
    return dict(zip(map(unescaped, names), keys, strict=True))


def _places(addresses: Iterable[Address]) -> list[list[Any]]:
    return columns([_escaped(*each) for each in addresses])


def _escaped(*values: Any) -> tuple[Any, ...]:
    return tuple(escaped(each) if isinstance(each, str) else each for each in values)


def _unescaped(row: Iterable[Any]) -> list[Any]:
    return [unescaped(each) if isinstance(each, str) else each for each in row]
