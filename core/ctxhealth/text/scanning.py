"""`ContextScanner`: finding and redacting secrets and personal data in text."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from ctxhealth.model.errors import InputError
from ctxhealth.text.masking import MAX_PASSES, Known, edited, fingerprint, placeholder, secrets_in, shape_of
from ctxhealth.text.quoting import printable
from ctxhealth.text.secrets.rule import Rule
from ctxhealth.text.secrets.scanner import Scanner, Secret
from ctxhealth.text.sieve import find_personal, may_hold_secrets

Category = Literal["secret", "personal"]

SHOWN = 4  # A vendor's prefix, or the end of a number as a receipt prints it.
_HIDDEN = "****"  # The same for every value, as a length narrows down a password.
_KIND = r"[a-z][a-z0-9_]{0,39}"
# A repeat of nothing but a repeat, as in `(a+)+`, takes exponential time to fail.
_NESTED_REPEAT = r"(?<!\\)\((?:\?:)?(?:\\.|\[[^\]]*\]|[^\\()])[+*]\)[+*](?!\+)"


@dataclass(frozen=True, slots=True, kw_only=True)
class Sensitive:
    """Something sensitive at `text[start:end]`. `weak` marks an example, a test fixture or a guessable value."""

    kind: str
    category: Category
    start: int
    end: int
    preview: str
    weak: bool = False

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return printable(
            f"{self.kind} ({self.category}{', weak' if self.weak else ''}) at {self.start}-{self.end}: {self.preview}"
        )


class ContextScanner:
    """Finds secrets and personal data. It keeps no state, so threads may share one.

    `secrets` and `personal` switch the built-in rules. `patterns` maps kinds of your own to regular expressions, whose
    matches are secrets; a group named `value` narrows the span.
    """

    def __init__(
        self,
        *,
        secrets: bool = True,
        personal: bool = True,
        patterns: Mapping[str, str | re.Pattern[str]] | None = None,
    ) -> None:
        for name, switch in (("secrets", secrets), ("personal", personal)):
            if not isinstance(switch, bool):
                raise InputError(f"expected True or False, got {type(switch).__name__}", name)
        if patterns is not None and not isinstance(patterns, Mapping):
            raise InputError(f"expected a mapping of kinds to patterns, got {type(patterns).__name__}", "patterns")
        self._secrets, self._personal = secrets, personal
        self._own_kinds = frozenset(patterns or ())
        self._own = Scanner(_own_rule(kind, pattern) for kind, pattern in (patterns or {}).items())

    def scan(self, text: str) -> list[Sensitive]:
        """What the text holds, in order. Spans that overlap are joined."""
        return self._find(text, Known())

    def redact(self, text: str) -> str:
        """The text with a placeholder for each value, equal for equal values. Valid JSON stays valid."""
        return sift(self, text, Known())[0]

    def _find(self, text: str, known: Known) -> list[Sensitive]:
        if not isinstance(text, str):
            raise InputError(f"expected a str, got {type(text).__name__}", "text")
        found = [_described(text, each, "secret") for each in self._own.find(text)] if self._own_kinds else []
        if self._secrets and (known.secrets or may_hold_secrets(text)):
            found += [_described(text, each, "secret") for each in secrets_in(text, known)]
        if self._personal and (personal := find_personal(text)):
            found += [_described(text, each, "personal") for each in personal]
        return _joined(found) if found else found

    def _placeholder(self, found: Sensitive, value: str) -> str:
        if found.category == "secret" and found.kind not in self._own_kinds:
            return placeholder(value)
        return f"[{found.category}:{found.kind}:{fingerprint(value)}]"


def is_clean(scanner: ContextScanner, text: str) -> bool:
    """True only if the scanner would find nothing, and nearly always then. Quicker than a scan."""
    return not (
        (scanner._secrets and may_hold_secrets(text))
        or (scanner._personal and find_personal(text))
        or (scanner._own_kinds and scanner._own.find(text))
    )


def sift(scanner: ContextScanner, text: str, known: Known) -> tuple[str, list[Sensitive]]:
    """The redacted text and what was taken out of it. `known` carries secrets over from related texts."""
    removed: list[Sensitive] = []
    for _ in range(MAX_PASSES):
        if not (found := scanner._find(text, known)):
            break
        removed += found
        edits = [(each.start, each.end, scanner._placeholder(each, text[each.start : each.end])) for each in found]
        text = edited(text, edits)
    return text, removed


def _own_rule(kind: object, pattern: object) -> Rule:
    place = f"patterns[{kind!r}]"
    if not isinstance(kind, str) or not re.fullmatch(_KIND, kind):
        raise InputError("a kind is a letter, then up to 39 letters, digits and underscores, in lower case", place)
    source, flags = (pattern.pattern, pattern.flags) if isinstance(pattern, re.Pattern) else (pattern, 0)
    if not isinstance(source, str):
        raise InputError(f"expected a regular expression for text, got {type(source).__name__}", place)
    rule = Rule(kind, source, flags=flags)
    try:
        matches_nothing = rule.regex.fullmatch("")
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"not a regular expression: {error}", place) from None
    if matches_nothing:
        raise InputError("the pattern matches empty text", place)
    if re.search(_NESTED_REPEAT, source):
        raise InputError("a repeat of a repeat, such as (a+)+, can take exponential time", place)
    return rule


def _described(text: str, span: Secret, category: Category) -> Sensitive:
    value = text[span.start : span.end]
    if category == "secret":
        preview = value[:SHOWN] + _HIDDEN if span.kind != "private_key" and shape_of(value) else _HIDDEN
    elif span.kind == "email":
        preview = f"{value[0]}{_HIDDEN}@{_HIDDEN}"
    else:
        # Four digits would be most of a local phone number.
        preview = _HIDDEN + re.sub(r"\W", "", value)[-(SHOWN // 2 if span.kind == "phone" else SHOWN) :]
    return Sensitive(kind=span.kind, category=category, start=span.start, end=span.end, preview=preview, weak=span.weak)


def _joined(found: list[Sensitive]) -> list[Sensitive]:
    """A span that is partly a secret is a secret, so that a policy on secrets never misses it."""
    joined: list[Sensitive] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end)):
        if not joined or each.start >= joined[-1].end:
            joined.append(each)
            continue
        last = joined[-1]
        leader = each if (last.category, each.category) == ("personal", "secret") else last
        joined[-1] = replace(leader, start=last.start, end=max(last.end, each.end), weak=last.weak and each.weak)
    return joined
