"""Text that a terminal shows and does not obey."""

import re

# A terminal obeys control characters and bidirectional overrides, and chokes on lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with anything that a terminal would act on spelled out as an escape.

    Mask secrets first: an escape ends in a letter or a digit, which hides the start of a word that follows it.
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
