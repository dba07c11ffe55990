"""Cutting a text into sentences, bullets and lines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Editors wrap prose at 70 columns or more, so a much shorter line was ended on purpose.
_WRAPPED_LINE_LENGTH = 50
# A lead-in is a heading or one short sentence.
_LEAD_IN_LENGTH = 120

_LINE = re.compile(r"\S[^\n\r]*")
_BULLET = re.compile(r"(?:[-*+•◦▪\u2013—]|\(?(?:\d{1,2}|[a-z])[.)])\s+(?:\[[ xX]\]\s+)?")
_FENCE = re.compile(r"(`{3,}+|~{3,}+)[^`]*+$")
_STOP = re.compile(r"(?<![.!?…])[.!?…]++[\"'\u201d\u2019)\]*_]{0,3}+\s++|[。\uff01\uff1f]++\s*+")
_ABBREVIATION = re.compile(
    r"(?<![\w./'])(?:(?i:e\.g|i\.e|vs|cf|mrs?|ms(?<!\d ms)|dr|prof|st|jr|sr|approx|incl|excl|fig|dept|mt)|[A-HJ-W])$"
)
# These may also end a sentence, which only a capital letter after them shows.
_FINAL_ABBREVIATION = re.compile(
    r"(?<![a-z./])(?:etc|[ap]\.m|u\.[sk]|inc|ltd|corp|co|max|min|no|jan|feb|aug|sept?|oct|nov|dec|oz|lbs?|ft)$", re.I
)


class Unit(NamedTuple):
    """One sentence. `lead_in` is the heading or the line ending in a colon that its list hangs from."""

    start: int
    end: int
    lead_in: str = ""
    is_heading: bool = False
    is_quoted: bool = False


def sentences(text: str) -> list[tuple[int, int]]:
    """The spans of the sentences, bullets and lines of `text`, without bullet marks or surrounding space."""
    return [(unit.start, unit.end) for unit in units(text)]


def units(text: str) -> Iterator[Unit]:
    lead_in = ""
    for start, end, is_bullet, is_quoted in _lines(text):
        if is_quoted:
            yield Unit(start, end, is_quoted=True)
            continue
        inherited = lead_in if is_bullet else ""
        for stop in _STOP.finditer(text, start, end):
            if stop.end() < end and _ends_sentence(text, start, stop):
                yield Unit(start, stop.start() + len(stop[0].rstrip()), inherited)
                # "Never: - push to main. Open a pull request." forbids only the first of the two.
                start, inherited = stop.end(), ""
        last = text[start:end]
        is_heading = len(last) <= _LEAD_IN_LENGTH and _is_heading(last)
        yield Unit(start, end, inherited, is_heading)
        if is_heading:
            lead_in = last.strip("#*_: \t")
        elif not is_bullet:
            lead_in = ""


def _is_heading(line: str) -> bool:
    return line.rstrip("*_").endswith(":") or line[0] == "#" or (line[:2] == line[-2:] == "**" and " " not in line)


def _ends_sentence(text: str, start: int, stop: re.Match[str]) -> bool:
    if stop[0][0] != ".":
        return True
    before = max(start, stop.start() - 7)
    if _ABBREVIATION.search(text, before, stop.start()):
        return False
    if stop[0].startswith("..") or _FINAL_ABBREVIATION.search(text, before, stop.start()):
        return text[stop.end()].isupper()
    return True


def _lines(text: str) -> Iterator[tuple[int, int, bool, bool]]:
    """Start, end, is a bullet, is code or a quotation; hard-wrapped lines are joined."""
    held: tuple[int, int, bool, bool] | None = None
    fence = ""
    may_continue = False
    for match in _LINE.finditer(text):
        line = match[0].rstrip()
        start, end = match.start(), match.start() + len(line)
        is_quoted = bool(fence) or line[0] == ">"
        if line[0] in "`~" and (mark := _FENCE.match(line)):
            is_quoted = True
            fence = ("" if line.startswith(fence) else fence) if fence else mark[1]
        elif not fence and "```" in line and line.count("```") == 1 and not line.endswith("."):
            fence = "```"
        elif fence and line.endswith(fence):
            fence = ""
        bullet = None if is_quoted else _BULLET.match(line)
        continues = may_continue and not bullet and not is_quoted and line[0].islower()
        if held and continues and text.count("\n", held[1], start) == 1:
            held = (held[0], end, held[2], False)
        else:
            if held:
                yield held
            held = (start + (bullet.end() if bullet else 0), end, bool(bullet), is_quoted)
        may_continue = not is_quoted and len(line) >= _WRAPPED_LINE_LENGTH and (line[-1].isalnum() or line[-1] == ",")
    if held:
        yield held
