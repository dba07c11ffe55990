"""An item on its way through the compiler."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ctxhealth.model.finding import Finding
from ctxhealth.model.message import Message
from ctxhealth.packs.decisions import Decision, Ground, Status
from ctxhealth.packs.items import Item
from ctxhealth.packs.references import Reference
from ctxhealth.packs.rendering import checksum, messages_of, size_of
from ctxhealth.text.tokens import Tokenizer


class Candidate:
    """`decision` is None until its fate is settled, and `reference` once it is loaded.

    `messages` and `tokens` are known once it has been measured.
    """

    __slots__ = (
        "decision",
        "findings",
        "item",
        "messages",
        "original_tokens",
        "reference",
        "score",
        "status",
        "tokens",
        "why",
    )

    def __init__(self, item: Item, reference: Reference | None) -> None:
        self.item, self.reference = item, reference
        self.messages: tuple[Message, ...] = ()
        self.tokens = 0
        self.original_tokens: int | None = None
        self.score: float | None = None
        self.findings: tuple[Finding, ...] = ()
        self.status: Status = "included"
        self.why = ""
        self.decision: Decision | None = None

    def measure(self, tokenizer: Tokenizer) -> None:
        self.messages = messages_of(self.item)
        self.tokens = size_of(self.messages, tokenizer)
        if self.original_tokens is None:
            self.original_tokens = self.tokens

    def note(self, findings: Iterable[Finding]) -> None:
        self.findings += tuple(each for each in findings if each not in self.findings)

    def include(self, ground: Ground, reason: str) -> None:
        self._decide(self.item, self.status, ground, f"{reason}; {self.why}" if self.why else reason, self.tokens, True)

    def exclude(self, ground: Ground, reason: str) -> None:
        # Metadata may describe what the policy refused, and a hash would confirm a guess at it.
        refused = ground == "policy"
        emptied = replace(
            self.item, content="", attachments=(), messages=(), metadata={} if refused else self.item.metadata
        )
        self._decide(emptied, "excluded", ground, reason, 0, bool(self.messages) and not refused)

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
