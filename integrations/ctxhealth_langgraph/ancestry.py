"""A delta channel keeps no value, and is rebuilt from its ancestors' writes back to one that holds a snapshot."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from ctxhealth.model.checkpoints import Address, Checkpoints, Entry

# Most walks end within a hundred or two checkpoints, at a snapshot.
_PAGE = 64

Find = Callable[[Address], Entry | None]


def delta_channels(checkpoint: Mapping[str, Any], metadata: Mapping[str, Any]) -> set[str]:
    """Those that have been written to since their last snapshot."""
    return set(metadata.get("counters_since_delta_snapshot") or ()) & set(checkpoint["channel_versions"])


def finder(store: Checkpoints) -> Find:
    """Looks checkpoints up a page at a time, hidden ones included."""
    page: dict[Address, Entry] = {}

    def find(address: Address) -> Entry | None:
        if address not in page:
            found = store.entries(address.thread, address.namespace, up_to=address.id, limit=_PAGE, hidden=True)
            page.update({each.address: each for each in found})
        return page.get(address)

    return find


def ancestors(entry: Entry, channels: Collection[str], find: Find) -> Iterator[tuple[Entry, frozenset[str]]]:
    """Newest first, each with the channels that it contributes to."""
    remaining, visited = frozenset(channels), {entry.address.id}
    while remaining and entry.parent and entry.parent not in visited:
        visited.add(entry.parent)
        if (parent := find(entry.address._replace(id=entry.parent))) is None:
            return
        yield parent, remaining
        entry, remaining = parent, remaining.difference(parent.channels)


def needed_by(kept: Mapping[Address, Collection[str]], entries: Sequence[Entry]) -> set[Address]:
    """The ancestors from which the delta channels of the kept checkpoints are rebuilt."""
    by_address = {each.address: each for each in entries}
    needed: dict[Address, frozenset[str]] = {}
    for address, channels in kept.items():
        for ancestor, remaining in ancestors(by_address[address], channels, by_address.get):
            known = needed.get(ancestor.address, frozenset())
            if remaining <= known:
                break
            needed[ancestor.address] = known | remaining
    return set(needed)
