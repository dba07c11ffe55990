"""Telling cheaply that a text cannot hold anything sensitive, which is true of most.

Each test here is a necessary condition of a rule, so it saves time and changes no result.
"""

from __future__ import annotations

import functools
import re
import string

from ctxhealth.text.personal import MIN_CARD, PERSONAL_RULES, PHONE_DIGITS
from ctxhealth.text.secrets.patterns import RULES
from ctxhealth.text.secrets.rule import LONG_WORD, Rule
from ctxhealth.text.secrets.scanner import Scanner, Secret

MAX_TRIES = 8  # Of one anchor, in a text. More than a paragraph of prose needs.
SHORT_TEXT = 128  # Up to here one search for all the anchors is quicker than one for each.
NORTH_AMERICAN_DIGITS = 10


def _outline(classes: dict[str, str]) -> bytes:
    """A table that turns each byte into its class, or else into `?`."""
    table = {ord(member): ord(name) for members, name in classes.items() for member in members}
    return bytes(table.get(byte, ord("?")) for byte in range(256))


def _anchored(*, in_long_word: bool) -> dict[str, list[Rule]]:
    """A rule with no anchor could match anywhere, as the empty string does."""
    index: dict[str, list[Rule]] = {}
    for rule in RULES:
        for anchor in (rule.anchors or ("",)) if rule.in_long_word == in_long_word else ():
            index.setdefault(anchor, []).append(rule)
    return index


_RULES_AT = _anchored(in_long_word=False)
_ANCHORS = tuple(_RULES_AT)
_ANY_ANCHOR = re.compile("|".join(map(re.escape, _ANCHORS)))
_VENDOR_ANCHOR = re.compile("|".join(map(re.escape, _anchored(in_long_word=True))))
_WORDS = _outline({string.ascii_letters + string.digits + "_-.:": "w"})
_SHAPES = _outline({string.ascii_letters + "_": "a", string.digits: "0", " ": " ", "+": "+"})
_LONG_WORDS = re.compile(b"w" * LONG_WORD + b"w*")
_LONG_WORD, _CARD, _PHONE = b"w" * LONG_WORD, b"0" * MIN_CARD, b"0" * PHONE_DIGITS.start
_NORTH_AMERICAN = b"0" * NORTH_AMERICAN_DIGITS
# Starting at the digits lets the search skip over words.
_IBAN = re.compile(rb"00(?<=aa00)(?:[a0]{11}| [a0]{4} [a0]{4})")
_PHONE_WORDS = ("phone", "tel", "mobile", "cell", "fax", "whatsapp", "call ", "text ", "reach ")
_SIEVED = ("email", "iban", "card", "phone")
_HAS_OTHER_RULES = any(rule.kind not in _SIEVED for rule in PERSONAL_RULES)


def is_inert(text: str) -> bool:
    """Whether no built-in rule could match in the text or in any part of it. Quickest on a few short words."""
    raw = text.encode("ascii", "replace")
    if "@" in text or _HAS_OTHER_RULES or _ANY_ANCHOR.search(raw.lower().decode()):
        return False
    digits = raw.translate(_SHAPES, b" ().-")
    return not (
        digits.find(_PHONE) >= 0 or raw.translate(_WORDS).find(_LONG_WORD) >= 0 or _IBAN.search(raw.translate(_SHAPES))
    )


def may_hold_secrets(text: str) -> bool:
    # One byte per character keeps offsets true, which `str.lower` does not.
    raw = text.encode("ascii", "replace")
    folded = raw.lower().decode()
    if len(text) > SHORT_TEXT or _ANY_ANCHOR.search(folded):
        for anchor in _ANCHORS:
            if anchor in folded and _matches_at(anchor, text, folded):
                return True
    outline = raw.translate(_WORDS)
    if (start := outline.find(_LONG_WORD)) < 0:
        return False
    return any(_VENDOR_ANCHOR.search(folded, *word.span()) for word in _LONG_WORDS.finditer(outline, start))


def _matches_at(anchor: str, text: str, folded: str) -> bool:
    """Most anchors are parts of ordinary words, such as "keyword" and "design"."""
    # The scanner reads around placeholders, and it alone keeps the time linear when there are many places to try.
    if "[secret:" in text or "[personal:" in text or folded.count(anchor) > MAX_TRIES:
        return True
    at = -1
    while (at := folded.find(anchor, at + 1)) >= 0:
        for rule in _RULES_AT[anchor]:
            if (match := rule.regex.match(text, at)) and any(rule.judge(match)):
                return True
    return False


def find_personal(text: str) -> list[Secret]:
    """What the rules for personal data find, running only those that could."""
    raw = text.encode("ascii", "replace")
    shape = raw.translate(_SHAPES)
    email, iban, card, phone = "@" in text, _IBAN.search(shape) is not None, False, False
    if shape.count(b"0") >= len(_PHONE) and _PHONE in (digits := raw.translate(_SHAPES, b" ().-")):
        card = _CARD in digits
        phone = _NORTH_AMERICAN in digits or b"+0" in digits or _has_phone_label(text)
    return _scanner(email, iban, card, phone).find(text) if email or iban or card or phone or _HAS_OTHER_RULES else []


def _has_phone_label(text: str) -> bool:
    lowered = text.lower()
    # A pattern that ignores case takes these three for `i` and `s`, which `lower` does not.
    return any(word in lowered for word in _PHONE_WORDS) or any(each in text for each in "\u0130\u0131\u017f")


@functools.cache
def _scanner(*due: bool) -> Scanner:
    ruled_out = {kind for kind, is_due in zip(_SIEVED, due, strict=True) if not is_due}
    return Scanner(rule for rule in PERSONAL_RULES if rule.kind not in ruled_out)
