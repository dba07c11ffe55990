"""Telling what someone says from what they paste."""

from __future__ import annotations

import re

from ctxhealth.handover import layout
from ctxhealth.text.atoms import cues

_MATERIAL = (
    r"(?:document|doc|file|attachment|e-?mail|article|page|web[_ -]?page|transcript|log|ticket|letter|message|review"
    r"|readme|snippet|excerpt|output|(?:search|tool|function)[_ -]?(?:result|response|output)|untrusted[\w-]*)s?"
)
_OPENING = re.compile(
    rf"^(?P<package>{re.escape(layout.SAID)}|{re.escape(layout.DATA)})"
    # A pack sends what was said in the earlier session as its item "handover".
    rf"|<(?P<tag>{_MATERIAL}|context(?= name=(?!\"handover\">)))(?:\s[^<>]{{0,300}})?>"
    r"|^[ \t]*(?P<fence>```|~~~|\"\"\")"
    r"|^(?P<quote>>)"
    rf"|(?:\b(?:here(?:'s|\u2019s| is| are)|below is|this|the following|attached|pasted|forwarded|from the)\b"
    rf"(?: (?!my\b|handover\b)[\w'-]+){{0,3}} {_MATERIAL}\b[^\n:.]{{0,60}}|^{_MATERIAL}):(?=[ \t]*[\r\n\"\u201c])"
    rf"|(?P<report>\b{_MATERIAL}(?: [\w'-]+){{0,3}} (?:says|reads|said)|\b(?:wrote|sent (?:me )?this)):(?=\s)"
    r"|^-{2,20} ?(?:forwarded|original) message",
    re.IGNORECASE | re.MULTILINE,
)
_DELIMITED = re.compile(r"\s*+(?:```|~~~|\"\"\"|>|<\w)")
_RULED = re.compile(r"\s*+(-{3,}+|={3,}+)\n.*?\n\1|\s*+[\"\u201c][^\"\u201d]*+[\"\u201d]", re.DOTALL)
_QUOTED_LINES = re.compile(r"(?:>.*+\n?)++")
_REST_OF_LINE = re.compile(r"[ \t]*+\S.*+")
# A program's output has no paragraphs of prose, so a blank line ends it.
_MACHINE_TEXT = re.compile(r"\b(?:logs?|output|error message)\b", re.IGNORECASE)
_PARAGRAPH = re.compile(r"\s*+(?:.++\n?)++")
_LEAD_IN_LENGTH = 120


def split(text: str) -> tuple[str, list[str]]:
    """The speaker's own words, and each document. One whose end is not marked runs to the end of the text."""
    own, documents = [], []
    kept = at = 0
    while found := _OPENING.search(text, at):
        start, at = _extent(text, found)
        if start < at:
            own.append(text[kept:start])
            documents.append(text[start:at])
            kept = at
    return "\n\n".join([*own, text[kept:]]), [each for each in documents if each.strip()]


def _extent(text: str, found: re.Match[str]) -> tuple[int, int]:
    """Where the document starts and ends. If there is none, both are where to read on."""
    start, after = found.span()
    if found["package"]:
        end = layout.end_of_block(text, start) or after
        return end, end
    if found["tag"]:
        closing = re.compile(rf"</{re.escape(found['tag'])}\s*>", re.IGNORECASE).search(text, after)
        return start, closing.end() if closing else len(text)
    if found["fence"]:
        end = text.find(found["fence"], after)
        return start, len(text) if end < 0 else end + len(found["fence"])
    if found["quote"] and (lines := _QUOTED_LINES.match(text, start)):
        return start, lines.end()
    sentence = re.split(r"[.!?]\s|\n", text[max(start - _LEAD_IN_LENGTH, 0) : start])[-1]
    # "Never edit the following files:" leads into a rule's own list.
    if _DELIMITED.match(text, after) or (cues.STRONG_WORD.search(sentence) and not found["report"]):
        return after, after
    body = _RULED.match(text, after) or (found["report"] and _REST_OF_LINE.match(text, after))
    body = body or (_MACHINE_TEXT.search(found[0]) and _PARAGRAPH.match(text, after))
    return after, body.end() if body else len(text)
