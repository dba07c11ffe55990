"""`BillOfMaterials`: the record of what a pack held, without the content."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from ctxhealth.model.digest import digest
from ctxhealth.model.errors import InputError
from ctxhealth.model.finding import Severity
from ctxhealth.packs.bom_diff import BomDiff, compare
from ctxhealth.packs.items import Item
from ctxhealth.packs.markdown import literal, one_line, table
from ctxhealth.packs.materials import Inspector, Material, tally
from ctxhealth.packs.policy import ContextPolicy, discreet
from ctxhealth.packs.saving import document
from ctxhealth.text.quoting import counted, quote
from ctxhealth.text.scanning import ContextScanner

if TYPE_CHECKING:
    from pydantic import TypeAdapter

    from ctxhealth.packs.compiled import CompiledPack

SCHEMA = "ctxhealth.bom/1"
SHOWN_DIGITS = 12  # Of a checksum, for people; the JSON has all of it.
ROWS = 50  # In a terminal; the other forms list every item.


@dataclass(frozen=True, slots=True, kw_only=True)
class BillOfMaterials:
    """Every item's provenance and fate. It holds no item's content, no secret and no clock, so it is fit to commit.

    `items` are those sent, in order, and then the rest by name. `tools` maps names to checksums, and `findings` kinds
    to their worst severity. `task` is the start of the task, redacted. `pack_id` is None if the pack may hold a
    secret, as a hash could confirm a guess at it.
    """

    name: str
    pack_id: str | None
    model: str | None
    task: str | None
    task_checksum: str | None
    task_secrets: dict[str, int] = field(repr=False)
    token_budget: int
    reserved_output_tokens: int
    tokens: int
    tokenizer: str
    health_score: int
    findings: dict[str, Severity] = field(repr=False)
    policy: dict[str, Any] = field(repr=False)
    tools: dict[str, str] = field(repr=False)
    items: tuple[Material, ...] = field(repr=False)

    @property
    def included(self) -> tuple[Material, ...]:
        return tuple(each for each in self.items if each.is_sent)

    @property
    def excluded(self) -> tuple[Material, ...]:
        return tuple(each for each in self.items if not each.is_sent)

    def diff(self, after: BillOfMaterials) -> BomDiff:
        """What changed from this bill to a later one, and which of the changes raise the risk."""
        if not isinstance(after, BillOfMaterials):
            raise InputError(f"expected a BillOfMaterials, got {type(after).__name__}", "after")
        return compare(self, after)

    def to_dict(self) -> dict[str, Any]:
        facts = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "items"}
        return {"schema": SCHEMA, **json.loads(json.dumps(facts)), "items": [each.to_dict() for each in self.items]}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> BillOfMaterials:
        """The inverse of `to_json`."""
        from pydantic import ValidationError

        data = document(text, SCHEMA, "a bill of materials")
        try:
            bill = _reader().validate_json(json.dumps(data), strict=True)
        except ValidationError as error:
            first = error.errors()[0]
            place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"])
            raise InputError(first["msg"][:1].lower() + first["msg"][1:], one_line(place[1:])) from None
        seen = set()
        for at, item in enumerate(bill.items):
            if item.name in seen:
                raise InputError("an earlier item has the same name", f"items[{at}].name")
            seen.add(item.name)
        try:
            ContextPolicy.from_dict(bill.policy)
        except InputError as error:
            raise (error if error.place == "policy" else error.within("policy")) from None
        return bill

    def to_markdown(self) -> str:
        return "\n".join(self._markdown()) + "\n"

    def __str__(self) -> str:
        rows = [
            f"{each.status:<10} {each.tokens:>7,}  {each.trust_level:<9}  {one_line(each.name)}"
            + (f" ({one_line(each.source)})" if each.source not in (None, each.name) and each.source else "")
            + ("" if each.is_sent else f": {one_line(each.reason)}")
            for each in self.items[:ROWS]
        ]
        if len(self.items) > ROWS:
            rows.append(f"and {len(self.items) - ROWS:,} more, which the Markdown and JSON list")
        return "\n  ".join([f"Bill of materials: {one_line(self.name)}", *map(one_line, self._summary()), *rows])

    def _summary(self) -> Iterator[str]:
        room = self.token_budget - self.reserved_output_tokens
        yield f"Sent: {counted(len(self.included), 'item')} of {len(self.items):,}"
        yield f"Tokens: {self.tokens:,} of {room:,} ({self.tokenizer}); {self.reserved_output_tokens:,} more reserved"
        found = ", ".join(f"{severity} {kind}" for kind, severity in self.findings.items())
        yield f"Health: {self.health_score}/100" + (f" ({found})" if found else "")
        yield str(ContextPolicy.from_dict(self.policy))
        facts = {"Model": self.model, "Task": self.task, "Secrets in the task": tally(self.task_secrets)}
        yield from (f"{label}: {value}" for label, value in (facts | {"Pack": self.pack_id}).items() if value)

    def _markdown(self) -> Iterator[str]:
        yield f"# Bill of materials: {literal(self.name)}\n"
        yield from (f"- {literal(line)}" for line in self._summary())
        if included := self.included:
            yield "\n## Sent, in order\n"
            columns = (
                "Item",
                "Role",
                "Tokens",
                "Source",
                "Owner",
                "Dated",
                "Trust",
                "Sensitivity",
                "Checksum",
                "Notes",
            )
            yield from table(columns, map(_row, included))
        if excluded := self.excluded:
            yield "\n## Not sent\n"
            yield from table(("Item", "Source", "Reason"), ((each.name, each.source, each.reason) for each in excluded))
        if self.tools:
            yield "\n## Tools\n"
            yield from table(("Tool", "Checksum"), ((name, value[:SHOWN_DIGITS]) for name, value in self.tools.items()))


def bill_of(compiled: CompiledPack) -> BillOfMaterials:
    policy = compiled.policy
    inspector = Inspector(policy)
    excluded = sorted(compiled.excluded, key=lambda each: each.item.name)
    items = tuple(map(inspector.material, (*compiled.included, *excluded)))
    task, task_secrets, _ = inspector.read(Item(name="task", content=compiled.task or ""))
    findings: dict[str, Severity] = {}
    for finding in sorted(compiled.findings, key=lambda each: (each.kind, each.severity.rank)):
        findings[finding.kind] = finding.severity
    definitions = [
        json.dumps([tool.name, tool.description, tool.parameters, dict(tool.raw)]) for tool in compiled.tools
    ]
    # The id covers the tools, and the checksums of excluded items too.
    is_withheld = any(inspector.label(each) != each for each in definitions) or any(
        old.checksum != new.checksum for old, new in zip((*compiled.included, *excluded), items, strict=True)
    )
    return BillOfMaterials(
        name=inspector.label(compiled.name),
        pack_id=None if is_withheld or task_secrets else compiled.id,
        model=compiled.model and inspector.label(compiled.model),
        task=quote(ContextScanner().redact(task.content)) if compiled.task else None,
        task_checksum=digest(task.content) if compiled.task else None,
        task_secrets=task_secrets,
        token_budget=compiled.token_budget,
        reserved_output_tokens=compiled.reserved_output_tokens,
        tokens=compiled.tokens,
        tokenizer=inspector.label(compiled.tokenizer),
        health_score=compiled.health_score,
        findings=findings,
        policy=discreet(policy),
        tools={
            inspector.label(tool.name): digest(inspector.label(definition))
            for tool, definition in zip(compiled.tools, definitions, strict=True)
        },
        items=items,
    )


def _row(item: Material) -> tuple[object, ...]:
    notes = [*(["required"] if item.required else []), *item.transformations]
    notes += [f"sends {tally(counts)}" for counts in (item.secrets, item.personal) if counts]
    dated, checksum = item.updated_at or item.created_at, (item.checksum or "")[:SHOWN_DIGITS]
    provenance = (item.source, item.owner, dated, item.trust_level, item.sensitivity, checksum)
    return (item.name, item.role, f"{item.tokens:,}", *provenance, "; ".join(notes))


@functools.cache
def _reader() -> TypeAdapter[BillOfMaterials]:
    from pydantic import TypeAdapter

    return TypeAdapter(BillOfMaterials)
