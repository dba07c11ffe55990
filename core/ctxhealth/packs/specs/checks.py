"""What evals and asserts ask of a compiled pack. Each check yields its problems, which quote none of the content."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import pairwise
from unicodedata import normalize

from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media, Opaque, Part, Text, Thinking, ToolCall, ToolResult
from ctxhealth.packs.compiled import CompiledPack
from ctxhealth.packs.items import Sensitivity
from ctxhealth.packs.rendering import body_of
from ctxhealth.packs.sources import SourceRules
from ctxhealth.text.quoting import quote
from ctxhealth.text.scanning import Category, ContextScanner

Problems = Iterator[str]
# Editors swap these for one another.
_ALIKE = {mark: f"[{marks}]" for marks in ("'\u2018\u2019", '"\u201c\u201d', "-\u2010\u2011\u2013") for mark in marks}


def named(name: str) -> str:
    return f"'{quote(name, 80)}'"


def suggestion(word: str, known: Iterable[str]) -> str:
    return "".join(f"; did you mean {named(near)}?" for near in get_close_matches(word, list(known), n=1))


def includes(pack: CompiledPack, names: Sequence[str], *, whole: bool = False) -> Problems:
    decisions = {each.item.name: each for each in pack.decisions}
    yield from _unknown(pack, names)
    for each in (decisions[name] for name in names if name in decisions):
        if each.status == "excluded" or (whole and each.status != "included"):
            yield f"{named(each.item.name)} is {each.status}: {quote(each.reason)}"


def excludes(pack: CompiledPack, names: Sequence[str]) -> Problems:
    """A name that no item has is a problem, or a misspelt one would pass for ever."""
    yield from _unknown(pack, names)
    yield from (f"{named(name)} is sent" for name in names if name in pack.places)


def order(pack: CompiledPack, names: Sequence[str]) -> Problems:
    yield from includes(pack, names)
    for first, second in pairwise(name for name in names if name in pack.places):
        if pack.places[first] >= pack.places[second]:
            yield f"{named(first)} is not sent before {named(second)}"


def contains(pack: CompiledPack, wanted: Sequence[str | re.Pattern[str]]) -> Problems:
    """Reads the items alone: the task's words, or an item's name, must not stand in for the answer."""
    texts = [
        normalize("NFC", text)
        for each in pack.included
        for text in ([_said(one) for one in each.item.messages] or [body_of(each.item)])
        if text != pack.task
    ]
    for each in wanted:
        if not any(map(_pattern(each, whole_numbers=True).search, texts)):
            yield f"no item that is sent has {_shown(each)}"


def lacks(pack: CompiledPack, unwanted: Sequence[str | re.Pattern[str]]) -> Problems:
    texts = [(holder, normalize("NFC", text)) for holder, text in _all_text(pack)]
    for each in unwanted:
        holders = dict.fromkeys(holder for holder, text in texts if _pattern(each).search(text))
        yield from (f"{holder} has {_shown(each)}" for holder in holders)


def has_sources(pack: CompiledPack, patterns: Sequence[str]) -> Problems:
    sources = [each.item.source for each in pack.included if each.item.source]
    for pattern in patterns:
        if all(map(SourceRules([pattern], ()).objection, sources)):
            yield f"no item that is sent comes from {named(pattern)}"


def lacks_sources(pack: CompiledPack, patterns: Sequence[str]) -> Problems:
    rules = SourceRules(None, patterns)
    for item in (each.item for each in pack.included):
        if item.source and (ban := rules.ban(item.source)):
            yield f"{named(item.name)} is sent, and {quote(ban)}"


def has_provenance(pack: CompiledPack) -> Problems:
    yield from (f"{named(each.item.name)} has no source" for each in pack.included if not each.item.source)


def tokens(pack: CompiledPack, *, at_least: int | None = None, at_most: int | None = None) -> Problems:
    size = f"the pack takes {pack.tokens:,} tokens ({pack.tokenizer})"
    if at_most is not None and pack.tokens > at_most:
        largest = sorted(pack.included, key=lambda each: -each.tokens)[:3]
        sizes = "".join(f"; {named(each.item.name)} takes {each.tokens:,}" for each in largest)
        yield f"{size}, more than {at_most:,}{sizes}"
    if at_least is not None and pack.tokens < at_least:
        yield f"{size}, fewer than {at_least:,}"


def health(pack: CompiledPack, at_least: float) -> Problems:
    if pack.health_score < at_least:
        why = "".join(f"; -{each.points} {each.kind}: {quote(each.finding.summary)}" for each in pack.breakdown)
        yield f"health is {pack.health_score}, below {at_least:g}{why}"


def cacheable_prefix(pack: CompiledPack, at_least: int) -> Problems:
    plan = pack.cache_plan()
    if plan.prefix_tokens < at_least:
        why = "".join(f"; {quote(each.summary)}" for each in plan.findings)
        yield f"the cacheable prefix has {plan.prefix_tokens:,} tokens, fewer than {at_least:,}{why}"


def lacks_sensitive(pack: CompiledPack, category: Category) -> Problems:
    """Scans what is sent afresh, as a policy may have let anything through."""
    is_secret = category == "secret"
    scanner = ContextScanner(
        secrets=is_secret, personal=not is_secret, patterns=pack.policy.patterns if is_secret else None
    )
    for holder, text in _all_text(pack):
        if kinds := sorted({found.kind for found in scanner.scan(text)}):
            yield f"{holder} holds {'a secret' if is_secret else 'personal data'}: {', '.join(kinds)}"
    for item in (each.item for each in pack.included):
        if is_secret and item.sensitivity is Sensitivity.SECRET:
            yield f"{named(item.name)} is sent, and its sensitivity is secret"


def owners(pack: CompiledPack) -> list[str | None]:
    """The name of the item behind each message; None for the task."""
    names: list[str | None] = [None] * len(pack.messages)
    for item in (each.item for each in pack.included):
        start, count = pack.places[item.name], len(item.messages) or 1
        names[start : start + count] = [item.name] * count
    return names


def _unknown(pack: CompiledPack, names: Sequence[str]) -> Problems:
    known = {each.item.name for each in pack.decisions}
    yield from (f"no item is called {named(name)}{suggestion(name, known)}" for name in names if name not in known)


def _all_text(pack: CompiledPack) -> Iterator[tuple[str, str]]:
    """All that is sent, each piece after what holds it."""
    for name, message in zip(owners(pack), pack.messages, strict=True):
        yield "the task" if name is None else named(name), "\n".join(filter(None, (message.name, _said(message))))
    for tool in pack.tools:
        schemas = json.dumps([tool.parameters, dict(tool.raw)], ensure_ascii=False)
        yield f"the tool {named(tool.name)}", f"{tool.name}\n{tool.description}\n{schemas}"


def _said(message: Message) -> str:
    return "\n".join(map(_text_of, message.parts))


def _text_of(part: Part) -> str:
    match part:
        case Text() | Thinking():
            return part.text
        case ToolCall():
            return f"{part.name}({part.canonical_arguments()})"
        case ToolResult():
            return "\n".join(map(_text_of, part.content))
        case Media():
            return part.url if part.url and not part.url.startswith("data:") else ""
        case Opaque():
            return json.dumps(part.data, ensure_ascii=False)


def _pattern(wanted: str | re.Pattern[str], *, whole_numbers: bool = False) -> re.Pattern[str]:
    """A phrase matches in any case, however it is wrapped and typeset. With `whole_numbers`, 30 is not in 130."""
    if isinstance(wanted, re.Pattern):
        return wanted
    words = normalize("NFC", wanted).split()
    body = r"\s+".join("".join(_ALIKE.get(each) or re.escape(each) for each in word) for word in words)
    before = r"(?<!\d)(?<!\d[.,])" * (whole_numbers and wanted.lstrip()[:1].isdecimal())
    after = r"(?![.,]?\d)" * (whole_numbers and wanted.rstrip()[-1:].isdecimal())
    return re.compile(before + body + after, re.IGNORECASE)


def _shown(wanted: str | re.Pattern[str]) -> str:
    return f"a match for {named(wanted.pattern)}" if isinstance(wanted, re.Pattern) else f"the text {named(wanted)}"
