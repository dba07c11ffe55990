"""A pack as it is sent, with the account of how it came to be."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from ctxhealth.model.digest import digest
from ctxhealth.model.finding import Finding
from ctxhealth.model.message import Message
from ctxhealth.model.step import Tool
from ctxhealth.packs import reports, saving
from ctxhealth.packs.decisions import Decision
from ctxhealth.packs.health import deductions
from ctxhealth.packs.policy import ContextPolicy
from ctxhealth.sessions.health import FULL_HEALTH, Deduction

if TYPE_CHECKING:
    from ctxhealth.packs.bom import BillOfMaterials
    from ctxhealth.packs.caching import CachePlan
    from ctxhealth.sessions.stores import StoreChoice


@dataclass(frozen=True, kw_only=True)
class CompiledPack:
    """`messages` and `tools` are all that is sent, and `tokens` is their size as a request, by the tokenizer named.

    `decisions` has one entry for each item, in the order in which they were added. `places` gives the index of each
    included item's first message. The task is the last message, unless an included item says it already.
    """

    name: str
    model: str | None
    task: str | None = field(repr=False)
    token_budget: int
    reserved_output_tokens: int
    tokens: int
    tokenizer: str
    policy: ContextPolicy = field(default_factory=ContextPolicy, repr=False, compare=False)
    tools: tuple[Tool, ...] = field(repr=False)
    decisions: tuple[Decision, ...] = field(repr=False)
    messages: tuple[Message, ...] = field(repr=False)
    places: Mapping[str, int] = field(repr=False, hash=False)
    findings: tuple[Finding, ...] = field(repr=False)

    @cached_property
    def id(self) -> str:
        """A hash of everything in the pack, the decisions too."""
        return digest(saving.written(self))

    @cached_property
    def included(self) -> tuple[Decision, ...]:
        """In the order in which they are sent."""
        sent = (each for each in self.decisions if each.status != "excluded")
        return tuple(sorted(sent, key=lambda each: self.places[each.item.name]))

    @cached_property
    def excluded(self) -> tuple[Decision, ...]:
        return tuple(each for each in self.decisions if each.status == "excluded")

    @property
    def breakdown(self) -> list[Deduction]:
        """The deductions, largest first. They add up to 100 less the score."""
        return deductions(self.findings)

    @property
    def health_score(self) -> int:
        return FULL_HEALTH - sum(each.points for each in self.breakdown)

    def report(self, format: Literal["text", "markdown", "json"] = "text") -> str:
        """What went in, what stayed out and why. It holds no item's content."""
        return reports.report(self, format)

    def bom(self) -> BillOfMaterials:
        """The bill of materials, which is fit to commit."""
        from ctxhealth.packs.bom import bill_of

        return bill_of(self)

    def cache_plan(self, *, previous: CompiledPack | None = None) -> CachePlan:
        """The prefix that a provider can cache, and what breaks it, also against the `previous` call's pack."""
        from ctxhealth.packs.caching import plan_cache

        return plan_cache(self, previous=previous)

    def to_request(self, format: str = "openai-chat", *, cache: bool | Literal["1h"] = True) -> dict[str, Any]:
        """The keyword arguments of a provider's call. `cache` adds the provider's cache key or marks."""
        from ctxhealth.packs.output import to_request

        return to_request(self, format, cache=cache)

    def to_messages(self, format: str = "openai-chat") -> list[Any]:
        """The messages alone, in any registered format."""
        from ctxhealth.packs.output import to_messages

        return to_messages(self, format)

    def record(self, *, store: StoreChoice = None, capture: str | None = None) -> str:
        """Writes the pack to the store, where SQL joins it to the steps that sent it. Returns its id."""
        from ctxhealth.packs.recording import record

        return record(self, store=store, capture=capture)

    def to_dict(self) -> dict[str, Any]:
        """Everything, the content that is sent too."""
        return {"id": self.id, "health_score": self.health_score} | saving.written(self)

    def to_json(self) -> str:
        # Keys are not sorted: the order of a schema's properties is part of what is sent.
        return json.dumps(self.to_dict(), indent=2) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> CompiledPack:
        """The inverse of `to_json`. Raises `InputError` if the pack was edited since."""
        saved_id, fields = saving.read(text)
        compiled = cls(**fields)
        vars(compiled)["id"] = saved_id
        return compiled

    def __str__(self) -> str:
        return self.report()
