"""Words that name one option among several, so that choosing another undoes the first."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ctxhealth.text.atoms import lexicon
from ctxhealth.text.atoms.tokens import tokenize

_NUMBER = rf"(?:\d{{1,3}}(?:,\d{{3}})+|\d{{1,5}}(?:\.\d+){{0,2}}|{'|'.join(list(lexicon.NUMBER_WORDS)[2:])})"
_MONTH = r"(?:jan|febr?)(?:uary)?|march|april|june|july|aug(?:ust)?|(?:sept?|nov|dec)(?:ember)?|oct(?:ober)?"
_WAY = r"(?:(?<=by )|(?<=via )|(?<=over )|(?<=through )|(?<=use )|(?<=to )|(?<=prefer ))"
_CHANNEL = r"e-?mail|phone|text|sms|whatsapp|slack|post|mail|fax|chat|letter"

# The first sort that matches takes a word.
_SORTS = {
    "address": r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|\d{1,5} (?:\w+ ){1,2}(?:street|st|avenue|ave|road|rd|lane|drive)",
    "money": rf"[$€£] ?{_NUMBER}k?|{_NUMBER}k? ?(?:dollars|euros|pounds|bucks|usd|eur|gbp)",
    "time": rf"{_NUMBER}(?::\d\d)? ?(?:[ap]\.?m|o'clock)|\d\d?:\d\d|noon|midnight|(?<=\bat ){_NUMBER}(?! ?[a-z%]{{4}})",
    "day": rf"\d{{4}}-\d\d-\d\d|(?:{_MONTH}|may) \d\d?(?:st|nd|rd|th)?|\d\d?(?:st|nd|rd|th)?(?: of)? (?:{_MONTH}|may)"
    rf"|\d\d?(?:st|nd|rd|th)|{_MONTH}|(?<=to |in )(?-i:May)"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)days?|tomorrow|next (?:week|month)",
    "part of day": r"(?:morning|afternoon|evening|night)s?",
    "payment": r"(?:credit|debit|gift|company|corporate|personal) card|paypal|visa(?: card)?|mastercard|amex|cash"
    r"|store credit|(?:bank|wire) transfer|bank account|vouchers?|cheque|apple pay|original (?:card"
    r"|payment(?: method)?)"
    r"|(?<=by )(?:card|check)|(?<=\bmy )card(?! ending)",
    "seat": r"aisle|(?:window|middle)(?= seat| one|\W*$| instead|,)|exit row",
    "cabin": r"(?:basic |premium )?economy|(?:business|first)[ -]class|(?<=fly )business|(?<=to )business",
    "delivery": r"(?:standard|regular|ground|priority|overnight)(?= shipping| delivery| post| mail| is|\W*$| instead)"
    r"|express|expedited|(?:next|same|two)[ -]day|courier|pick-?up|pick (?:it|them) up|collect (?:it|them)",
    "destination": r"(?:home|office|work|billing)(?= address)|(?:(?<=to my )|(?<=to the )|(?<=at my )|(?<=at the ))"
    r"(?:home|house|office|workplace|apartment|flat|locker)",
    "channel": rf"{_WAY}(?:{_CHANNEL})(?! (?:the|it|them|address|number|an?)\b)|(?:e-?mail|text|call|phone"
    rf"|ring)(?= me\b(?! by| [A-Z]\w+\.? (?-i:[A-Z])))"
    rf"|^(?:{_CHANNEL})(?= is (?:better|best|fine)| works| would be)",
    "transport": r"train|bus|ferry|taxi|cab|tram|subway|shuttle|bike|(?:rental )?car|plane|(?:drive|fly"
    r"|walk)(?= there)",
    "colour": r"red|blue|green|black|white|yellow|gr[ae]y|silver|gold|pink|purple|orange|brown|navy|beige|teal",
    "size": r"(?:extra[ -])?(?:small|large)|medium|x{1,2}[sl]",
    "period": r"hourly|daily|nightly|weekly|fortnightly|monthly|quarterly|yearly|annual(?:ly)?",
    "language": r"english|french|german|spanish|italian|portuguese|chinese|japanese|dutch",
    "currency": r"(?<=in )(?:dollars|euros|pounds|yen|usd|eur|gbp)",
    "lettered": r"(?:plan|option|tier|variant) (?:(?-i:[A-F])|\d)",
    "units": r"metric|imperial|celsius|fahrenheit",
    "tone": r"formal|informal|casual",
    "indentation": r"tabs|(?<!\d )spaces",
    "environment": r"production|staging|sandbox",
    "database": r"postgres(?:ql)?|mysql|mariadb|sqlite|mongo(?:db)?|dynamodb|duckdb|redis|memcached",
    "programming language": r"(?:python|typescript|javascript|java|rust|golang|ruby|kotlin|php)(?! \d)",
    "file format": r"json|ya?ml|toml|xml|csv|pdf|parquet|excel|markdown|html|docx",
    "number": rf"{_NUMBER}(?:st|k|%|[kmgt]b|ms|s)?(?!-\d{{4}})",
    "name": r"(?<=[\w,] )(?-i:(?!I\b|OK\b|ID\b)[A-Z][A-Za-z]+\d?(?: [A-Z][a-z]+){0,2})(?!-\d)",
}
# These could belong to anything. The others say by themselves what is being chosen.
GENERIC = frozenset({"money", "time", "day", "part of day", "number", "name", "colour", "size", "period", "address"})
# One thing has one of these at a time, whereas a text can be put into two languages, or sent to two people.
EXCLUSIVE = frozenset({"money", "time", "day", "part of day", "payment", "seat", "cabin", "delivery", "destination"})
AMOUNTS = frozenset({"money", "number", "day", "time"})


class Option(NamedTuple):
    sort: str
    value: str
    start: int
    end: int


def options_in(text: str) -> Iterator[Option]:
    sorts = list(_SORTS)
    for found in _pattern().finditer(text):
        keys = (token.key if token.key.islower() or token.key[:1].isdigit() else "" for token in tokenize(found[0]))
        sort = sorts[(found.lastindex or 1) - 1]
        value = "" if sort in ("name", "lettered") else " ".join(sorted(filter(None, keys)))
        value = "card credit" if sort == "payment" and found[0].lower() == "card" else value
        yield Option(sort, value or found[0].lower(), *found.span())


@cache
def _pattern() -> re.Pattern[str]:
    sorts = "|".join(f"({source})" for source in _SORTS.values())
    return re.compile(rf"(?<![\w#/.@-])(?:{sorts})(?![\w/@]|\.\w)", re.IGNORECASE)
