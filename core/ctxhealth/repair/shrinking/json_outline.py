"""JSON in pieces. What is left is still JSON, and a field that stays has its record's name or id beside it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ctxhealth.repair.shrinking.json_text import COMPACT, SPACED, Data, Number, write
from ctxhealth.repair.shrinking.markers import CUT_KEY, GAP
from ctxhealth.repair.shrinking.pieces import Outline, Piece, link
from ctxhealth.repair.shrinking.tables import HEADINGS, ROWS, columns_of
from ctxhealth.repair.shrinking.text_outline import text_outline

# A flat record or an argument up to this many characters stays or goes as a whole.
WHOLE = 160
# So does any value this short, whatever it holds.
SMALL = 60
# Neighbouring values go together until they are longer than a marker.
SHORTEST_PIECE = 16
# A longer value does not name its record, and a record needs few names.
LONGEST_NAME, MOST_NAMES = 80, 4

_NAMING = re.compile(r"\W?(?:id|key|name|title|path|status|error)", re.IGNORECASE)
_ID = re.compile(r".*(?:[_ -]id|[a-z]I[dD])")
_CUT_ITEM = f'"{GAP}"'

_Render = Callable[[], str]


class _Member(NamedTuple):
    """`text` is shown while `piece` is kept, followed by `rest` where the value has pieces of its own."""

    piece: Piece
    text: str
    rest: _Render | None = None

    def shown(self) -> str:
        return self.text + self.rest() if self.rest else self.text


def json_outline(data: Data, grain: int, *, arguments: bool) -> Outline:
    """`arguments` keep all their top-level keys, their short values, and the start of each long text."""
    builder = _Builder(grain, SPACED if arguments else COMPACT)
    head = Piece("", kept=arguments)
    render = builder.divide(data, head, 0, ())
    return Outline(builder.pieces, lambda: render() if head.kept else GAP)


class _Builder:
    def __init__(self, grain: int, separators: tuple[str, str]) -> None:
        self.pieces: list[Piece] = []
        self._grain, self._separators = grain, separators

    def divide(self, data: Data, head: Piece, level: int, columns: Sequence[str]) -> _Render:
        """Adds the pieces of a value under `head`, and gives the way to write what is left of it."""
        comma, colon = self._separators
        self.pieces.append(head)
        head.opens = head.hollow = True
        if isinstance(data, tuple):
            keys = [key for key, _ in data]
            labels = [write(key) + colon for key in keys]
            fields = self._members(labels, keys, [value for _, value in data], head, level, columns_of(data) or ())
            for field in fields:
                field.piece.gap_cost = 0
            return lambda: f"{{{comma.join(_fields(fields, write(CUT_KEY) + colon + _CUT_ITEM))}}}"
        if isinstance(data, list):
            is_rows = head.text.startswith(f'"{ROWS}"')
            names = columns if not is_rows and len(columns) == len(data) else ()
            items = self._members([""] * len(data), names, data, head, level, columns if is_rows else ())
            link(list(dict.fromkeys(item.piece for item in items if item.piece is not head)))
            return lambda: f"[{comma.join(_items(items, in_columns=bool(names)))}]"
        outline = text_outline(str(data), self._grain, head)
        outline.pieces[0].kept = head.kept and len(outline.pieces[0].text) <= WHOLE
        self.pieces += outline.pieces
        return lambda: write(outline.render())

    def _members(
        self,
        labels: Sequence[str],
        names: Sequence[str],
        values: Sequence[Data],
        head: Piece,
        level: int,
        columns: Sequence[str],
    ) -> list[_Member]:
        comma = self._separators[0]
        fixed = head.kept and level == 0
        naming = _naming(names, values)
        members: list[_Member] = []
        group: Piece | None = None
        for place, (label, value) in enumerate(zip(labels, values, strict=True)):
            text = label + write(value, self._separators)
            is_plain = not isinstance(value, list | tuple)
            if value == GAP and not fixed and (not label or names[place] == CUT_KEY):
                # An earlier pass left it. It is never kept, so it joins the gaps beside it.
                group, piece = None, Piece(GAP)
            elif place in naming or (fixed and len(text) <= WHOLE):
                piece = head
                head.text += text + comma
                head.hollow &= bool(names) and names[place] in HEADINGS
            elif self._divides(value, len(text)):
                group, piece = None, Piece(label, head, kept=fixed)
                members.append(_Member(piece, label, self.divide(value, piece, level + 1, columns)))
                continue
            elif group and len(group.text) < max(SHORTEST_PIECE * is_plain, self._grain // 2):
                piece = group
                group.text += text + comma
            else:
                group = piece = Piece(text + comma, head, kept=fixed)
                self.pieces.append(piece)
            members.append(_Member(piece, text))
        return members

    def _divides(self, value: Data, length: int) -> bool:
        if length <= max(SMALL, self._grain) or not value or isinstance(value, bool | Number):
            return False
        if length > WHOLE or isinstance(value, str):
            return length > WHOLE
        inner = value if isinstance(value, list) else [item for _, item in value]
        return any(isinstance(item, list | tuple) for item in inner)


def _naming(names: Sequence[str], values: Sequence[Data]) -> set[int]:
    """The places of the fields that say which record this is: the first, its own id, and any name."""
    short = [place for place, value in enumerate(values[: len(names)]) if _is_name(value)]
    ids = [place for place in short if names[place].lower() == "id" or _ID.fullmatch(names[place])]
    named = [place for place in short if place == 0 or _NAMING.fullmatch(names[place])]
    return {*(ids[:1] + named)[:MOST_NAMES], *(place for place, name in enumerate(names) if name in HEADINGS)}


def _is_name(value: Data) -> bool:
    return isinstance(value, str) and len(value) <= LONGEST_NAME and value != GAP


def _items(members: Sequence[_Member], *, in_columns: bool) -> list[str]:
    """In a row every cut cell before a kept one leaves a marker, so that the kept ones stay under their columns."""
    shown: list[str] = []
    for member in members:
        text = member.shown() if member.piece.kept else _CUT_ITEM
        if in_columns or text != _CUT_ITEM or shown[-1:] != [_CUT_ITEM]:
            shown.append(text)
    while shown[-2:] == [_CUT_ITEM, _CUT_ITEM]:
        shown.pop()
    return shown


def _fields(members: Sequence[_Member], filler: str) -> list[str]:
    """One marker stands for all the cut fields, since a second would repeat its key."""
    shown = [member.shown() for member in members if member.piece.kept]
    return shown if len(shown) == len(members) else [*shown, filler]
