"""Telling a secret from an example, a placeholder, a word or code."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ctxhealth.text.secrets.names import Named, pieces_of
from ctxhealth.text.secrets.rule import Span

MIN_PASSWORD = 4  # A PIN; anything shorter is nearly always a variable or a stand-in.
MIN_STRONG_PASSWORD = 7  # Below this, even a mixed password falls to brute force at once.
MIN_KEY = 6  # For a value whose name leaves no doubt, such as `api_key`.
MIN_RANDOM = 16  # Below this, chance cannot be told from abbreviations; no service issues shorter keys.
MIN_DISTINCT = 7  # Random hex of the shortest length almost always has this many different characters.
MAX_WORD_SHARE = 0.7  # Identifiers are nearly all syllables; random strings are about a quarter.
SAMPLE_CHARS = 256  # Enough of a value to judge it by.

_EXAMPLE = (
    r"example|sample|dummy|fake|mock|test|your|change.?(?:me|this)|replace|placeholder|redacted|insecure|xxxx"
    r"|123456|abcdef|0{8}|ixmjm0nty3odkw"  # The last is "1234567890" as the subject of a JWT.
)
_COMMON_PASSWORD = r"p[a@][s$]{2}w|secret|admin|qwerty|letmein|welcome|hunter2|foobar|abc123"
_TEMPLATE = (
    r"^(?:<.*>?$|\[.*\]?$|\{|\(|\$[({]|\$[A-Z_][A-Z0-9_]*$|\$[a-z_][A-Za-z_]*\d?$|\$env:|%[(sdr]|%\w+%$|#\{|![A-Za-z]+$"
    r"|(?:~|\.\.?)?/[a-z_.-]+(?:/|$)|[A-Za-z]:\\|[a-z]+://|arn:|os\.environ|env:)"
    r"|\$\{|\{\{|\{[A-Za-z_][\w.]*\}|%s\b|\*{3}|\.{3}|…|•|^[\W_]*$"
)
_NOT_A_VALUE = (
    r"(?i)none|null|nil|undefined|true|false|yes|no|n/a|str|string|bytes|int|integer|number|bool|boolean|any|text"
    r"|object|optional|required|unset|empty|hidden|masked|redacted|missing|invalid|incorrect|unknown|await|lambda|self"
)
_CREDENTIAL_WORD = r"(?i)pass|pwd|secret|token|key|auth|cred"
_EXPRESSION = r"[*&@:!]{0,2}[A-Za-z_$][\w$]*+(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*+){0,9}(?:[(\[<=].*)?"


def _is_wordy(value: str) -> bool:
    pieces = pieces_of(value[:SAMPLE_CHARS])
    words = [piece for piece in pieces if re.fullmatch(r"(?i)(?=...)(?:[^aeiouy\d]{0,4}+[aeiouy])+\D{0,3}", piece)]
    # A year or a serial number in a name says no more than one digit would.
    return sum(map(len, words)) > MAX_WORD_SHARE * sum(1 if piece.isdigit() else len(piece) for piece in pieces)


def looks_random(value: str) -> bool:
    return len(value) >= MIN_RANDOM and len(set(value)) >= MIN_DISTINCT and not _is_wordy(value)


def is_example(value: str) -> bool:
    return re.search(_EXAMPLE, value[:SAMPLE_CHARS].lower()) is not None


def is_weak_key(value: str) -> bool:
    return is_example(value) or not looks_random(value)


def is_guessable(password: str) -> bool:
    """Whether a password is short, or made of plain words or digits alone."""
    classes = sum(bool(re.search(kind, password)) for kind in ("[a-z]", "[A-Z]", "[0-9]", r"[^\w\s.-]"))
    is_mixed = classes > 2 or (classes == 2 and not _is_wordy(password))
    return len(password) < MIN_STRONG_PASSWORD or not (is_mixed or looks_random(password))


def _is_weak_password(value: str) -> bool:
    # The digits of an escape add no strength.
    value = re.sub(r"\\{1,8}u[0-9a-f]{4}|%[0-9A-F]{2}", "_", value[:SAMPLE_CHARS])
    return is_guessable(value) or is_example(value) or re.search(_COMMON_PASSWORD, value.lower()) is not None


def _stands_in(value: str) -> bool:
    """Whether this is a reference, a blank or a type where a secret would go."""
    sample = value[:SAMPLE_CHARS]
    return bool(re.search(_TEMPLATE, sample) or re.fullmatch(_NOT_A_VALUE, sample))


def _is_sentence(value: str) -> bool:
    """Tell a label or a description from a passphrase."""
    return " " in value and bool(
        not value[0].islower()
        or re.search(_CREDENTIAL_WORD, value)
        or re.search(r"\b(?:the|an?|of|to|for|is|be|not|or|in)\b", value)
    )


def graded(named: Named | None, match: re.Match[str], group: str) -> Iterator[Span]:
    """The group's span, if its text is a plausible value for such a name."""
    value = match[group]
    if _stands_in(value):
        return
    if named is Named.PASSWORD:
        if len(value) >= MIN_PASSWORD and not _is_sentence(value):
            yield *match.span(group), _is_weak_password(value)
    elif " " in value or len(value) < MIN_KEY:
        return
    elif named is Named.KEY:
        if not re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value):  # The name of a variable that holds it.
            yield *match.span(group), is_weak_key(value) and _is_weak_password(value)
    elif named is Named.VAGUE and looks_random(value) and re.fullmatch(r"(?=.*[A-Za-z])[\w.~+/=%:|-]+", value):
        yield *match.span(group), is_example(value)


def is_code(name: str, match: re.Match[str]) -> bool:
    """Whether an unquoted value is an expression or a word of a sentence, rather than a literal."""
    value, sign = match["bare"][:SAMPLE_CHARS], match["sign"]
    after = match.string[match.end() : match.end() + 8]
    if not re.fullmatch(_EXPRESSION, value):
        return False
    if looks_random(re.split(r"[(\[<]", value)[0]):
        return False
    if not value.isidentifier():
        return _is_wordy(value) or after.startswith((")", "]", '"', "'", "\\"))
    if name.isupper() and sign == "=":
        return value.isupper() and "_" in value
    in_statement = (sign.strip() != ":" and sign != "=") or after.startswith((",", ")"))
    refers = re.search(_CREDENTIAL_WORD, value) is not None
    if re.search(r"\d", value):
        return in_statement and (refers or "_" in value or len(value) < MIN_KEY)
    if sign == "=":
        return in_statement or refers or "_" in value
    ends_line = re.match(r"[ \t]*(?:$|[\r\n#]|\\+[nr])", after) is not None
    return in_statement or not ends_line or (not name.isupper() and (refers or "_" in value or not value.islower()))
