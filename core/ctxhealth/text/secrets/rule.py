"""What a rule for finding sensitive text is made of."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

LONG_WORD = 20  # The shortest vendor token, an AWS key id, has this many characters.

Span = tuple[int, int, bool]  # start, end, weak
Judge = Callable[[re.Match[str]], Iterable[Span]]


def value_span(match: re.Match[str]) -> tuple[int, int]:
    return match.span("value" if "value" in match.re.groupindex else 0)


def accept(match: re.Match[str]) -> Iterator[Span]:
    """Take the group named `value`, or else the whole match."""
    yield *value_span(match), False


@dataclass(frozen=True, eq=False)
class Rule:
    """One way to recognise something sensitive.

    `anchors` are lower-case ASCII literals: the pattern is tried only where one of them starts, in any case. A rule
    without anchors is searched for everywhere, which is much slower. `in_long_word` promises that the anchor lies in a
    run of at least `LONG_WORD` letters, digits and `_-.:`, which makes the rule almost free. `judge` turns a match
    into the spans to report, if any.
    """

    kind: str
    pattern: str
    anchors: tuple[str, ...] = ()
    judge: Judge = accept
    in_long_word: bool = False
    flags: int = 0

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern, self.flags)
