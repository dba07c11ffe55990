"""Getting a real tokenizer, within a bounded wait. Watching an agent never comes here."""

from __future__ import annotations

import functools
import math
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING

from ctxhealth.model.errors import InputError
from ctxhealth.plugins.faults import note_fault
from ctxhealth.text.estimate import estimate_tokens
from ctxhealth.text.tokens import Tokenizer

if TYPE_CHECKING:
    import tiktoken

# The nearest thing to a vocabulary for other makers' models, which publish none for tiktoken.
DEFAULT_VOCABULARY = "o200k_base"
# tiktoken downloads a vocabulary on first use, with no timeout of its own.
LOAD_SECONDS = 10.0
# Covers all but the rarest of the estimate's undercounts.
SAFETY_FACTOR = 1.25
# tiktoken slows down and then panics on one very long piece, so a long text is counted in slices.
_SLICE = re.compile(r".{1,20000}(?:\Z|(?<=\n)(?=\S))|.{1,20000}", re.DOTALL)

HIGH_ESTIMATE = Tokenizer("estimate", lambda text: math.ceil(SAFETY_FACTOR * estimate_tokens(text)))
TokenizerChoice = str | Callable[[str], int] | Tokenizer


def resolve_tokenizer(choice: TokenizerChoice | None = None, *, model: str | None = None) -> Tokenizer:
    """`choice` is "estimate", a tiktoken vocabulary's name or a counting function; by default, the model's vocabulary.

    A vocabulary that cannot be had in time gives way to an estimate that errs high.
    """
    if isinstance(choice, Tokenizer):
        return choice
    if callable(choice):
        return Tokenizer(getattr(choice, "__name__", "custom"), choice)
    if choice == HIGH_ESTIMATE.name:
        return HIGH_ESTIMATE

    import tiktoken

    if choice in (None, "auto"):
        try:
            choice = tiktoken.encoding_name_for_model(model or "")
        except KeyError:
            choice = DEFAULT_VOCABULARY
    check_vocabulary(choice)
    return _load(choice)


def check_vocabulary(name: str) -> None:
    """Refuses an unknown name, and loads nothing."""
    if name in ("auto", HIGH_ESTIMATE.name):
        return
    import tiktoken

    if name not in (known := tiktoken.list_encoding_names()):
        raise InputError(f"unknown name {name!r}; use one of: auto, estimate, {', '.join(known)}", "tokenizer")


@functools.cache
def _load(name: str) -> Tokenizer:
    import tiktoken

    loaded: Future[tiktoken.Encoding] = Future()

    def fetch() -> None:
        try:
            loaded.set_result(tiktoken.get_encoding(name))
        except Exception as error:
            loaded.set_exception(error)

    threading.Thread(target=fetch, name="ctxhealth-vocabulary", daemon=True).start()
    try:
        encoding = loaded.result(LOAD_SECONDS)
    except Exception as error:
        note_fault(f"token counts are estimates, as tiktoken could not load {name}", type(error).__name__)
        return HIGH_ESTIMATE
    return Tokenizer(name, lambda text: sum(len(encoding.encode_ordinary(piece)) for piece in _SLICE.findall(text)))
