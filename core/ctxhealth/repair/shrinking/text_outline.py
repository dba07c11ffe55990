"""Code, logs, listings and prose in pieces: lines, and the sentences of long lines."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from ctxhealth.repair.shrinking.markers import GAP, merged
from ctxhealth.repair.shrinking.pieces import Outline, Piece, link

# A line of code or of a log is no longer. A longer one is a paragraph, or data on one line.
LONGEST_LINE = 240
# A shorter line, such as `else:` or a bracket, costs less than the marker that would replace it.
SHORTEST_LINE = 10
# Deeper nesting says little more about where a line belongs.
MAX_NESTING = 4
# Fewer lines may all have commas by chance.
FEWEST_ROWS = 5

# Text that was printed as a string literal has its line ends escaped.
_ESCAPED_LINE = re.compile(r"(?<=\\n)")
# Where a record starts in data that was printed on one line, or inside a string.
_RECORD = re.compile(r"(?=\{)(?:(?<=\[)|(?<=\},)|(?<=\}, ))")
_CLAUSE = re.compile(
    rf".{{30,{LONGEST_LINE}}}?(?:[.!?]\s+|[\u3002\uff01\uff1f]|\}}, ?|\Z)|.{{1,{LONGEST_LINE}}}(?:\Z|, |,(?=\"))"
    rf"|.{{1,{LONGEST_LINE}}}\s|.{{1,{2 * LONGEST_LINE}}}?(?:\s|\Z)|.{{1,{LONGEST_LINE}}}",
    re.DOTALL,
)
# A viewer's line number, or the file and line that a search puts first.
MARGIN = re.compile(r" *\d+(?:\t|[:|\u2192-])|[\w./-]+\.\w+[:-]\d+[:-]")
_ERROR_SIGNS = (
    *("rror: ", 'rror"', "rror[", "Exception: ", "fatal:", "panic:", "ERROR", "ERR!", "FAIL", "FATAL"),
    *("failed", "Failed", "denied", "refused", "timed out", "not found", "No such "),
)
# Where a block may end, best first.
_BLOCK_ENDS = ("\n\n", "\n", "\\n", ". ", " ")


def reports_error(text: str) -> bool:
    return any(map(text.__contains__, _ERROR_SIGNS))


def text_outline(text: str, grain: int, parent: Piece | None = None, rules: Sequence[tuple[int, int]] = ()) -> Outline:
    """`grain` is the characters in a piece, or 0 for a line. The pieces that touch a span in `rules` are kept."""
    pieces = [Piece(block, parent) for block in _blocks(text, grain)] if grain else _nested(text, parent)
    if not grain:
        _head_tables(pieces)
    link(pieces)
    _keep(pieces, rules)
    return Outline(pieces, lambda: _render(pieces))


def _blocks(text: str, grain: int) -> Iterator[str]:
    """Lines that report an error are a block of their own."""
    start = 0
    while start < len(text):
        end = start + grain
        for mark in _BLOCK_ENDS if end < len(text) else ():
            if (found := text.rfind(mark, start + grain // 2, end)) >= 0:
                end = found + len(mark)
                break
        block, start = text[start:end], end
        if reports_error(block):
            yield from ("".join(lines) for _, lines in groupby(block.splitlines(keepends=True), reports_error))
        else:
            yield block


def _lines(text: str) -> Iterator[str]:
    for line in text.splitlines(keepends=True):
        if len(line) > LONGEST_LINE:
            yield from filter(None, _ESCAPED_LINE.split(line))
        else:
            yield line


def _nested(text: str, root: Piece | None) -> list[Piece]:
    """Each line's parent is the nearest one above it that is indented less."""
    pieces: list[Piece] = []
    above: list[tuple[int, Piece]] = []
    opening = ""
    for line in _lines(text):
        body = line[margin.end() :] if (margin := MARGIN.match(line)) else line
        said = body.strip()
        if said in ("{", "{\\n", "{\\\\n"):
            # A record printed over several lines is known by its first field.
            opening += line
            continue
        if not opening and pieces and len(said) < SHORTEST_LINE and len(pieces[-1].text) < LONGEST_LINE:
            pieces[-1].text += line
            continue
        indent = len(opening or body) - len((opening or body).lstrip())
        while above and above[-1][0] >= indent:
            above.pop()
        piece = Piece(opening + line, above[-1][1] if above else root)
        pieces.append(piece)
        if len(line) > LONGEST_LINE:
            first, *others = _clauses(line)
            piece.text = opening + first
            pieces += _in_records(piece, others)
        if len(above) < MAX_NESTING:
            above.append((indent, piece))
        opening = ""
    return [*pieces, Piece(opening, root)] if opening else pieces


def _clauses(line: str) -> Iterator[str]:
    for record in filter(None, _RECORD.split(line)):
        yield from _CLAUSE.findall(record) if len(record) > LONGEST_LINE else (record,)


def _in_records(first: Piece, clauses: Sequence[str]) -> Iterator[Piece]:
    """Each clause's parent is the start of its record, so that a value never seems to belong to an earlier one."""
    opened = [first]
    for clause in clauses:
        yield (piece := Piece(clause, opened[min(len(opened), MAX_NESTING) - 1]))
        change = clause.count("{") - clause.count("}")
        opened += [piece] * change
        del opened[max(len(opened) + min(change, 0), 1) :]


def _head_tables(pieces: Sequence[Piece]) -> None:
    """The rows of a Markdown table, or of a text that is all comma-separated, need the line that names the columns."""
    commas = pieces[0].text.count(",") if len(pieces) > FEWEST_ROWS else 0
    is_csv = commas > 0 and all(piece.text.count(",") >= commas for piece in pieces)
    for is_table, lines in groupby(pieces, lambda piece: is_csv or piece.text.startswith("|")):
        heading, *rows = lines
        for row in rows if is_table else ():
            if row.parent is heading.parent:
                row.parent = heading


def _keep(pieces: Sequence[Piece], spans: Sequence[tuple[int, int]]) -> None:
    pending = sorted(spans, reverse=True)
    start = 0
    for piece in pieces if pending else ():
        while pending and pending[-1][1] <= start:
            pending.pop()
        start += len(piece.text)
        piece.kept = bool(pending) and pending[-1][0] < start


def _render(pieces: Sequence[Piece]) -> str:
    shown: list[str] = []
    for piece in pieces:
        if piece.kept:
            shown.append(piece.text)
        elif piece.after is None:
            shown.append(GAP)
        elif piece.after.kept:
            # After a space, the marker and its line end are one token instead of two.
            lead = " " if shown and shown[-1].endswith("\n") else ""
            shown.append(lead + GAP + ("\n" if piece.text.endswith("\n") else " "))
    return merged("".join(shown))
