"""Telling cheaply that a text cannot hold anything sensitive, which is true of most.

Each test here is a necessary condition of a rule, so it saves time and changes no result.
"""

from __future__ import annotations

import functools
import re
import string

from ctxhealth.text.personal import MIN_CARD, PERSONAL_RULES, PHONE_DIGITS
from ctxhealth.text.secrets.patterns import RULES
from ctxhealth.text.secrets.rule import LONG_WORD
from ctxhealth.text.secrets.scanner import Scanner, Secret

SHORT_TEXT = 48  # Up to here one search for all the anchors is quicker than one for each.
NORTH_AMERICAN_DIGITS = 10


def _outline(classes: dict[str, str]) -> bytes:
    """A table that turns each byte into its class, or else into `?`."""
    table = {ord(member): ord(name) for members, name in classes.items() for member in members}
    return bytes(table.get(byte, ord("?")) for byte in range(256))


# A rule with no anchor could match anywhere, as the empty string does.
_ANCHORS = tuple(sorted({each for rule in RULES if not rule.in_long_word for each in rule.anchors or ("",)}))
_ANY_ANCHOR = re.compile("|".join(map(re.escape, _ANCHORS)))
_WORDS = _outline({string.ascii_letters + string.digits + "_-.:": "w"})
_SHAPES = _outline({string.ascii_letters + "_": "a", string.digits: "0", " ": " ", "+": "+"})
_LONG_WORD, _CARD, _PHONE = b"w" * LONG_WORD, b"0" * MIN_CARD, b"0" * PHONE_DIGITS.start
_NORTH_AMERICAN = b"0" * NORTH_AMERICAN_DIGITS
_IBAN = re.compile(rb"aa00(?:[a0]{11}| [a0]{4} [a0]{4})")
_PHONE_WORDS = ("phone", "tel", "mobile", "cell", "fax", "whatsapp", "call ", "text ", "reach ")
_SIEVED = ("email", "iban", "card", "phone")


def may_hold_secrets(text: str) -> bool:
    lowered = text.lower()
    if len(text) <= SHORT_TEXT:
        if _ANY_ANCHOR.search(lowered):
            return True
    else:
        for anchor in _ANCHORS:
            if anchor in lowered:
                return True
    return len(text) >= LONG_WORD and _LONG_WORD in text.encode("ascii", "replace").translate(_WORDS)


def find_personal(text: str) -> list[Secret]:
    """What the rules for personal data find, running only those that could."""
    raw = text.encode("ascii", "replace")
    digits = raw.translate(_SHAPES, b" ().-")
    has_number = _PHONE in digits
    due = (
        "@" in text,
        b"aa00" in digits and _IBAN.search(raw.translate(_SHAPES)) is not None,
        has_number and _CARD in digits,
        has_number and (_NORTH_AMERICAN in digits or b"+0" in digits or _has_phone_label(text)),
    )
    scanner = _scanner(due)
    return scanner.find(text) if scanner else []


def _has_phone_label(text: str) -> bool:
    lowered = text.lower()
    # A pattern that ignores case takes these three for `i` and `s`, which `lower` does not.
    return any(word in lowered for word in _PHONE_WORDS) or any(each in text for each in "\u0130\u0131\u017f")


@functools.cache
def _scanner(due: tuple[bool, ...]) -> Scanner | None:
    ruled_out = {kind for kind, is_due in zip(_SIEVED, due, strict=True) if not is_due}
    rules = [rule for rule in PERSONAL_RULES if rule.kind not in ruled_out]
    return Scanner(rules) if rules else None
