"""`ctxhealth compress`."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from ctxhealth.formats.envelope import held_by_server, unwrap
from ctxhealth.model.errors import BudgetError, InputError
from ctxhealth.repair import compressing
from ctxhealth_cli import output
from ctxhealth_cli.files import STDIN, label
from ctxhealth_cli.options import AsJson, ModelOption, TokenizerOption
from ctxhealth_cli.transcripts import only_transcript


def compress(
    file: Annotated[str, typer.Argument(help="A file with one transcript, as for `check`; '-' for standard input.")],
    max_tokens: Annotated[
        int | None,
        typer.Option("--max-tokens", metavar="N", help="Cap the whole request. Without it, nothing is lost."),
    ] = None,
    out: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="Where to write the result; '-' for standard output.")
    ] = STDIN,
    model: ModelOption = None,
    tokenizer: TokenizerOption = "auto",
    as_json: AsJson = False,
) -> None:
    """Make a transcript or a request smaller, and keep it valid. Exits with 1 if it cannot fit."""
    if max_tokens is not None and max_tokens < 1:
        raise InputError(f"expected a whole number above 0, got {max_tokens}", "--max-tokens")
    to_file = out != STDIN
    if to_file and _is_input(out, file):
        raise InputError("is the input, and what compression removes could not be got back; name another file", out)
    data = only_transcript(file)
    items, settings, shape = unwrap(data)
    if held_by_server(settings):
        if max_tokens is not None:
            raise _failure(file, "the provider holds the earlier history, so no cap can be promised")
    elif not items:
        raise InputError("holds no messages", label(file))
    try:
        result = compressing.compress(data, max_tokens=max_tokens, model=model, tokenizer=tokenizer)
    except BudgetError as error:
        if as_json:
            output.say_json({"needed": error.needed, "max_tokens": error.budget, "parts": error.parts})
        raise _failure(file, error) from None
    except ImportError as error:
        raise InputError(f"writing this format needs its framework: {error}", label(file)) from None

    smaller = result.body if shape.key else result.messages
    if to_file:
        _save(smaller, out)
    if as_json:
        output.say_json({key: value for key, value in result.to_dict().items() if not (to_file and key == "body")})
    elif to_file:
        output.say(result)
    else:
        output.say_json(smaller)
        print(result, file=sys.stderr)


def _failure(file: str, cause: object) -> typer.Exit:
    output.complain(f"{label(file)}: {cause}")
    return typer.Exit(output.GATE_FAILED)


def _is_input(out: str, file: str) -> bool:
    """By the file itself, so that a link or a redirection does not hide it."""
    try:
        source = os.fstat(sys.stdin.fileno()) if file == STDIN else Path(file).stat()
        return Path(out).is_file() and os.path.samestat(source, Path(out).stat())
    except OSError:
        return False


def _save(data: object, out: str) -> None:
    # A lone surrogate has no UTF-8 form, and its escape is the same in Python and in JSON.
    content = f"{json.dumps(data, indent=2, ensure_ascii=False)}\n".encode(errors="backslashreplace")
    try:
        Path(out).write_bytes(content)
    except OSError as error:
        raise InputError(error.strerror or "cannot be written", out) from None
