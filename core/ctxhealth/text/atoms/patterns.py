"""Patterns that are compiled on first use, so that importing costs nothing."""

import re
from functools import cached_property

_WORD_CLASSES = {
    "<adverb>": r"(?:(?:\w+ly|just|also|still|ever|always|do) )?",
    "<amount>": (
        r"(?:(?:about|around|the|a) )?(?:[$€£]?\d\w*+|one|two|three|four|five|six|seven|eight|nine|ten|twelve|fifteen"
        r"|twenty|thirty|forty|fifty|sixty|hundred|thousand|grand|an? (?:hour|page|week|day|minute)|half)"
    ),
    "<approval>": r"(?:ok|okay|approval|permission|sign-?off|consent|go-ahead|say-so|confirmation|review|green light)",
    "<be>": r"(?:am|is|are)(?: \w+ly)?",
    "<date>": (
        r"(?:(?:the|this|next) )?(?:\d\w*+|(?:mon|tues|wednes|thurs|fri|satur|sun)days?|tomorrow|tonight|noon|midnight"
        r"|end of|eod|january|february|march|april|may \d+|june|july|august|september|october|november|december)"
    ),
    "<modal>": r"(?:must|should|shall|may)(?: not)?",
    "<we>": r"(?:i|we)",
    "<word>": r"(?:[\w'./-]++ )",
}


class Cue:
    """Alternative regular expressions for text as it was written, in any case."""

    def __init__(self, *alternatives: str) -> None:
        self._source = "|".join(alternatives)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self._source, re.IGNORECASE)

    def match(self, text: str) -> re.Match[str] | None:
        return self.pattern.match(text)

    def search(self, text: str) -> re.Match[str] | None:
        return self.pattern.search(text)


class Phrases:
    """A table of regular expressions for text in the form that `kinds.plain` gives.

    Each line matches whole words, anywhere unless it begins with `^`. An indented line continues the one above, and
    a name in angle brackets stands for a class of words.
    """

    def __init__(self, table: str) -> None:
        self._table = table

    def occur_in(self, text: str) -> bool:
        opening, anywhere = self._patterns
        return bool(opening.match(text) or (anywhere and anywhere.search(f" {text}")))

    @cached_property
    def _patterns(self) -> tuple[re.Pattern[str], re.Pattern[str] | None]:
        table = self._table.replace("\n    ", "").strip()
        for name, source in _WORD_CLASSES.items():
            table = table.replace(name, source)
        lines = table.splitlines()
        opening = "|".join(line[1:] for line in lines if line[0] == "^") or "(?!)"
        anywhere = "|".join(line for line in lines if line[0] != "^")
        # Looking for a space is several times faster than trying a word boundary at every letter.
        return re.compile(rf"(?:{opening})(?!\w)"), re.compile(rf" (?:{anywhere})(?!\w)") if anywhere else None
