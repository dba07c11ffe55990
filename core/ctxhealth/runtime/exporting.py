"""Handing what happens in a session to the exporters that plugins offer."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ctxhealth.model.trace import TracedCall, TracedTool
from ctxhealth.plugins.faults import note_fault
from ctxhealth.plugins.registry import collect
from ctxhealth.runtime.events import Origin
from ctxhealth.sessions.capture import Capture
from ctxhealth.sessions.episodes import Notice


class RunEnd(NamedTuple):
    error: str | None


Item = TracedCall | TracedTool | Notice | RunEnd


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """One `item`, unmasked. `run` is unique within the process, and `at` is in seconds since 1970."""

    session_id: str
    run: int
    framework: str | None
    tags: tuple[str, ...]
    capture: Capture
    at: float
    item: Item


class Exporter(Protocol):
    def export(self, record: Record) -> None:
        """Called on the recording thread, so it must not wait."""

    def flush(self, timeout: float) -> bool:
        """Wait until all is sent, and say whether it is."""


_used: dict[int, Exporter] = {}


def exporters() -> list[Exporter]:
    found = collect("ctxhealth_exporters")
    _used.update((id(each), each) for each in found)
    return found


def export(targets: Iterable[Exporter], origin: Origin, at: float, item: Item) -> None:
    for target in targets:
        record = Record(
            session_id=origin.session_id,
            run=origin.number,
            framework=origin.framework,
            tags=origin.tags,
            capture=origin.capture,
            at=at,
            item=item,
        )
        try:
            target.export(record)
        except Exception as error:
            note_fault(f"exporter {type(target).__name__} failed", error)


def flush_exporters(deadline: float) -> bool:
    sent = True
    for target in [*_used.values()]:
        try:
            sent &= target.flush(max(deadline - time.monotonic(), 0))
        except Exception as error:
            note_fault(f"exporter {type(target).__name__} failed", error)
            sent = False
    return sent
