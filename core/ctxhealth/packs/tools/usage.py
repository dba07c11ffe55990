"""How often recorded sessions offered and called each tool."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ctxhealth.formats.tools import read_tools
from ctxhealth.sessions.stores import StoreChoice, open_for_reading

_QUERY = Path(__file__).with_name("usage.sql")


class ToolUsage(NamedTuple):
    """By tool name: the steps that offered it, and the calls to it."""

    offers: Counter[str]
    calls: Counter[str]


def recorded_usage(store: StoreChoice) -> ToolUsage:
    usage = ToolUsage(Counter(), Counter())
    for offered, called, times in open_for_reading(store).query(_QUERY.read_text(encoding="utf-8")).fetchall():
        if offered is None:
            usage.calls[called] += times
        else:
            usage.offers.update({tool.name: times for tool in read_tools(json.loads(offered)) or ()})
    return usage
