"""Putting recorded text in front of people."""

import re
from contextvars import ContextVar

from ctxhealth.text.masking import Known, mask

QUOTE_LENGTH = 200
# Enough on either side of a quotation for the scanner to recognise a secret that the cut would split.
_MARGIN = 4_000
# A terminal obeys control characters and bidirectional overrides, and chokes on lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

# Those of the session being analysed, so that a quotation hides one that nothing in the quotation gives away.
known_secrets: ContextVar[Known | None] = ContextVar("ctxhealth_known_secrets", default=None)


def quote(text: str, length: int = QUOTE_LENGTH) -> str:
    """The start of a text on one line, with secrets masked."""
    head = text[: length + _MARGIN]
    line = " ".join(mask(head, known_secrets.get()).split())
    return printable(line if len(line) <= length and len(head) == len(text) else line[: length - 3] + "...")


def printable(text: str) -> str:
    """The text with anything that a terminal would act on spelled out as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
