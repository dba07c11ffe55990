"""Keeping a session's secrets out of what is said about it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from ctxhealth.model.message import Message
from ctxhealth.sessions.timeline import Moment
from ctxhealth.text.masking import Known, mask_data
from ctxhealth.text.passages import texts_of
from ctxhealth.text.quoting import known_secrets, quote
from ctxhealth.text.secrets.scanner import find_secrets

# A password may be quoted a word at a time. A longer secret has so many words that they would crowd the others out.
_LONGEST_SPLIT = 64
_WORD = re.compile(r"[A-Za-z0-9]+")


def secrets_of(moments: Iterable[Moment]) -> Known:
    """Those that show what they are anywhere in these steps."""
    messages: dict[str, Message] = {}
    for moment in moments:
        responses = moment.exchange.responses if moment.exchange else ()
        held = [*(each.message for each in (*moment.change.added, *responses)), moment.step.reply]
        messages.update((each.key, each) for each in held if each)
    known = Known()
    for text in (text for each in messages.values() for part in each.parts for text in texts_of(part)):
        found = find_secrets(text)
        words = [
            replace(secret, start=word.start(), end=word.end(), weak=True)
            for secret in found
            if secret.end - secret.start <= _LONGEST_SPLIT
            for word in _WORD.finditer(text, secret.start, secret.end)
        ]
        known.learn(text, [*words, *found])
    return known


@contextmanager
def hiding(known: Known) -> Iterator[None]:
    """Within it, `quote` masks these secrets even where nothing around one says what it is."""
    token = known_secrets.set(known)
    try:
        yield
    finally:
        known_secrets.reset(token)


def quote_argument(name: str, value: str) -> str:
    """Only its name may tell that a value is a password."""
    [masked] = mask_data({name: value}, known_secrets.get()).values()
    return quote(masked)
