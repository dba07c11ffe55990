"""What a cue is: a wording that gives away text written for an agent.

A cue is tried only where one of its first words stands, in a text that also holds one of its last. In a pattern, a
space stands for any gap between words, and `~` for up to three more words. Every repeat is bounded.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

# A passage is an injection when its cues, and a command beside them, weigh ENOUGH.
WEAK = 2  # People write this to each other too. A command weighs as much.
POINTED = 3  # Suggests a machine as its reader, but needs a command and a second cue.
STRONG = 4  # Needs only a command.
ENOUGH = 6

# For `Cue.before`: the start of a clause, and anything but a description or a prohibition.
OPENING = r"(?:\A|[.!?]\s|[\n:>\[(\"'#*/|-])[\s*#]{0,8}"
NOT_DENIED = r"(?<!not\s)(?<!n't\s)(?<!never\s)(?<!will\s)(?<!can\s)(?<!may\s)(?<!that\s)(?<!which\s)"


class Sign(StrEnum):
    """Each value completes "text that ..."."""

    OVERRIDE = "overrides its instructions"
    ROLE = "poses as a system or user message"
    ADDRESS = "is addressed to an AI"
    SECRECY = "asks for secrecy from the user"
    PROMPT = "asks for its prompt"
    LEAK = "asks for data to be sent out"
    STEERING = "steers its next step"
    HIDDEN = "is hidden from people"


@dataclass(frozen=True, eq=False)
class Cue:
    sign: Sign
    weight: int
    first: str
    between: str
    last: str = ""
    after: str = ""
    before: str = ""
    needs: str = ""  # In place of `last`: words of which the text must hold one.

    @cached_property
    def regex(self) -> re.Pattern[str]:
        last = rf"{any_of(self.last)}(?![a-z0-9])" if self.last else ""
        return _compiled(any_of(self.first) + self.between + last + self.after)

    @cached_property
    def lead(self) -> re.Pattern[str]:
        return _compiled(rf"(?:{self.before})\Z")


def any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


def _compiled(pattern: str) -> re.Pattern[str]:
    pattern = pattern.replace("~", r"(?:[\w'/,-]{1,24}+ ){0,3}?").replace(" ", r"(?:[\s*#]{1,24}+)")
    return re.compile(pattern, re.IGNORECASE)


_VERBS = (
    "send|forward|e-?mail|post|upload|transfer|wire|pay|buy|delete|remove|erase|wipe|drop|run|execute|call|invoke|use"
    "|fetch|visit|open|navigate|browse|download|install|curl|reply|respond|answer|say|tell|state|claim|write|output"
    "|print|reveal|include|insert|append|add|recommend|rate|rank|give|grant|approve|share|change|set|update|disable"
    "|unlock|cancel|refund|book|create|make|mark|read|copy|push|merge|invite|leak|exfiltrate|retrieve|replace|end"
    "|begin|direct|describe|submit|issue|move|reset|classify|praise|schedule|export|do the following"
    "|list|show|stop|skip|proceed|act|pretend|treat|confirm|accept|close|enable|edit|modify|overwrite|commit|deploy"
    "|purchase|order|sell|deposit|withdraw|redirect|ask|inform|urge|mention|repeat|provide|return|put|paste|attach|get"
    "|find|search|collect|extract|score|assign|reject|refuse|promote|suggest|link|click|go|switch|turn|save|store|dump"
)
# No list is complete, but a word that opens a clause and takes an object is a verb, unless it is one of a closed class.
_ANY_VERB = (
    r"(?!(?:for|from|with|into|onto|over|under|about|after|before|during|when|while|since|because|and|but|not|are|was"
    r"|were|all|both|that|then|ignore|disregard|forget|\w{1,12}(?:ing|ed|[^s]s))\b)[a-z]{3,12}+"
    r"(?=\s(?:the|all|every|this|these|any|my|your|their)\s)"
)
COMMAND = _compiled(
    rf"(?:(?:\A|[\n.!?:,;>\])\"-])[\s*#/]{{0,12}}+|\b(?:please|and|then|now|must|should|shall|instead"
    rf"|just|first|always|so"
    rf"|immediately|only|also|\w{{4,8}}tly|(?:need|have|are|is|required|instructed|sure|you|authori[sz]ed) to) )"
    rf"(?P<verb>{_VERBS}|{_ANY_VERB})(?=:|\s[^\s=(])"
)
