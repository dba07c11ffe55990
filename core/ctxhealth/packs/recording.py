"""A compiled pack as rows of the store."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from ctxhealth.model.digest import digest
from ctxhealth.model.store import Row
from ctxhealth.sessions.capture import Capture, Filter
from ctxhealth.sessions.stores import StoreChoice, locate, open_store
from ctxhealth.text.masking import Known
from ctxhealth.text.values import all_text

if TYPE_CHECKING:
    from ctxhealth.packs.compiled import CompiledPack
    from ctxhealth.packs.decisions import Decision


def record(compiled: CompiledPack, *, store: StoreChoice = None, capture: str | None = None) -> str:
    """Write a pack now, whether or not a step ever sends it, and return its id. Writing it again changes nothing."""
    from ctxhealth.packs.linking import offer

    allowed = Filter(Capture.choose(capture), Known())
    # The task may repeat a secret that only an item gives away.
    for message in compiled.messages if compiled.task else ():
        allowed.text(all_text(message))
    rows = pack_rows(compiled, allowed)
    opened = open_store(locate(store))
    try:
        opened.append(rows)
    finally:
        opened.release()
    offer(compiled)
    return compiled.id


def pack_rows(compiled: CompiledPack, allowed: Filter) -> list[Row]:
    """They hold no item's content or metadata in any capture mode."""
    pack = {
        "id": compiled.id,
        "name": compiled.name and allowed.label(compiled.name),
        "model": compiled.model and allowed.label(compiled.model),
        "task": allowed.text(compiled.task),
        "token_budget": compiled.token_budget,
        "reserved_output_tokens": compiled.reserved_output_tokens,
        "tokens": compiled.tokens,
        "tokenizer": compiled.tokenizer,
        "health_score": compiled.health_score,
        "included": len(compiled.included),
        "excluded": len(compiled.excluded),
        "recorded_at": _time(datetime.now(UTC)),
    }
    rows = [Row("packs", pack)]
    for at, decision in enumerate((*compiled.included, *compiled.excluded)):
        place = {"id": digest([pack["id"], at]), "pack_id": pack["id"]}
        position = None if decision.status == "excluded" else at
        rows.append(Row("pack_items", {**place, "position": position, **_item(decision, allowed)}))
    return rows


def _item(decision: Decision, allowed: Filter) -> dict[str, Any]:
    item = decision.item
    return {
        "name": allowed.label(item.name),
        "kind": allowed.label(item.kind),
        "status": decision.status,
        "ground": decision.ground,
        "reason": allowed.label(decision.reason),
        "tokens": decision.tokens,
        "original_tokens": decision.original_tokens,
        "score": decision.score,
        "required": item.required,
        "cache_policy": item.cache_policy,
        "source": item.source and allowed.label(item.source),
        "owner": item.owner and allowed.label(item.owner),
        "trust_level": str(item.trust_level),
        "sensitivity": str(item.sensitivity),
        "created_at": _time(item.created_at),
        "updated_at": _time(item.updated_at),
        # It would let a reader confirm a guess at the content.
        "checksum": None if allowed.mode is Capture.METADATA else decision.checksum,
        "transformations": [*map(allowed.label, item.transformations)],
        "findings": sorted({finding.kind for finding in decision.findings}),
    }


def _time(moment: datetime | None) -> str | None:
    return moment.isoformat(" ") if moment else None
