"""The notes that stand where something was cut. None needs escaping, so they can stand inside JSON strings too."""

from __future__ import annotations

import hashlib
import re

RECALL_TOOL = "recall_context"
GAP = "[…]"
# The key whose value is the marker, in an object that has lost fields.
CUT_KEY = "…"
OUTDATED = "[… outdated]"
DROPPED = "[… messages cut]"
HINT = f"; {RECALL_TOOL} fetches any ref"

# Two of 5,000 texts share 40 bits once in 100,000 sessions, and each further byte costs a token in every marker.
_REF_BYTES = 5
_MARKER = re.compile(rf"\[…(?P<note> outdated| messages cut)?(?: ref=(?P<ref>[0-9a-f]{{10}})(?:{HINT})?)?\]")
_REF = re.compile(r"\[…[a-z ]{0,15} ref=([0-9a-f]{10})")
_RUN = re.compile(r"\[…\](?:\s{0,8}\[…\])+")
_POINTER = re.compile(r"\[same as the later result of \S{1,200}, call (\S{1,200})\]")


def ref_of(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=_REF_BYTES).hexdigest()


def ref_in(text: str) -> str | None:
    """The ref that an earlier pass left in the text."""
    return found[1] if (found := _REF.search(text)) else None


def with_ref(text: str, ref: str) -> str:
    """The text with the ref in its first marker."""
    return _MARKER.sub(lambda found: f"[…{found['note'] or ''} ref={ref}]", text, count=1)


def with_hint(text: str) -> str:
    """The text, saying beside its ref how to use one."""
    return _REF.sub(lambda found: found[0] + HINT, text, count=1)


def unmarked(text: str) -> str:
    """The text with each marker in its plainest form."""
    return _MARKER.sub(GAP, text)


def merged(text: str) -> str:
    """The text with one marker wherever several meet."""
    return _RUN.sub(GAP, text)


def stands_for_messages(text: str) -> bool:
    return text.startswith(DROPPED[:-1]) and bool(_MARKER.fullmatch(text))


def pointer_to(tool: str, call_id: str) -> str:
    return f"[same as the later result of {tool}, call {call_id}]"


def pointed_at(text: str) -> str | None:
    """The call id, if the text is a pointer."""
    return found[1] if (found := _POINTER.fullmatch(text)) else None
