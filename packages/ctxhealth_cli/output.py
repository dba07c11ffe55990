"""Printing. Recorded text stays text: it is never read as markup, and a terminal never obeys it."""

from __future__ import annotations

import csv
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import date, datetime, time
from decimal import Decimal
from typing import TypeVar

from rich.console import Console
from rich.text import Text

from ctxhealth.model.finding import Finding, Severity
from ctxhealth.text.quoting import printable

GATE_FAILED = 1
BAD_INPUT = 2
_STYLES = {Severity.INFO: "cyan", Severity.WARNING: "yellow", Severity.CRITICAL: "bold red"}
# Wide enough that nothing is folded when the output goes to a file or a pipe.
_UNLIMITED = 100_000
# A spreadsheet evaluates a cell that starts so, in full width too, and may skip blanks first. One that splits rows at
# semicolons or tabs starts cells, and rows, inside what we quoted.
_FORMULA = re.compile(r"^(?=[\t\n])|(?:^|(?<=[;\t\n]))(?=[ \xa0\u3000\ufeff\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")

T = TypeVar("T")


def say(text: object = "", style: str = "") -> None:
    _console().print(Text(printable(str(text)), style), soft_wrap=True)


def complain(problem: object) -> None:
    print("ctxhealth:", printable(" ".join(str(problem).splitlines())), file=sys.stderr)


def say_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        headline, _, details = str(finding).partition("\n")
        say(headline, _STYLES[finding.severity])
        if details:
            say(details)
        if finding.cleared_at_step is not None:
            say(f"  It left the context at step {finding.cleared_at_step}.")


def say_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold")
    for at, name in enumerate(columns):
        is_number = any(type(row[at]) in (int, float, Decimal) for row in rows)
        table.add_column(Text(printable(name)), justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(_cell(value))) for value in row))
    console = _console()
    with console.capture() as rendered:
        console.print(table)
    print("\n".join(line.rstrip() for line in rendered.get().splitlines()))


def say_json(data: object) -> None:
    print(json.dumps(_jsonable(data), indent=2))


def say_csv(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_csv_cell, columns))
    writer.writerows(map(_csv_cell, row) for row in rows)


def one_line(name: str) -> str:
    """A name that cannot pass for several lines of our own."""
    return name.replace("\n", "\\n")


def busy(label: str) -> AbstractContextManager[object]:
    """Shows a spinner on the terminal."""
    return Console(stderr=True).status(label) if sys.stderr.isatty() else nullcontext()


def with_progress(items: Iterable[T], label: str) -> Iterator[T]:
    """Shows a count on the terminal while the items are gone through."""
    from rich.progress import Progress, SpinnerColumn, TextColumn

    columns = SpinnerColumn(), TextColumn("{task.description} {task.completed:,}", markup=False)
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task(label, total=None)
        for item in items:
            yield item
            progress.advance(task)


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else _UNLIMITED, highlight=False)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return "-" if value is None else str(value)


def _csv_cell(value: object) -> object:
    if value is None or isinstance(value, int | float | Decimal):
        return value
    plain = _jsonable(value)
    text = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    return _FORMULA.sub("'", printable(text.replace("\r\n", "\n")))


def _jsonable(value: object) -> object:
    match value:
        case dict():
            return {str(key): _jsonable(item) for key, item in value.items()}
        case list() | tuple():
            return [_jsonable(item) for item in value]
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case datetime() | date() | time():
            return value.isoformat()
        case str() | int() | None:
            return value
    return str(value)
