"""An item on its way through the compiler."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields
from operator import attrgetter

from ctxhealth.model.finding import Finding
from ctxhealth.packs.decisions import Decision, Ground, Status
from ctxhealth.packs.items import Item
from ctxhealth.packs.references import Reference
from ctxhealth.packs.rendering import checksum, size_of_item
from ctxhealth.text.tokens import Tokenizer

# What an excluded item keeps. Most items of a large pack are excluded, and `replace` takes twice as long.
_LABELS = [each.name for each in fields(Item) if each.name not in ("content", "attachments", "messages", "metadata")]
_labels_of = attrgetter(*_LABELS)


class Candidate:
    """`decision` is None until its fate is settled, and `reference` once it is loaded.

    `tokens` is known once it has been measured.
    """

    __slots__ = (
        "decision",
        "findings",
        "item",
        "original_tokens",
        "reference",
        "score",
        "status",
        "tokens",
        "why",
    )

    def __init__(self, item: Item, reference: Reference | None) -> None:
        self.item, self.reference = item, reference
        self.tokens = 0
        self.original_tokens: int | None = None
        self.score: float | None = None
        self.findings: tuple[Finding, ...] = ()
        self.status: Status = "included"
        self.why = ""
        self.decision: Decision | None = None

    def measure(self, tokenizer: Tokenizer) -> None:
        self.tokens = size_of_item(self.item, tokenizer)
        if self.original_tokens is None:
            self.original_tokens = self.tokens

    def note(self, findings: Iterable[Finding]) -> None:
        self.findings += tuple(each for each in findings if each not in self.findings)

    def include(self, ground: Ground, reason: str) -> None:
        self._decide(self.item, self.status, ground, f"{reason}; {self.why}" if self.why else reason, self.tokens, True)

    def exclude(self, ground: Ground, reason: str) -> None:
        # Metadata may describe what the policy refused, and a hash would confirm a guess at it.
        refused = ground == "policy"
        emptied = Item(
            **dict(zip(_LABELS, _labels_of(self.item), strict=True)), metadata={} if refused else self.item.metadata
        )
        self._decide(
            emptied, "excluded", ground, reason, 0, self.reference is None and ground in ("budget", "duplicate")
        )

    def _decide(self, item: Item, status: Status, ground: Ground, reason: str, tokens: int, hashed: bool) -> None:
        self.decision = Decision(
            item=item,
            status=status,
            ground=ground,
            reason=reason,
            tokens=tokens,
            original_tokens=self.original_tokens,
            score=self.score,
            checksum=checksum(self.item) if hashed else None,
            findings=self.findings,
        )
