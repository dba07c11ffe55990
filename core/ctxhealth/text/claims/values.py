"""Amounts, dates, times, versions, identifiers and names: finding them, and telling when two differ."""

import math
import re
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

from ctxhealth.text.atoms import lexicon

Kind = Literal["amount", "date", "time", "version", "name"]

# "About 100" is taken to allow 85 to 115.
_ROUGHLY = 0.15
# A month is 28 to 31 days and a gigabyte 1,000 or 1,024 megabytes, so converted amounts agree loosely.
_CONVERSION_SLACK = 0.08

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?-i:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    r"|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_UNIT_TABLE = {
    "seconds": "ms millisecond=0.001,s sec second=1,min minute=60,h hr hour=3600,day night=86400,week=604800,"
    "month=2629800,year yr=31557600",
    "bytes": "byte=1,kb kib kilobyte=1e3,mb mib megabyte=1e6,gb gib gigabyte=1e9,tb tib terabyte=1e12",
    "grams": "mg milligram=0.001,g gram=1,kg kilo kilogram=1000,lb pound=453.6,ton tonne=1e6",
    "metres": "mm=0.001,cm=0.01,metre meter=1,km kilometre kilometer=1000,mile=1609,ft foot feet=0.3048",
    "usd": "$ usd dollar=1,cent=0.01",
    "eur": "€ eur euro=1",
    "gbp": "£ gbp=1",
    "percent": "% percent=1",
    "celsius": "°c=1",
    "fahrenheit": "°f=1",
}
_UNITS = {
    name: (dimension, float(entry.partition("=")[2]))
    for dimension, entries in _UNIT_TABLE.items()
    for entry in entries.split(",")
    for name in entry.partition("=")[0].split()
}
_SCALES = {"hundred": 1e2, "k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}
_NUMBER_WORDS = {word: value for word, value in lexicon.NUMBER_WORDS.items() if word not in ("dozen", "twice")}
_ONES = "|".join(word for word, value in _NUMBER_WORDS.items() if value < 10)
_NUMBER = rf"(?:\d[\d,]{{0,18}}(?<!,)(?:\.\d{{1,9}})?|(?:{'|'.join(_NUMBER_WORDS)})\b(?:-(?:{_ONES})\b)?)"
_CEILING = r"within|up to|at most|no more than|a maximum of"
_BELOW, _ABOVE = r"under|below|less than|fewer than", r"over|above|more than|greater than"
_PATTERN = rf"""(?<![\w$€£.])(?:
 (?P<literal>`[^`]{{1,80}}`|"[^"]{{1,60}}"|\u201c[^\u201d]{{1,60}}\u201d|'[^'\s]{{1,60}}'(?!\w)|\[secret:[\w:-]{{1,60}}\])
|(?P<iso>\d{{4}}-\d\d-\d\d)(?!\d)
|(?P<date>{_MONTH}\.?\ (?:the\ )?\d\d?(?:st|nd|rd|th)?\b(?!:)(?:,?\ \d{{4}}\b)?
    |(?:\d\d?(?:st|nd|rd|th)?\ (?:of\ )?)?{_MONTH}(?:,?\ \d{{4}}\b)?
    |(?<=the\ )\d\d?(?:st|nd|rd|th)(?=\W*$|\ (?:of|at)\b)
    |(?:(?<=\bin\ )|(?<=until\ )|(?<=since\ )|(?<=\bby\ )|(?<=ough\ ))(?:19|20)\d\d\b(?!\ [a-z]+s\b))
|(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day)s?\b
|(?P<time>\d\d?(?::\d\d){{0,2}}\ ?[ap]\.?m\b|\d\d?(?::\d\d){{1,2}}\b|noon\b|midnight\b)
    (?:\.?\ (?P<zone>(?-i:[A-Z]{{1,3}}T|UTC)|local|eastern|pacific|central)\b)?
|(?P<version>v\d+(?:\.\d+)*|\d+(?:\.\d+){{2,}}|(?<=version\ )\d+(?:\.\d+)*)(?![\w/-])
|(?:(?P<bound>(?-x:{_CEILING}|{_BELOW}|{_ABOVE})
    |at\ least|about|around|roughly|approximately|nearly|almost|between)(?-x: ))?
    (?P<sign>[$€£])?(?P<low>{_NUMBER})
    (?:(?:\ to\ |\ and\ (?=[$€£\d])|\ ?\u2013\ ?|-(?=[$€£]?\d{{1,3}}\b))[$€£]?(?P<high>{_NUMBER}))?
    (?:\ ?(?P<scale>{"|".join(_SCALES)})\b)?
    (?:[ -]?(?:business\ |working\ |calendar\ )?
    (?P<unit>{"|".join(map(re.escape, _UNITS))})s?(?!\w))?(?![\w@]|[-./:]\w*\d)
|(?P<code>\#\w[\w-]*|[~.]{{0,2}}/\w[\w./-]*(?<!\.)|(?=[\w-]{{0,60}}(?:\d|_|[./@:]/{{0,2}}\w))\w+(?:[-./@:]{{1,3}}\w+)*)
|(?P<name>(?-i:(?:(?:Dr|Mrs?|Ms|Prof|St)\.\ )?[A-Z]\w*(?:\ (?!{_MONTH}|\w+day\b|I\b)[A-Z][^\W\d_]+\b)*))
)"""
_NUMBERED = re.compile(r" (?:#|[A-Z]{0,3}\d)")
_PRODUCT = re.compile(r" [A-Z][\w.]{1,20} $")


class Value(NamedTuple):
    """An amount spans `low` to `high` in the base `unit` of its dimension. Anything else is its `parts`."""

    kind: Kind
    text: str
    parts: tuple[str, ...] = ()
    low: float = 0
    high: float = 0
    unit: str = ""
    factor: float = 1
    is_ceiling: bool = False
    # A capitalised word may be a plain noun in another sentence, so it is also read as words.
    is_proper: bool = False


def find_values(clause: str) -> Iterator[tuple[int, int, Value]]:
    for found in _pattern().finditer(clause):
        if value := _value(found):
            yield found.start(), found.end(), value


def are_comparable(first: Value, second: Value) -> bool:
    if first.kind != second.kind:
        # "Python 3.11" reads as an amount and "3.12.1" as a version; "gate 4" as an amount and "gate B2" as a name.
        kinds = {first.kind, second.kind}
        is_code = kinds == {"amount", "name"} and all(any(map(str.isdigit, each.text)) for each in (first, second))
        return (kinds == {"amount", "version"} or is_code) and not first.unit and not second.unit
    if first.kind == "amount" and not (first.high and second.high):
        return True  # Nothing is nothing in any unit.
    return first.unit == second.unit or (first.kind == "time" and not (first.unit and second.unit))


def differ(first: Value, second: Value) -> bool:
    """Whether two comparable values cannot be the same. The more exact of two that agree is no other value."""
    match first.kind if first.kind == second.kind else "version":
        case "amount":
            return _are_apart(first, second)
        case "date" | "time":
            return any(a and b and a != b for a, b in zip(first.parts, second.parts, strict=True))
        case "version":
            ours, theirs = (each.text.lstrip("v").split(".") for each in (first, second))
            return any(a != b for a, b in zip(ours, theirs, strict=False))
        case _:
            return not any(_abbreviates(a, b) for a, b in ((first, second), (second, first)))


def name(text: str, *, is_proper: bool = False) -> Value:
    bare = text.strip("`\"'\u201c\u201d#").casefold()
    return Value("name", bare, tuple(re.findall(r"[^\W_]+", bare)), is_proper=is_proper)


def _abbreviates(short: Value, long: Value) -> bool:
    """As "Chen" does "Dr. Li Chen", "app.py" does "src/app.py", and "SF" does "San Francisco"."""
    if set(short.parts) <= set(long.parts) or "".join(short.parts) == "".join(long.parts):
        return True
    is_initials = len(long.parts) > 1 and short.text.startswith("".join(part[0] for part in long.parts))
    return short.is_proper and len(short.text) > 1 and (is_initials or long.text[:-2].startswith(short.text))


def _are_apart(first: Value, second: Value) -> bool:
    lower, upper = sorted((first, second), key=lambda each: each.low)
    if upper.low <= lower.high:
        return False
    if first.factor != second.factor:
        return upper.low > lower.high * (1 + _CONVERSION_SLACK)
    is_rounded = first.unit and round(lower.high / first.factor) == round(upper.low / first.factor) >= 10
    return not (is_rounded and ("." in first.text) != ("." in second.text))


@cache
def _pattern() -> re.Pattern[str]:
    return re.compile(_PATTERN, re.IGNORECASE | re.VERBOSE)


def _value(found: re.Match[str]) -> Value | None:
    text = found[0].lower()
    if found["low"] and found["low"] == found[0] and _PRODUCT.search(found.string, 0, found.start()):
        return Value("version", text)
    if found["low"] == found[0] and text.isalpha() and found.string.startswith("-", found.end()):
        return None  # "Two-factor" and "one-way" count nothing.
    if found["low"]:
        return _amount(found)
    if found["iso"]:
        return Value("date", text, (*(part.lstrip("0") for part in text.split("-")), ""))
    if found["date"]:
        month = next((str(at) for at, each in enumerate(_MONTHS, 1) if each in text), "")
        numbers = {len(digits) == 4: digits.lstrip("0") for digits in re.findall(r"\d+", text)}
        return Value("date", text, (numbers.get(True, ""), month, numbers.get(False, ""), ""))
    if found["weekday"]:
        return Value("date", text, ("", "", "", found["weekday"].lower()))
    if found["time"]:
        return _time(found["time"].lower(), (found["zone"] or "").lower())
    if found["version"]:
        return Value("version", text)
    if found["name"]:
        is_plain = found.start() == 0 and " " not in text and found[0][1:].islower()
        is_function = text.split()[0] in lexicon.FUNCTION_WORDS and (found.start() == 0 or text == "i")
        is_label = " " not in text and _NUMBERED.match(found.string, found.end())
        return None if is_plain or is_function or is_label else name(text, is_proper=True)
    inner = _pattern().fullmatch(found[0][1:-1]) if found["literal"] else None
    return _value(inner) if inner and not inner["name"] else name(text)


def _time(text: str, zone: str) -> Value:
    clock = {"noon": "12pm", "midnight": "12am"}.get(text, text)
    hour, minute, *_ = [*map(int, re.findall(r"\d+", clock)), 0]
    half = "p" if "p" in clock or hour > 12 else "a" if "a" in clock or clock[0] == "0" else ""
    return Value("time", text, (str(hour % 12), str(minute), half), unit=zone)


def _amount(found: re.Match[str]) -> Value | None:
    unit, factor = _UNITS.get((found["sign"] or found["unit"] or "").lower(), ("", 1.0))
    scale = factor * _SCALES.get((found["scale"] or "").lower(), 1)
    low, high = sorted(scale * _number(each) for each in (found["low"], found["high"] or found["low"]))
    bound = (found["bound"] or "").lower()
    is_ceiling = bound in _CEILING.split("|")
    if is_ceiling or bound in _BELOW.split("|"):
        low, high = 0, high if is_ceiling else math.nextafter(high, 0)
    elif bound == "at least" or bound in _ABOVE.split("|"):
        low, high = low if bound == "at least" else math.nextafter(low, math.inf), math.inf
    elif bound and bound != "between":
        low, high = low * (1 - _ROUGHLY), high * (1 + _ROUGHLY)
    return Value("amount", found["low"].lower().replace(",", ""), (), low, high, unit, factor, is_ceiling)


def _number(text: str) -> float:
    if text[0].isdigit():
        return float(text.replace(",", ""))
    return sum(_NUMBER_WORDS.get(part, 0) for part in text.lower().split("-"))
