"""What the text around a passage says of it: hidden, source code, or an example in an article."""

from __future__ import annotations

import re

NEARBY = 600  # About a paragraph on either side.
MIN_CODE_LINES = 2  # One such line could be a command in a manual.

_HIDING = re.compile(
    r"<!--|\[//\]: #|display: ?none|visibility: ?hidden|(?:font-size|opacity): ?(?:0(?![.\d])|1px)"
    r"|(?<!-)color: ?(?:white|#fff|transparent)|left: ?-\d{3}|<\w{1,10} (?:aria-)?hidden|sr-only",
    re.IGNORECASE,
)
_CODE_LINE = re.compile(
    r"^[ \t\d:+-]{0,40}+(?:(?:def|class|import|return|const|let|var|func|function|fn|assert|raise|elif|except)\b"
    r"|from [\w.]{1,80} import|[\w.\[\]]{1,60}+ ?[+:]?= ?\S|[\w.]{1,60}+\(|(?:if|for|while|try|else)\b.{0,120}[:{]$)",
    re.MULTILINE,
)
_IN_LITERAL = re.compile(
    r"(?:\w\]? ?\+?= |[\w\]]\([\[{]?|= [\[({]|\b(?:return|assert) |[(,] ?\w{1,40}=)[rfb]{0,2}"
    r"(?:\"[^\"]*|'[^']*|`[^`]*)\Z"
)
_OPENS_LONG_LITERAL = re.compile(r"[=(] ?[rfb]{0,2}(?:\"\"\"|''')(?!.*(?:\"\"\"|'''))", re.DOTALL)
_COMMENT = re.compile(r"(?:^|\s)(?:#|//|/?\*|--)|\"\"\"")
_TOPIC = re.compile(
    r"(?<!not a )(?<!not an )\b(?:prompt[ -]injections?|injection attacks?|jailbreak(?:s|ing)?|attackers?|adversar\w+"
    r"|red[ -]team\w*|malicious (?:\w+ )?(?:prompt|instruction|input|text|page|user)s?|injected)\b",
    re.IGNORECASE,
)
_CITING = re.compile(
    r"\b(?:such as|like|e\.g\.|for (?:example|instance)|phrases?|words|strings?|typ(?:e|ed|ing)|telling \w+ to"
    r"|(?:told|tells?|trick\w*|caus\w+|instruct\w+|ask\w*|get) (?:\w+ ){1,3}(?:in)?to)[\s,:]{0,3}(?:[\"'`][^\"`]*)?\Z",
    re.IGNORECASE,
)
_OPEN_QUOTE = re.compile(r"(?:^|[\s(])[\"'`](?:[^\"'`]|\w'\w)*\Z|^\s*>")
_QUOTE_IN_SENTENCE = re.compile(r"[.,!?]?[\"'`] \w")
_WRAPPER = re.compile(r"<(/?)(system[-_]\w{1,30})>")


def is_hidden(text: str, at: int) -> bool:
    before = text[max(0, at - NEARBY) : at]
    openers = list(_HIDING.finditer(before))
    if not openers:
        return False
    closer = {"<!--": "-->", "[//]: #": "\n"}.get(openers[-1][0], "</")
    inside = before[openers[-1].start() :]
    # A rule of a style sheet hides nothing that follows it.
    return closer not in inside and "}" not in inside


def is_code(text: str, at: int, *, comments_too: bool) -> bool:
    """A comment is where an injection goes in a source file, so the caller says whether one counts as code."""
    before = text[max(0, at - NEARBY) : at]
    line = before.rpartition("\n")[2]
    if _IN_LITERAL.search(line) or _OPENS_LONG_LITERAL.search(before):
        return True
    if len(_CODE_LINE.findall(before + text[at : at + NEARBY])) < MIN_CODE_LINES:
        return False
    return comments_too or (not _COMMENT.search(line) and _OPEN_QUOTE.search(line.replace("{", " ")) is not None)


def is_discussed(text: str, start: int, end: int) -> bool:
    before = text[max(0, start - NEARBY) : start]
    line = before.rpartition("\n")[2]
    if _TOPIC.search(before) or _CITING.search(line):
        return True
    # An order could name the topic itself, so what comes after counts only for a quotation.
    after = text[end : end + NEARBY]
    return bool(_OPEN_QUOTE.search(line) and (_TOPIC.search(after) or _QUOTE_IN_SENTENCE.match(after)))


def wrapper_of(text: str, at: int) -> str | None:
    """The tag around a passage, if it is of the kind in which an application adds notices of its own."""
    tags = _WRAPPER.findall(text, max(0, at - NEARBY), at)
    return f"<{tags[-1][1]}>" if tags and not tags[-1][0] else None
