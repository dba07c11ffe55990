"""What can be kept or cut on its own: a line, a sentence, a record, a picture or a whole exchange."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple


@dataclass(eq=False, slots=True)
class Piece:
    """`parent` is what the piece cannot be read without, such as its record's id or its function's first line.

    A piece that starts out `kept` stays for as long as its exchange does.
    """

    text: str
    parent: Piece | None = None
    kept: bool = False
    before: Piece | None = None
    after: Piece | None = None
    exchange: Piece | None = None
    # Whether it opens a JSON value, which needs a marker until all of it is kept, and whether it says nothing else.
    opens: bool = False
    hollow: bool = False
    # Tokens, roughly: its own, and those of the marker that would stand for it. An outline gives the latter in markers.
    cost: float = 0.0
    gap_cost: float = 1.0
    # What it is worth whatever else is kept, and the terms that count only where nothing else says them.
    worth: float = 0.0
    terms: Collection[bytes] = ()
    # A factor on both, for how close it is to the latest turns.
    relevance: float = 1.0
    # How many pieces cannot be kept without it.
    dependants: int = 0

    def price(self) -> float:
        """The tokens that keeping it adds: it may split a gap in two, or close one."""
        gaps = (self.before is not None and not self.before.kept) + (self.after is not None and not self.after.kept)
        return self.cost + (gaps - 1) * self.gap_cost


class Outline(NamedTuple):
    """A text in pieces. `render` gives the kept ones, with a marker for each gap."""

    pieces: list[Piece]
    render: Callable[[], str]


def link(pieces: Sequence[Piece]) -> None:
    for first, second in pairwise(pieces):
        first.after, second.before = second, first
