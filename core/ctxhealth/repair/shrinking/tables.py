"""Uniform records as a table, which is still JSON and names each field once."""

from __future__ import annotations

from collections.abc import Sequence

from ctxhealth.repair.shrinking.json_text import Data, Record
from ctxhealth.repair.shrinking.markers import CUT_KEY

COLUMNS, ROWS = "$columns", "$rows"
# Fields that are the same in every row, which are written once.
SHARED = "$in_every_row"
# Records that were the values of an object have their keys in the first column, unless a field repeats them.
KEY, KEYED_BY = "$key", "$keyed_by"
HEADINGS = (KEYED_BY, SHARED, COLUMNS)
# A table has to spare about this many fields their names to pay for its own headings.
FEWEST_SPARED = 5


def tabulated(data: Data) -> Data:
    """The data with each run of records that have the same fields, in the same order, as a table."""
    if isinstance(data, list):
        return _table(data, None) or [_inner(item) for item in data]
    if isinstance(data, tuple):
        table = _table([value for _, value in data], [key for key, _ in data])
        return table or tuple((key, _inner(value)) for key, value in data)
    return data


def columns_of(record: Record) -> list[str] | None:
    """The column names, if the record is one of our tables."""
    match record:
        case (*_, ("$columns", list(names)), ("$rows", list())):
            return [str(name) for name in names]
    return None


def _inner(data: Data) -> Data:
    return data if isinstance(data, str) else tabulated(data)


def _table(items: Sequence[Data], keys: list[str] | None) -> Record | None:
    columns = _columns(items) if len(items) > 1 else None
    if columns is None or (len(items) - 1) * len(columns) < FEWEST_SPARED:
        return None
    headings: list[tuple[str, Data]] = []
    if keys is not None:
        if field := next((name for name, cells in columns if _same(cells, keys)), None):
            headings.append((KEYED_BY, field))
        else:
            columns.insert(0, (KEY, keys))
    # The first column stays, so that no row is empty.
    shared = {name: cells[0] for name, cells in columns[1:] if _same(cells, [cells[0]] * len(cells))}
    if len(shared) * (len(items) - 1) >= FEWEST_SPARED:
        headings.append((SHARED, tuple(shared.items())))
        columns = [(name, cells) for name, cells in columns if name not in shared]
    rows: list[Data] = [list(row) for row in zip(*(map(_inner, cells) for _, cells in columns), strict=True)]
    return (*headings, (COLUMNS, [name for name, _ in columns]), (ROWS, rows))


def _same(cells: Sequence[Data], others: Sequence[Data]) -> bool:
    """Whether they are the same plain values. The number 1 and the text "1" compare equal here, but are not."""
    return all(
        type(cell) is type(other) and not isinstance(cell, list | tuple) and cell == other
        for cell, other in zip(cells, others, strict=True)
    )


def _columns(items: Sequence[Data]) -> list[tuple[str, Sequence[Data]]] | None:
    """Each field's name and values. A field that is itself uniform gives columns named `field.inner`."""
    if not isinstance(first := items[0], tuple) or not first:
        return None
    names = [name for name, _ in first]
    records = [item for item in items if isinstance(item, tuple) and [name for name, _ in item] == names]
    # A dot in a name would read as nesting, and a repeated name as one field.
    if len(records) < len(items) or len(set(names)) < len(names) or any("." in name for name in names):
        return None
    if not {KEY, COLUMNS, CUT_KEY}.isdisjoint(names):
        return None  # What an earlier pass wrote stays as it is.
    columns: list[tuple[str, Sequence[Data]]] = []
    for place, name in enumerate(names):
        cells = [record[place][1] for record in records]
        inner = _columns(cells)
        columns += [(f"{name}.{field}", values) for field, values in inner] if inner else [(name, cells)]
    return columns
