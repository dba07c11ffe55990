"""Registers the shared store."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ctxhealth.plugins.hooks import hookimpl

if TYPE_CHECKING:
    from ctxhealth.model.store import Store


@hookimpl
def ctxhealth_store(location: str) -> Store | None:
    if not re.match(r"postgres(ql)?(\+\w+)?://", location, re.IGNORECASE):
        return None

    from ctxhealth_postgres.store import PostgresStore

    return PostgresStore(location)
