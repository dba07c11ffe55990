"""Putting recorded text in front of people."""

from contextvars import ContextVar

from ctxhealth.model.printing import printable as printable
from ctxhealth.text.masking import Known, mask

QUOTE_LENGTH = 200
# Enough on either side of a quotation for the scanner to recognise a secret that the cut would split.
_MARGIN = 4_000

# Those of the session being analysed, so that a quotation hides one that nothing in the quotation gives away.
known_secrets: ContextVar[Known | None] = ContextVar("ctxhealth_known_secrets", default=None)


def quote(text: str, length: int = QUOTE_LENGTH) -> str:
    """The start of a text on one line, with secrets masked."""
    head = text[: length + _MARGIN]
    line = " ".join(mask(head, known_secrets.get()).split())
    return printable(line if len(line) <= length and len(head) == len(text) else line[: length - 3] + "...")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
