"""`ctxhealth check`."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator
from typing import Annotated

import typer

from ctxhealth.model.errors import InputError
from ctxhealth.model.finding import Severity, worst_per_episode
from ctxhealth.sessions.configuration import resolve_settings
from ctxhealth.sessions.scanning import ScanResult, scan
from ctxhealth.sessions.traces import scan_trace
from ctxhealth.text.quoting import counted
from ctxhealth.text.vocabulary import resolve_tokenizer
from ctxhealth_cli import output
from ctxhealth_cli.files import STDIN
from ctxhealth_cli.options import AsJson, FailOn, ModelOption, TokenizerOption
from ctxhealth_cli.transcripts import NO_CONTENT, Transcript, transcripts_in

Checked = tuple[str, ScanResult]


def check(
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE...", help="JSON or JSON Lines, gzipped or not; '-' for standard input."),
    ] = None,
    fail_on: FailOn = None,
    model: ModelOption = None,
    tokenizer: TokenizerOption = "auto",
    as_json: AsJson = False,
) -> None:
    """Check saved transcripts: lists of messages, request bodies, records, OTLP JSON or Claude Code logs."""
    if not files and sys.stdin.isatty():
        raise InputError("name a file, or pipe a transcript in")
    # Here, so that a mistake in either is reported once and not for every transcript.
    resolve_tokenizer(tokenizer, model=model)
    resolve_settings(None)
    outcomes = list(output.with_progress(_check_all(files or [STDIN], model, tokenizer), "Transcripts checked:"))
    errors = [each for each in outcomes if isinstance(each, InputError)]
    checked = [each for each in outcomes if not isinstance(each, InputError)]
    if as_json:
        transcripts = [{"source": source} | result.to_dict() for source, result in checked]
        output.say_json({"transcripts": transcripts, "errors": list(map(str, errors))})
    elif checked:
        _print(checked, min(fail_on or Severity.WARNING, Severity.WARNING) if len(checked) > 1 else Severity.INFO)
    for error in errors:
        output.complain(error)
    if errors:
        raise typer.Exit(output.BAD_INPUT)
    if fail_on and any(finding.severity >= fail_on for _, result in checked for finding in result.findings):
        raise typer.Exit(output.GATE_FAILED)


def _check_all(files: list[str], model: str | None, tokenizer: str) -> Iterator[Checked | InputError]:
    for name in files:
        for transcript in transcripts_in(name):
            if isinstance(transcript, InputError):
                yield transcript
                continue
            try:
                result = _scan(transcript, model, tokenizer)
                # A gate must not pass for want of anything to judge.
                yield (
                    (transcript.source, result)
                    if result.message_count or result.findings
                    else transcript.placed(InputError(NO_CONTENT if transcript.trace else "no messages"))
                )
            except InputError as error:
                yield transcript.placed(error)


def _scan(transcript: Transcript, model: str | None, tokenizer: str) -> ScanResult:
    if transcript.trace:
        return scan_trace(transcript.trace, model=model, tokenizer=tokenizer, settings=resolve_settings(None))
    return scan(transcript.data, model=model, tokenizer=tokenizer)


def _print(checked: list[Checked], least: Severity) -> None:
    counts: Counter[Severity] = Counter()
    for source, result in checked:
        findings = worst_per_episode(result.findings)
        counts.update(finding.severity for finding in findings)
        shown = [finding for finding in findings if finding.severity >= least]
        if shown or len(checked) == 1:
            output.say(f"{source}: {str(result).splitlines()[0]}", "bold")
            output.say_findings(shown)
            output.say()
    messages = counted(sum(result.message_count for _, result in checked), "message")
    found = f"{counts[Severity.CRITICAL]} critical, {counted(counts[Severity.WARNING], 'warning')}"
    output.say(f"Checked {counted(len(checked), 'transcript')}, {messages}: {found}, {counts[Severity.INFO]} info.")
