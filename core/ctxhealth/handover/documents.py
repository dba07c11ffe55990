"""Telling what someone says from what they paste."""

from __future__ import annotations

import re

_MATERIAL = (
    r"(?:document|doc|file|attachment|e-?mail|article|page|web[_ -]?page|transcript|log|ticket|letter|message|review"
    r"|readme|snippet|excerpt|output|(?:search|tool|function)[_ -]?(?:result|response|output)|untrusted[\w-]*)s?"
)
# A pack sends what was said in the earlier session as its item "handover".
_OPENING = re.compile(
    rf"<(?P<tag>{_MATERIAL}|context(?! name=\"handover\">)|source|content|data)(?:\s[^<>]{{0,300}})?>"
    r"|^[ \t]*(?P<fence>```|~~~|\"\"\")"
    r"|^(?P<quote>>)"
    rf"|(?:\b(?:here(?:'s|\u2019s| is| are)|below is|this|the following|attached|pasted|forwarded|from the)\b"
    rf"(?: [\w'-]+){{0,3}} {_MATERIAL}\b[^\n:.]{{0,60}}|\b{_MATERIAL}(?: [\w'-]+){{0,3}} (?:says|reads|said)"
    rf"|^{_MATERIAL}|\b(?:wrote|sent (?:me )?this)):\s"
    r"|^-{2,20} ?(?:forwarded|original) message",
    re.IGNORECASE | re.MULTILINE,
)
_DELIMITED = re.compile(r"\s*+(?:```|~~~|\"\"\"|>|<\w)")
_RULED = re.compile(r"\s*+(-{3,}+|={3,}+)\n.*?\n\1|\s*+[\"\u201c][^\"\u201d]*+[\"\u201d]", re.DOTALL)
_QUOTED_LINES = re.compile(r"(?:>.*+\n?)++")


def split(text: str) -> tuple[str, list[str]]:
    """The speaker's own words, and each document. One whose end is not marked runs to the end of the text."""
    own, documents, at = [], [], 0
    while found := _OPENING.search(text, at):
        start = found.start()
        if found["tag"]:
            closing = re.compile(rf"</{re.escape(found['tag'])}\s*>", re.IGNORECASE).search(text, found.end())
            end = closing.end() if closing else len(text)
        elif found["fence"]:
            end = text.find(found["fence"], found.end())
            end = len(text) if end < 0 else end + len(found["fence"])
        elif found["quote"] and (lines := _QUOTED_LINES.match(text, start)):
            end = lines.end()
        elif _DELIMITED.match(text, found.end()):
            start = end = found.end()
        else:
            ruled = _RULED.match(text, found.end())
            start, end = found.end(), ruled.end() if ruled else len(text)
        own.append(text[at:start])
        documents.append(text[start:end])
        at = end
    return "\n\n".join([*own, text[at:]]), [each for each in documents if each.strip()]
