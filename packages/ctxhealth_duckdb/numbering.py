"""Tells a new write-ahead tier which step numbers the DuckDB file has used. Run as a program, like the fold."""

from __future__ import annotations

import os
import sys
from contextlib import closing
from pathlib import Path

from ctxhealth.model.errors import StoreError
from ctxhealth_duckdb import database
from ctxhealth_duckdb.folder import Folder
from ctxhealth_duckdb.reading import reading
from ctxhealth_duckdb.tail import Tail

_HEADS = """
SELECT session_id, max(step) + 1, coalesce(sum(input_tokens + output_tokens), 0), coalesce(sum(cost_usd), 0)
FROM steps GROUP BY session_id
"""


def _number(folder: Folder) -> None:
    with closing(Tail(folder)) as tail, database.connect() as db, reading(db, folder, tail):
        tail.number_from(db.execute(_HEADS).fetchall())


if __name__ == "__main__":
    os.umask(0o077)
    try:
        _number(Folder(Path(sys.argv[1])))
    except StoreError as error:
        sys.exit(str(error))
