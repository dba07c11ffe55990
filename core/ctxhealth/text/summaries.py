"""Recognising a message that stands in for earlier ones."""

import re

# Such a message says what it is at once. "Summarise this" is a request, and does not match.
_OPENING_LENGTH = 240
_ANNOUNCEMENT = re.compile(
    r"(?<!write a )(?<!create a )(?<!give me a )\b(?:summary|recap) of (?:\w+ ){0,3}"
    r"(?:conversation|chat|session|history|messages|discussion|context|progress|work|turns|exchanges?)\b"
    r"|\b(?:conversation|chat|session|history|context|progress)[ _-](?:summary|recap|so far)\b"
    r"|^\W*(?:summary|recap)(?: so far)?\s*[:>\]\n*]"
    r"|\b(?:previous|earlier|prior|older) (?:conversation|messages|turns|context)\b[^.\n]{0,60}"
    r"\b(?:summari[sz]|compact|truncat|omitted|removed|trimmed)"
    r"|\bcontinued from (?:a|an|the) (?:previous|earlier)\b",
    re.IGNORECASE,
)


def announces_summary(text: str) -> bool:
    return bool(_ANNOUNCEMENT.search(text[:_OPENING_LENGTH]))
