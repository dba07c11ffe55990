"""Deciding which part of a pattern's match, if any, is a secret."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ctxhealth.text.secrets.names import Named, classify_name, classify_phrase, name_ending_at
from ctxhealth.text.secrets.rule import Span, value_span
from ctxhealth.text.secrets.values import (
    MIN_RANDOM,
    graded,
    is_code,
    is_example,
    is_guessable,
    is_weak_key,
    looks_random,
)

MIN_PEM_SHARE = 0.4  # Of a key block, the part that is base64 even with indents and line numbers.
MIN_KEY_BLOCK = 60  # The smallest real private key, Ed25519, is 64 characters of base64.


def shaped_token(match: re.Match[str]) -> Iterator[Span]:
    start, end = value_span(match)
    yield start, end, is_weak_key(match.string[start:end])


def random_token(match: re.Match[str]) -> Iterator[Span]:
    """For a prefix or a place that ordinary identifiers share."""
    start, end = value_span(match)
    value = match.string[start:end]
    if looks_random(value) and re.search("[A-Za-z]", value):
        yield start, end, is_example(value)


def assigned_value(match: re.Match[str]) -> Iterator[Span]:
    name = name_ending_at(match.string, match.end("name"))
    named = classify_name(name)
    if name.lower() == "key" and classify_phrase(name, match) is Named.KEY:
        named = Named.KEY
    if named is None:
        return
    if match["quoted"]:
        yield from graded(named, match, "quoted")
    elif name.startswith("--") or match["unclosed"] or not is_code(name, match):
        yield from graded(named, match, "bare")


def flag_or_prose(match: re.Match[str]) -> Iterator[Span]:
    name = name_ending_at(match.string, match.end("name"))
    is_flag = name.startswith("--") and not match["verb"]
    named = classify_phrase(name, match) if name.lower() in ("key", "token") else classify_name(name)
    if named is None or (not is_flag and (match["listed"] or name.lower() == "pass")):
        return
    group = "quoted" if match["quoted"] else "bare"
    value = match[group]
    if is_flag:
        # Help text goes on after a flag with a metavariable or a sentence.
        plausible = not re.fullmatch(r"-.*|[A-Z_]+|[A-Z][a-z]+|(?:flag|option|argument|parameter|with|from)s?", value)
    elif named is not Named.PASSWORD:
        plausible = looks_random(value) and not re.search(r"[(\[]", value)
    elif match["verb"]:
        is_literal = group == "quoted" and not match["quote"].endswith("`")
        plausible = is_literal or (value.isdigit() or _is_password_like(value))
    else:
        plausible = _is_password_like(value) and not is_guessable(value)
    if plausible:
        yield from graded(named, match, group)


def _is_password_like(word: str) -> bool:
    """Whether a word of a sentence is neither English, nor a date, nor code."""
    if re.search(r"^[\w.]+[(\[=]|^\d+-[a-z]+$|^[A-Z]+-\d+$|@\w+\.[a-z]+$", word) or not re.search("[A-Za-z]", word):
        return False
    return bool(re.search(r"\d|[!@#$%^&*]\w", word)) or looks_random(word)


def given_password(match: re.Match[str]) -> Iterator[Span]:
    return graded(Named.PASSWORD, match, "value")


def scheme_credentials(match: re.Match[str]) -> Iterator[Span]:
    """What follows an authentication scheme, unless it is the next word of a sentence or a variable."""
    value = match["value"]
    is_basic = re.search(r"(?i)basic $", match.string[match.start() : match.start("value")]) and not value.islower()
    if looks_random(value) or (re.search(r"\d", value) and re.search("[A-Za-z]", value)):
        yield *match.span("value"), is_weak_key(value)
    elif is_basic and not value.istitle() and not value.isupper():
        yield *match.span("value"), True


def cookie_values(match: re.Match[str]) -> Iterator[Span]:
    pairs = re.compile(r"(?P<name>[\w.-]{1,128}+)=(?P<value>[^;]*+)")
    for pair in pairs.finditer(match.string, *match.span("pairs")):
        if pair["name"].lower() not in ("domain", "path", "expires"):
            is_session = re.search(r"(?i)sess|sid$|auth|token|jwt", pair["name"])
            yield from graded(Named.KEY if is_session else Named.VAGUE, pair, "value")


def key_block(match: re.Match[str]) -> Iterator[Span]:
    """Code that only mentions the BEGIN and END lines has little base64 between them."""
    body = match["body"]
    encoded = sum(map(len, re.findall(r"[A-Za-z0-9+/]{16,}", body)))
    if encoded > MIN_PEM_SHARE * len(body):
        yield *match.span(), encoded < MIN_KEY_BLOCK or len(set(body)) < MIN_RANDOM
