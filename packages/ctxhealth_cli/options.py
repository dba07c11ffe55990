"""Options that several commands share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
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
