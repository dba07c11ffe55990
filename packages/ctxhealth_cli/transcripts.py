"""Finding the transcripts among a file's JSON values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ctxhealth.formats.conversation import read
from ctxhealth.model.errors import InputError
from ctxhealth.model.trace import Trace
from ctxhealth.sessions.traces import last_context
from ctxhealth_cli.files import Value, label
from ctxhealth_cli.traces import Traces, Values, sniffed

NO_CONTENT = "no messages: the spans were exported without content, or it was cut short"
_MESSAGE_PLACE = re.compile(r"messages\[(\d+)\]")


class Transcript(NamedTuple):
    """`source` says where it is. `lines` has each message's line, in a file that holds one message per line.

    Of a session in a file of traces, `trace` is the whole and `data` its last context.
    """

    source: str
    data: Any
    lines: Sequence[int] = ()
    trace: Trace | None = None

    def placed(self, error: InputError) -> InputError:
        if self.lines and (found := _MESSAGE_PLACE.match(error.place)):
            error = error.within(f"line {self.lines[int(found[1])]}")
        return error.within(self.source)


def transcripts_in(name: str) -> Iterator[Transcript | InputError]:
    """Plain transcripts, or the sessions in OTLP JSON or a Claude Code log."""
    has_traces, values = sniffed(name)
    return traced_transcripts(name, values) if has_traces else plain_transcripts(label(name), values)


def traced_transcripts(name: str, values: Values) -> Iterator[Transcript | InputError]:
    traces = Traces()
    yield from (errors := traces.read(name, values))
    sessions = [trace for trace in traces.sessions() if trace.calls]
    for trace in sessions:
        source = label(name) + f": session {trace.session_id}" * (len(sessions) > 1)
        yield Transcript(source, last_context(trace), trace=trace)
    if not sessions and not errors:
        yield InputError("holds no model call", label(name))


def plain_transcripts(source: str, values: Values) -> Iterator[Transcript | InputError]:
    """A file holds one transcript, a list of them, one per line, or one message per line."""
    messages: list[Value] = []
    held: Value | None = None
    count = errors = 0
    for value in values:
        if isinstance(value, InputError):
            errors += 1
            yield value.within(source)
        elif messages or (not count and _is_message(value.data)):
            messages.append(value)
        else:
            # One value is kept back, as the only one in a file needs no line number.
            if held:
                yield from _split(f"{source}: line {held.line}", held.data)
            held, count = value, count + 1
    if held:
        yield from _split(f"{source}: line {held.line}" if count + errors > 1 else source, held.data)
    elif messages and not errors:
        # With a message missing, the rest would show faults that the conversation never had.
        yield Transcript(source, [each.data for each in messages], [each.line for each in messages])
    elif not errors:
        yield InputError("is empty", source)


def only_transcript(name: str) -> object:
    """The one transcript of a file, or the last context of its one session."""
    transcript = sole_transcript(name)
    if transcript.trace and not transcript.data["messages"]:
        raise transcript.placed(InputError(NO_CONTENT))
    return transcript.data


def sole_transcript(name: str) -> Transcript:
    """Checked here, so that an error names the file."""
    found = list(islice(transcripts_in(name), 2))
    for each in found:
        if isinstance(each, InputError):
            raise each
    if len(found) > 1 or isinstance(found[0], InputError):
        is_traced = any(isinstance(each, Transcript) and each.trace for each in found)
        several = "sessions, and one is needed; `ctxhealth import` stores each under its id"
        raise InputError(f"holds several {several if is_traced else 'transcripts, and one is needed'}", label(name))
    try:
        read(found[0].data)
    except InputError as error:
        raise found[0].placed(error) from None
    return found[0]


def _split(source: str, data: Any) -> Iterator[Transcript]:
    if isinstance(data, list) and data and (_is_record(data[0]) or _is_message_list(data[0])):
        yield from (Transcript(f"{source}: item {at}", _body(item)) for at, item in enumerate(data))
    else:
        yield Transcript(source, _body(data))


def _body(data: Any) -> Any:
    """A line of a provider's batch file wraps its request."""
    if isinstance(data, dict) and "messages" not in data:
        return next((data[key] for key in ("body", "params") if _is_record(data.get(key))), data)
    return data


def _is_record(data: object) -> bool:
    if not isinstance(data, dict):
        return False
    return "messages" in data or (
        not data.keys() & {"role", "type"} and bool(data.keys() & {"input", "body", "params"})
    )


def _is_message(data: object) -> bool:
    return isinstance(data, dict) and bool(data.keys() & {"role", "type"}) and not _is_record(data)


def _is_message_list(data: object) -> bool:
    return isinstance(data, list) and not (data and isinstance(data[0], str))
