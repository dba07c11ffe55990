"""`secret`: a credential is in the context."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ctxhealth.model.detector import Change, Detector, Exchange, Placed
from ctxhealth.model.finding import Finding, Severity
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Part, ToolCall, ToolResult
from ctxhealth.model.settings import Settings
from ctxhealth.model.step import Step
from ctxhealth.text.masking import fingerprint, placeholder
from ctxhealth.text.passages import is_document, texts_of
from ctxhealth.text.quoting import counted, known_secrets, quote
from ctxhealth.text.secrets.scanner import find_secrets

MAX_VALUES = 4096  # More than a dump of credentials holds; one that is forgotten is only reported again.
MAX_ANCHORS = 32  # The latest carriers are enough, as compaction drops the oldest first.
_IDENTITY_BYTES = 16
_QUOTED_VALUES = 5


class _Sighting(NamedTuple):
    kind: str
    value: str
    weak: bool
    place: str


@dataclass(slots=True)
class _Exposure:
    finding: Finding
    carriers: list[str] = field(default_factory=list)


class SecretDetector(Detector):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._exposures: dict[str, _Exposure] = {}
        self._judged: set[str] = set()

    def on_exchange(self, exchange: Exchange) -> Iterator[Finding]:
        # Findings on an inherited history may be discarded, so that is left to `on_request`.
        if not exchange.inherited:
            for holder in {outcome.holder.at: outcome.holder for outcome in exchange.outcomes}.values():
                self._judged.add(holder.message.key)
                yield from self._judge(holder, exchange.step)

    def on_request(self, change: Change) -> Iterator[Finding]:
        judged, self._judged = self._judged, set()
        for placed in change.added:
            if placed.message.key not in judged:
                yield from self._judge(placed, change.step.number)
        if any(message.key in each.carriers for _, message in change.removed for each in self._exposures.values()):
            present = {message.key for message in change.step.request}
            self._exposures = {
                identity: each for identity, each in self._exposures.items() if not present.isdisjoint(each.carriers)
            }

    def on_reply(self, step: Step) -> Iterator[Finding]:
        if step.reply:
            yield from self._judge(Placed(len(step.request), step.reply), step.number)

    def _judge(self, placed: Placed, step: int) -> Iterator[Finding]:
        seen = _sightings(placed.message)
        touched = {each.finding.episode: each for identity in seen if (each := self._exposures.get(identity))}
        new = {identity: each for identity, each in seen.items() if identity not in self._exposures}
        for identity, sighting in seen.items():
            known = self._exposures.get(identity)
            if known and not sighting.weak and known.finding.severity == Severity.INFO:
                known.finding = _finding([sighting], placed, step, known.finding.episode)
        if new:
            sightings = sorted(new.values(), key=lambda each: each.weak)
            exposure = _Exposure(_finding(sightings, placed, step, self._label(sightings[0].value)))
            touched[exposure.finding.episode] = exposure
            self._exposures |= dict.fromkeys(new, exposure)
            for identity in list(self._exposures)[:-MAX_VALUES]:
                del self._exposures[identity]
        for exposure in touched.values():
            # The first carrier is kept too, as it may be a system prompt that outlives the rest.
            carriers = [*exposure.carriers, placed.message.key]
            exposure.carriers = carriers[:1] + carriers[1:][-MAX_ANCHORS:]
            yield replace(exposure.finding, step=step, message_index=placed.at, anchors=tuple(exposure.carriers))

    def _label(self, value: str) -> str:
        """A full hash would let a stored finding confirm a guessed password, so it says no more than a placeholder."""
        label, taken = placeholder(value), {each.finding.episode for each in self._exposures.values()}
        while label in taken:
            label += "+"
        return label


def _sightings(message: Message) -> dict[str, _Sighting]:
    seen: dict[str, _Sighting] = {}
    for part in message.parts:
        for text in texts_of(part):
            found = find_secrets(text)
            if known := known_secrets.get():
                known.learn(text, found)
            for secret in found:
                value = text[secret.start : secret.end]
                identity = fingerprint(value, _IDENTITY_BYTES)
                if identity not in seen or seen[identity].weak > secret.weak:
                    seen[identity] = _Sighting(secret.kind, value, secret.weak, _place(message, part))
    return seen


def _place(message: Message, part: Part) -> str:
    if isinstance(part, ToolResult):
        return "a tool result"
    if isinstance(part, ToolCall):
        return "the arguments of a tool call"
    if is_document(part):
        return "a document"
    return {"system": "the system prompt", "assistant": "a reply"}.get(message.role, "a user message")


def _finding(sightings: list[_Sighting], placed: Placed, step: int, label: str) -> Finding:
    """`sightings` has the real values first."""
    first = sightings[0]
    alike = [each for each in sightings if each.weak == first.weak]
    kinds = ", ".join(sorted({each.kind for each in alike}))
    what = counted(len(alike), "placeholder or guessable credential" if first.weak else "credential")
    return Finding(
        kind="secret",
        severity=Severity.INFO if first.weak else Severity.WARNING,
        step=step,
        message_index=placed.at,
        summary=f"{what} ({kinds}) entered the context in {first.place}.",
        # The text around a value is left out: it may repeat the value where nothing marks it as a secret.
        evidence="\n".join(quote(f"{placeholder(each.value)} in {each.place}") for each in sightings[:_QUOTED_VALUES]),
        advice="If it is in real use, replace it with a strong one and keep that out of the context."
        if first.weak
        else "Rotate it, and let tools read it from their environment or redact it with ContextScanner.",
        episode=label,
    )
