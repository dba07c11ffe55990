"""The part of a compiled pack that a provider can cache, and what breaks it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

from ctxhealth.detectors.caching import SMALLEST_CACHED, break_at, break_in_tools, cache_saving
from ctxhealth.model.digest import digest
from ctxhealth.model.errors import InputError
from ctxhealth.model.finding import Finding, Severity
from ctxhealth.packs.decisions import Decision
from ctxhealth.sessions.configuration import resolve_settings
from ctxhealth.text.prices import dollars
from ctxhealth.text.quoting import counted, printable, quote
from ctxhealth.text.tokens import ESTIMATE, REPLY_FRAMING

if TYPE_CHECKING:
    from ctxhealth.packs.compiled import CompiledPack

# What a program fills in for each call. A date alone, or a duration, is as likely to be part of a rule.
_FILLED_IN = re.compile(
    r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d"
    r"|\b(?:today is|today's date|current (?:date|time))\b[^\n.\d]{0,30}\d"
    r"|\b(?:request|trace|run|session)[ _-]?id\W{1,4}(?=[a-z_-]{0,40}\d)[\w-]{6}",
    re.IGNORECASE,
)
_NAMED = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class CachePlan:
    """The prefix is the tools and the stable `items`. `ends_at` names the first item after it, if there is one.

    Packs with the same `cache_key` have the same prefix. `saving_usd` is for each call that finds it in the cache, and
    None for a model without a price.
    """

    tokens: int
    prefix_tokens: int
    items: tuple[str, ...]
    ends_at: str | None
    cache_key: str | None
    saving_usd: float | None
    findings: tuple[Finding, ...]

    @property
    def share(self) -> float:
        return self.prefix_tokens / self.tokens if self.tokens else 0.0

    @property
    def is_cacheable(self) -> bool:
        """Whether the prefix reaches the usual least size. Some models ask for more."""
        return self.prefix_tokens >= SMALLEST_CACHED

    def to_dict(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)} | {
            "items": list(self.items),
            "share": round(self.share, 4),
            "is_cacheable": self.is_cacheable,
            "findings": [finding.to_dict() for finding in self.findings],
        }

    def __str__(self) -> str:
        lines = [f"Stable prefix: {self.prefix_tokens:,} of {counted(self.tokens, 'token')} ({self.share:.0%})."]
        if self.items:
            lines.append(f"It holds {_some(self.items)}.")
        if self.prefix_tokens and self.ends_at:
            lines.append(f"It ends at {quote(self.ends_at)!r}, which is not stable.")
        if self.saving_usd:
            lines.append(f"A call that finds it in the cache saves about {dollars(self.saving_usd)}.")
        for finding in self.findings:
            lines.append(f"{finding.severity} {finding.kind}: {finding.summary}")
            lines += (f"  {line}" for line in (*finding.evidence.splitlines(), f"Next: {finding.advice}"))
        return printable("\n".join(lines))


class Prefix(NamedTuple):
    """The stable items, and the count of their messages. `with_history` also counts a whole history that comes next."""

    decisions: tuple[Decision, ...]
    messages: int
    with_history: int


def prefix_of(compiled: CompiledPack) -> Prefix:
    stable = tuple(takewhile(lambda each: each.item.cache_policy == "stable", compiled.included))
    end = grown = _end_of(compiled, stable[-1]) if stable else 0
    # A history only grows, so the next call starts with all of it, unless it had to be shortened.
    for after in compiled.included[len(stable) : len(stable) + 1]:
        if after.item.messages and after.status == "included" and after.item.cache_policy == "dynamic":
            grown = _end_of(compiled, after)
    return Prefix(stable, end, grown)


def cache_key(compiled: CompiledPack) -> str | None:
    """None if nothing is stable: one key for unrelated requests would crowd them onto one of the provider's caches."""
    messages = compiled.messages[: prefix_of(compiled).messages]
    if not messages and not compiled.tools:
        return None
    tools = [[tool.name, tool.description, tool.parameters] for tool in compiled.tools]
    return digest([compiled.model, tools, [message.key for message in messages]])


def plan_cache(compiled: CompiledPack, *, previous: CompiledPack | None = None) -> CachePlan:
    """With the `previous` call's pack, it also says where this one breaks that one's prefix."""
    if previous is not None and not isinstance(previous, type(compiled)):
        raise InputError(f"expected a compiled pack, got {type(previous).__name__}", "previous")
    stable = prefix_of(compiled).decisions
    rest = compiled.included[len(stable) :]
    tokens = sum(each.tokens for each in stable) + _tool_tokens(compiled)
    findings = [*_breaks(previous, compiled)] if previous else []
    findings += _threats(compiled, stable, tokens)
    saving = cache_saving(compiled.model, tokens * (tokens >= SMALLEST_CACHED), resolve_settings(None).models)
    return CachePlan(
        tokens=compiled.tokens,
        prefix_tokens=tokens,
        items=tuple(each.item.name for each in stable),
        ends_at=rest[0].item.name if rest else None,
        cache_key=cache_key(compiled),
        saving_usd=saving and round(saving, 8),
        findings=tuple(findings),
    )


def _tool_tokens(compiled: CompiledPack) -> int:
    """A pack keeps only the name of its tokenizer, so this is an estimate, within what its items leave of its size."""
    left = compiled.tokens - REPLY_FRAMING - sum(each.tokens for each in compiled.included)
    return min(ESTIMATE.tools(compiled.tools), max(left, 0))


def _end_of(compiled: CompiledPack, decision: Decision) -> int:
    return compiled.places[decision.item.name] + (len(decision.item.messages) or 1)


def _threats(compiled: CompiledPack, stable: tuple[Decision, ...], tokens: int) -> Iterator[Finding]:
    for each in stable:
        # Text with a source was read from somewhere, and the times in it are its data.
        if each.item.source is None and (found := _FILLED_IN.search(each.item.content)):
            line = each.item.content.count("\n", 0, found.start()) + 1
            yield _finding(
                "volatile_prefix",
                Severity.WARNING,
                f"Line {line} of the stable item {_some([each.item.name])} has a time or an id. "
                "If that changes between calls, the cache is lost from there on.",
                "Move what changes into an item of its own, with cache_policy='ephemeral'.",
                compiled.places[each.item.name],
            )
    squeezed = [
        each.item.name
        for each in compiled.decisions
        if each.item.cache_policy == "stable"
        and (each.status in ("compressed", "truncated") or (each.status == "excluded" and each.ground == "budget"))
    ]
    if squeezed:
        yield _finding(
            "unsteady_prefix",
            Severity.WARNING,
            f"The budget shortened or left out stable items: {_some(squeezed)}. Another task may get another prefix.",
            "Make the stable items required, raise the budget, or mark those that may go as dynamic.",
        )
    # A request that is itself too short has nothing to gain.
    if tokens < SMALLEST_CACHED <= compiled.tokens:
        yield _finding(
            "short_prefix",
            Severity.INFO,
            f"The prefix has {counted(tokens, 'token')}, and providers cache none under {SMALLEST_CACHED:,}.",
            "Give cache_policy='stable' to the items that are the same in every call.",
        )


def _breaks(previous: CompiledPack, compiled: CompiledPack) -> Iterator[Finding]:
    advice = "Keep the model, the tools and the stable items fixed, and put what changes last."
    if previous.model != compiled.model:
        yield _finding("cache_break", Severity.WARNING, "The model changed, and each has its own cache.", advice)
        return
    old, new = previous.messages[: prefix_of(previous).messages], compiled.messages
    found = break_in_tools(previous.tools, compiled.tools)
    at = next((at for at, message in enumerate(old) if at >= len(new) or message.key != new[at].key), None)
    if found is None and at is not None and at < len(new):
        found = break_at(at, old, new, compiled.tools)
    if found is None and at is None:
        return
    where, index = (found.where, found.at) if found else ("where it ends", None)
    if index is not None:
        name = next(each.item.name for each in previous.included if index < _end_of(previous, each))
        where += f", which was {_some([name])}"
    yield _finding(
        "cache_break",
        Severity.WARNING,
        f"The request first differs from the previous pack's prefix in {where}.",
        advice,
        index,
        f"before: {quote(found.before)}\nafter: {quote(found.after)}" if found else "",
    )


def _finding(
    kind: str, severity: Severity, summary: str, advice: str, at: int | None = None, evidence: str = ""
) -> Finding:
    return Finding(
        kind=kind, severity=severity, step=0, message_index=at, summary=summary, evidence=evidence, advice=advice
    )


def _some(names: list[str] | tuple[str, ...]) -> str:
    shown = ", ".join(repr(quote(name)) for name in names[:_NAMED])
    return shown + f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
