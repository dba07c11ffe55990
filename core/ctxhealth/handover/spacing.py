"""Text as word processors and web pages write it, made plain before secrets and rules are looked for in it."""

from __future__ import annotations

import re

from ctxhealth.text.masking import Known, mask

_SPACE = re.compile("[\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]")
_ESCAPED_SPACE = re.compile(r"\\\\|\\u(?:00a0|1680|200[0-9a]|202f|205f|3000)", re.IGNORECASE)
# The byte order mark, the soft hyphen and the word joiner. Other invisible characters matter to some scripts.
_UNSEEN = re.compile("[\ufeff\u00ad\u2060]")
_COLOUR = re.compile(r"\x1b\[[\d;]{0,30}m")
_MARKUP = re.compile(r"</?(?:b|i|u|em|strong|span|p|div)>|<br ?/?>|&nbsp;")


def plain_spaces(text: str) -> str:
    text = _COLOUR.sub("", text)
    return text if text.isascii() else _SPACE.sub(" ", _UNSEEN.sub("", text))


def plain_data(text: str) -> str:
    """The same for what may be JSON, in which such a space may be written as an escape."""
    return _ESCAPED_SPACE.sub(lambda found: found[0] if found[0] == "\\\\" else " ", plain_spaces(text))


def without_markup(text: str) -> str:
    """A message from a rich text box is wrapped in tags, whereas one about HTML only mentions them."""
    if not (_MARKUP.match(text) and text.rstrip().endswith((">", "&nbsp;"))):
        return text
    return _MARKUP.sub(lambda tag: " " if tag[0] == "&nbsp;" else "\n" * tag[0].startswith(("</p", "</d", "<br")), text)


def masked(text: str, known: Known) -> str:
    return mask(without_markup(plain_spaces(text)), known)
