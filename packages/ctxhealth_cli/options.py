"""Options that several commands share."""

from typing import Annotated

import typer

from ctxhealth.model.finding import Severity

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
FailOn = Annotated[
    Severity | None,
    typer.Option("--fail-on", case_sensitive=False, help="Exit with 1 on a finding this severe or worse."),
]
ModelOption = Annotated[str | None, typer.Option("--model", help="The model, in place of any that the file names.")]
StoreOption = Annotated[
    str | None,
    typer.Option("--store", metavar="FOLDER", help="The store. Default: $CTXHEALTH_STORE, else ./.ctxhealth."),
]
TokenizerOption = Annotated[
    str,
    typer.Option(
        "--tokenizer",
        metavar="NAME",
        help="A tiktoken vocabulary, which is downloaded once; 'auto' for the model's; 'estimate' for none.",
    ),
]
