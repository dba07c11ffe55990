"""Reading a file's JSON values as OTLP spans or as a Claude Code log."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from ctxhealth.formats.traces.claude_code import Log, is_entry
from ctxhealth.formats.traces.otlp import Span, is_otlp, spans_in
from ctxhealth.formats.traces.spans import traces_of
from ctxhealth.model.errors import InputError
from ctxhealth.model.trace import Trace
from ctxhealth.sessions.traces import merged
from ctxhealth_cli.files import Value, json_values, label

Values = Iterator[Value | InputError]


def sniffed(name: str) -> tuple[bool, Values]:
    """Whether a file holds traces, and all of its values. Reads no further than it takes to tell."""
    values, seen = json_values(name), []
    for value in values:
        seen.append(value)
        if isinstance(value, Value):
            if is_otlp(value.data) or any(map(is_entry, _entries(value.data))):
                return True, chain(seen, values)
            if not _is_bookkeeping(value.data):
                break
    return False, chain(seen, values)


@dataclass(slots=True)
class Traces:
    """Gathers from any number of files, since a session may be spread over several."""

    _spans: list[Span] = field(default_factory=list)
    _logged: list[Trace] = field(default_factory=list)

    def read(self, name: str, values: Iterable[Value | InputError]) -> list[InputError]:
        """Returns what was wrong. Each span stands alone, but a log is used only up to its first bad line."""
        log, errors = Log(), []
        for value in values:
            if isinstance(value, InputError):
                errors.append(value)
                continue
            try:
                if is_otlp(value.data):
                    self._spans += spans_in(value.data)
                elif not errors:
                    # With a message missing, the rest would show faults that the conversation never had.
                    for entry in _entries(value.data):
                        log.add(entry)
            except InputError as error:
                errors.append(error.within(f"line {value.line}"))
        self._logged += log.traces()
        return [error.within(label(name)) for error in errors]

    def sessions(self) -> list[Trace]:
        return merged([*traces_of(self._spans), *self._logged])


def _entries(data: object) -> list[object]:
    """A log's lines may have been gathered into one list."""
    return data if isinstance(data, list) else [data]


def _is_bookkeeping(data: object) -> bool:
    return isinstance(data, dict) and "type" in data and not data.keys() & {"role", "messages"}
