"""What a graph's saver needs from a store. The store never interprets the bytes that it keeps."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

# 144 bits, which base64 spells without padding.
_KEY_BYTES = 18


class Piece(NamedTuple):
    """Part of a value. `key` is a hash of all the rest, so a thread keeps equal pieces once."""

    key: str
    kind: str
    data: bytes
    children: tuple[Piece, ...]


def piece(kind: str, data: bytes, children: Sequence[Piece] = ()) -> Piece:
    hashed = hashlib.sha256(f"{kind}\n{','.join([child.key for child in children])}\n".encode())
    hashed.update(data)
    return Piece(base64.b64encode(hashed.digest()[:_KEY_BYTES]).decode(), kind, data, tuple(children))


class Address(NamedTuple):
    """Within a thread and a namespace, later checkpoints have greater ids."""

    thread: str
    namespace: str
    id: str


class Entry(NamedTuple):
    """A checkpoint without its values, which `channels` names by key.

    A `hidden` one has been deleted, and stays only because a later one is rebuilt from it.
    """

    address: Address
    parent: str | None
    run: str | None
    kind: str
    data: bytes
    channels: Mapping[str, str]
    hidden: bool = False


class Write(NamedTuple):
    """What a task wrote after a checkpoint. Written again, it is replaced only if its `position` is negative."""

    path: str
    task: str
    position: int
    channel: str
    value: Piece


class Contents(NamedTuple):
    """`writes` are in order of path, task and position."""

    values: dict[str, Piece]
    writes: list[Write]


class Checkpoints(Protocol):
    """Safe to use from several threads and processes. A change is atomic, and durable once its method returns.

    Every method raises `StoreError` on failure. Reading creates nothing.
    """

    def put(self, entry: Entry, values: Collection[Piece]) -> None:
        """Add or replace a checkpoint, with the pieces that its channels name."""

    def put_writes(self, address: Address, writes: Sequence[Write]) -> None:
        """Writes may arrive before their checkpoint."""

    def entries(
        self,
        thread: str | None = None,
        namespace: str | None = None,
        *,
        up_to: str | None = None,
        limit: int | None = None,
        hidden: bool = False,
    ) -> list[Entry]:
        """Newest first, from the id `up_to` down. None means any. `hidden` includes the hidden ones."""

    def contents(self, addresses: Sequence[Address], channels: Collection[str] | None = None) -> list[Contents | None]:
        """Each checkpoint's values and writes, of these channels or of all. None for one that is gone."""

    def threads_of(self, runs: Collection[str]) -> list[str]: ...

    def remove(self, thread: str, erase: Collection[Address], hide: Collection[Address]) -> None:
        """Erase checkpoints with their writes, and every piece that nothing else in the thread uses."""

    def remove_thread(self, thread: str) -> None: ...

    def copy_thread(self, source: str, target: str) -> None: ...
