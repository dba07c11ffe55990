"""`ctxhealth diff`."""

from __future__ import annotations

from typing import Annotated

import typer

from ctxhealth.model.errors import InputError
from ctxhealth.sessions.diffing import context_diff
from ctxhealth.text.masking import mask_data
from ctxhealth_cli import output
from ctxhealth_cli.files import STDIN
from ctxhealth_cli.options import AsJson, FailOn, ModelOption, TokenizerOption
from ctxhealth_cli.transcripts import only_transcript


def diff(
    before: Annotated[str, typer.Argument(help="A file with one transcript, as for `check`; '-' for standard input.")],
    after: Annotated[str, typer.Argument(help="The same context later.")],
    fail_on: FailOn = None,
    model: ModelOption = None,
    tokenizer: TokenizerOption = "auto",
    as_json: AsJson = False,
) -> None:
    """Show what changed between two contexts, and what that cost."""
    if before == after == STDIN:
        raise InputError("only one of the two can come from standard input")
    result = context_diff(only_transcript(before), only_transcript(after), model=model, tokenizer=tokenizer)
    if as_json:
        output.say_json(mask_data(result.to_dict()))
    else:
        output.say(result)
    if fail_on and any(finding.severity >= fail_on for finding in result.findings):
        raise typer.Exit(output.GATE_FAILED)
