"""`ctxhealth import`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import typer

from ctxhealth.formats.conversation import read
from ctxhealth.model.errors import InputError
from ctxhealth.model.settings import Settings
from ctxhealth.model.trace import Trace
from ctxhealth.sessions.capture import Capture
from ctxhealth.sessions.configuration import resolve_settings
from ctxhealth.sessions.importing import Imported, forgotten_among, import_traces, kept_in_place, trace_of_transcript
from ctxhealth.sessions.stores import open_for_reading
from ctxhealth.text.quoting import counted
from ctxhealth_cli import output
from ctxhealth_cli.files import STDIN, label
from ctxhealth_cli.options import AsJson, StoreOption
from ctxhealth_cli.traces import Traces, sniffed
from ctxhealth_cli.transcripts import Transcript, plain_transcripts

_ENDINGS = tuple(f".{kind}{packed}" for kind in ("json", "jsonl", "ndjson") for packed in ("", ".gz"))
# What is not folded by then is safe, and our own commands see it.
_FOLD_SECONDS = 120.0


@dataclass(slots=True)
class _Found:
    traces: Traces = field(default_factory=Traces)
    transcripts: list[Trace] = field(default_factory=list)
    errors: list[InputError] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def import_(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Files, gzipped or not, or folders; '-' for standard input.")
    ],
    session: Annotated[
        str | None, typer.Option("--session", metavar="ID", help="Store the one session found under this id.")
    ] = None,
    capture: Annotated[
        str | None, typer.Option(metavar="MODE", help="redacted, full or metadata. Default: as for recording.")
    ] = None,
    include_forgotten: Annotated[
        bool, typer.Option("--include-forgotten", help="Also bring back sessions that `forget` erased.")
    ] = False,
    store: StoreOption = None,
    as_json: AsJson = False,
) -> None:
    """Store sessions from OTLP JSON, Claude Code logs and transcripts. Adds only what is not there yet."""
    mode, settings, opened = Capture.choose(capture), resolve_settings(None), open_for_reading(store)
    if session is not None and not session.strip():
        raise InputError("expected an id", "--session")
    found = _Found()
    for name, is_named in output.with_progress(_names(paths, found), "Files read:"):
        _read(name, is_named, settings, found)
    traces = [*{each.session_id: each for each in [*found.traces.sessions(), *found.transcripts]}.values()]
    if not traces and not found.errors:
        found.errors.append(InputError("no model call was found", ", ".join(map(label, paths))))
    if session is not None and len(traces) > 1:
        raise InputError(f"names one session, and {len(traces):,} were found", "--session")
    imported: list[Imported] = []
    forgotten: set[str] = set()
    if traces:
        named = [replace(traces[0], session_id=session)] if session else kept_in_place(traces, opened)
        if not include_forgotten:
            forgotten = forgotten_among((trace.session_id for trace in named), opened)
        named = [trace for trace in named if trace.session_id not in forgotten]
        imported += output.with_progress(import_traces(named, opened, mode, settings), "Sessions imported:")
        opened.consolidate(_FOLD_SECONDS)
        opened.release()
    if as_json:
        sessions = [each.to_dict() for each in imported]
        left_out = {"skipped": found.skipped, "forgotten": sorted(forgotten)}
        output.say_json({"sessions": sessions, **left_out, "errors": list(map(str, found.errors))})
    elif traces:
        _print(imported, found.skipped, opened.location)
        if forgotten:
            output.say(f"Left out {counted(len(forgotten), 'forgotten session')}; --include-forgotten overrides that.")
    for error in found.errors:
        output.complain(error)
    if found.errors:
        raise typer.Exit(output.BAD_INPUT)


def _names(paths: list[str], found: _Found) -> Iterator[tuple[str, bool]]:
    """Each file, and whether the user named it."""
    from ctxhealth.packs.specs.folders import files_under

    for name in dict.fromkeys(paths):
        if name == STDIN or not Path(name).is_dir():
            yield name, True
            continue
        # Logs are often in folders that git ignores.
        for path, error in files_under(Path(name), gitignore=False):
            if error:
                found.errors.append(InputError(error.strerror or "cannot be listed", str(path)))
            elif path.name.lower().endswith(_ENDINGS):
                yield str(path), False


def _read(name: str, is_named: bool, settings: Settings, found: _Found) -> None:
    has_traces, values = sniffed(name)
    if has_traces:
        found.errors += found.traces.read(name, values)
        return
    outcomes = [_traced(each, settings) for each in plain_transcripts(label(name), values)]
    traces = [each for each in outcomes if isinstance(each, Trace)]
    found.transcripts += traces
    if traces or is_named:
        found.errors += [each for each in outcomes if isinstance(each, InputError)]
    else:
        found.skipped.append(name)


def _traced(transcript: Transcript | InputError, settings: Settings) -> Trace | InputError:
    if isinstance(transcript, InputError):
        return transcript
    try:
        return trace_of_transcript(read(transcript.data), settings)
    except InputError as error:
        return transcript.placed(error)


def _print(imported: list[Imported], skipped: list[str], location: str) -> None:
    changed = [each for each in imported if each.steps or each.findings]
    if changed:
        output.say_table(["session", "new steps", "findings"], [(x.session_id, x.steps, x.findings) for x in changed])
    steps, known = sum(each.steps for each in imported), sum(each.steps_already_stored for each in imported)
    there = f" Already there: {counted(known, 'step')}." if known else ""
    output.say(f"Added {counted(steps, 'step')} of {counted(len(changed), 'session')} to {location}.{there}")
    if blind := sum(each.steps_without_messages for each in imported):
        output.say(f"The messages of {counted(blind, 'step')} were left out of the trace, or cut short.")
    if skipped:
        output.say(f"Skipped {counted(len(skipped), 'file')} with no readable session, such as {skipped[0]}.")
