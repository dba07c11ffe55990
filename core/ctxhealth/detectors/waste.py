"""`oversized_result` and `duplicate_content`: tokens that are paid for at every step and do little."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ctxhealth.model.detector import Change, Detector, Exchange
from ctxhealth.model.finding import Cleared, Finding, Severity
from ctxhealth.model.message import Message
from ctxhealth.model.settings import Settings
from ctxhealth.text.quoting import quote
from ctxhealth.text.tokens import ESTIMATE, estimated

# The window that a result is weighed against when the model's own is not known; most models have at least this.
USUAL_WINDOW = 128_000
# Shorter paragraphs, such as headings and imports, recur by nature.
SHORTEST_PARAGRAPH = 200
NOTABLE_DUPLICATE_TOKENS = 200
_DUPLICATES = "duplicates"


class OversizedResultDetector(Detector):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._window: int | None = None

    def on_request(self, change: Change) -> tuple[()]:
        self._window = change.step.context_window
        return ()

    def on_exchange(self, exchange: Exchange) -> Iterator[Finding]:
        large = self.settings.waste_share * (self._window or USUAL_WINDOW)
        least = min(self.settings.oversized_tokens, large)
        for call, result, holder in exchange.outcomes:
            if estimated(holder.message) >= least and (tokens := ESTIMATE.part(result)) >= least:
                share = f", {tokens / self._window:.0%} of the window" if self._window else ""
                yield Finding(
                    kind="oversized_result",
                    severity=Severity.WARNING if tokens >= large else Severity.INFO,
                    step=exchange.step,
                    message_index=holder.at,
                    summary=f"{call.name} returned about {tokens:,} tokens{share}, which every later step sends again.",
                    evidence=f"{call.name}({quote(call.canonical_arguments(), 120)}) -> {quote(result.text, 120)}",
                    advice=f"Have {call.name} page or filter its output, or return a reference to it.",
                    episode=call.name,
                    anchors=(holder.message.key,),
                )


class DuplicateContentDetector(Detector):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._copies: Counter[int] = Counter()
        self._wasted = 0

    def on_request(self, change: Change) -> Iterator[Finding | Cleared]:
        for _, message in change.removed:
            for paragraph in _paragraphs(message):
                self._copies[key := hash(paragraph)] -= 1
                if self._copies[key] > 0:
                    self._wasted -= ESTIMATE.count(paragraph)
                else:
                    del self._copies[key]
        latest = None
        for at, message in change.added:
            for paragraph in _paragraphs(message):
                self._copies[key := hash(paragraph)] += 1
                if self._copies[key] > 1:
                    self._wasted += ESTIMATE.count(paragraph)
                    latest = at, message, paragraph
        if self._wasted < NOTABLE_DUPLICATE_TOKENS:
            if change.removed:
                yield Cleared(_DUPLICATES)
        elif latest:
            at, message, paragraph = latest
            share = self._wasted / max(change.step.estimated_input_tokens or 0, self._wasted)
            is_large = share >= self.settings.waste_share and self._wasted >= self.settings.oversized_tokens
            asked = change.previous if message.tool_results and not change.rewritten else None
            yield Finding(
                kind="duplicate_content",
                severity=Severity.WARNING if is_large else Severity.INFO,
                step=(asked or change.step).number,
                message_index=at,
                summary=f"About {self._wasted:,} tokens, {share:.0%} of the request, repeat text that it holds.",
                evidence=quote(paragraph),
                advice="Send each text once, and refer back to it.",
                episode=_DUPLICATES,
            )


def _paragraphs(message: Message) -> list[str]:
    """Of what the model is given. The agent's own repeats are a loop's business."""
    if message.role == "assistant":
        return []
    texts = [message.text, *(result.text for result in message.tool_results)]
    found = []
    for text in texts:
        # Short paragraphs are run together, so that a copy of a text made of them is seen too.
        pending = ""
        for paragraph in text.split("\n\n"):
            pending = paragraph if len(paragraph) >= SHORTEST_PARAGRAPH else pending + paragraph
            if len(pending) >= SHORTEST_PARAGRAPH:
                found.append(pending)
                pending = ""
    return found
