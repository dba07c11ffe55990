"""Fitting one item into a number of tokens, as far as its `shorten` allows."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from ctxhealth.packs import cutting
from ctxhealth.packs.candidates import Candidate
from ctxhealth.packs.decisions import Status
from ctxhealth.packs.driving import Errand, Steps
from ctxhealth.packs.items import Item
from ctxhealth.packs.rendering import is_instruction, is_request, size_of_item
from ctxhealth.packs.screening import Screen, Verdict
from ctxhealth.text.encoding import well_formed
from ctxhealth.text.tokens import Tokenizer

Compressor = Callable[[str, int], str | Awaitable[str]]

# About two sentences. Less of a document tells the model nothing.
LEAST_CONTENT = 32
# A compressor that overshot is asked for this share of what it would have had to aim at.
RETRY_SHARE = 0.8
# Labels, escapes and placeholders can make a cut text larger than aimed at; each round takes off the excess.
_ROUNDS = 8


@dataclass(frozen=True, slots=True)
class Shortener:
    tokenizer: Tokenizer
    screen: Screen
    compressor: Compressor | None
    task: str

    def least(self, candidate: Candidate) -> int:
        """The fewest tokens that it can be brought down to."""
        item = candidate.item
        if item.shorten == "never":
            return candidate.tokens
        if item.messages:
            return min(self._size(self._cut(item, item.shorten, 0) or item), candidate.tokens)
        return min(self._wrapping(item) + LEAST_CONTENT, candidate.tokens)

    def fit(self, candidate: Candidate, limit: int) -> Steps[bool]:
        """Whether the candidate now takes at most `limit`. If not, it is as it was."""
        item = candidate.item
        if candidate.tokens <= limit:
            return True
        if item.shorten == "never":
            return False
        aim = limit if item.messages else limit - self._wrapping(item)
        if aim < (1 if item.messages else LEAST_CONTENT):
            return False
        remark = ""
        if self.compressor and item.shorten == "compress" and not item.messages:
            outcome = yield from self._ask(self.compressor, item, aim, limit)
            if isinstance(outcome, Verdict):
                return self._adopt(candidate, outcome, "compressed", " by the compressor")
            remark = f", as the compressor {outcome}"
        for way in ("compress", "truncate") if item.shorten == "compress" else ("truncate",):
            if verdict := self._cut_to(item, way, aim, limit):
                return self._adopt(candidate, verdict, "compressed" if way == "compress" else "truncated", "", remark)
        return False

    def _ask(self, compressor: Compressor, item: Item, aim: int, limit: int) -> Steps[Verdict | str]:
        """Its answer, or why that is of no use. An error's text is left out, since it may quote the content."""
        for _ in range(2):
            [answer] = yield [Errand(partial(compressor, item.content, aim))]
            if isinstance(answer, Exception):
                return f"raised {type(answer).__name__}"
            if not isinstance(answer, str) or not answer.strip():
                return "returned no text"
            verdict = self.screen(replace(item, content=well_formed(answer)))
            if not verdict.allowed:
                return "returned what the policy refuses"
            if (size := self._size(verdict.item)) <= limit:
                return verdict
            aim = max(int(RETRY_SHARE * aim * max(aim / (aim + size - limit), 0.5)), 1)
        return "twice returned too much"

    def _cut_to(self, item: Item, way: str, aim: int, limit: int) -> Verdict | None:
        last = None
        for round_ in range(1, _ROUNDS + 1):
            # The last round asks for the least, which is what `least` promised.
            cut = self._cut(item, way, 0 if item.messages and round_ == _ROUNDS else aim)
            if cut is None:
                return None
            # Cutting and compacting can bring together what the policy did not see before.
            if last is None or cut != last[0]:
                last = cut, self.screen(cut)
            if not last[1].allowed:
                return None
            if (size := self._size(last[1].item)) <= limit:
                return last[1]
            aim = max(aim - (size - limit) * round_, aim // 2)
        return None

    def _cut(self, item: Item, way: str, aim: int) -> Item | None:
        if item.messages and way == "compress":
            return replace(item, messages=cutting.shrunk_history(item.messages, aim, self.tokenizer, self.task))
        if item.messages:
            return replace(item, messages=cutting.latest_turns(item.messages, aim, self.tokenizer))
        if way == "compress":
            text = cutting.excerpted(
                item.content, aim, self.tokenizer, self.task, rules_first=is_instruction(item) or is_request(item)
            )
            # A few markers and scraps are worth less than the start of the text.
            if text and 2 * self.tokenizer.count(text) < min(aim, 2 * LEAST_CONTENT):
                text = None
        else:
            text = cutting.truncated(item.content, aim, self.tokenizer)
        return replace(item, content=text) if text else None

    def _adopt(self, candidate: Candidate, verdict: Verdict, status: Status, by: str, remark: str = "") -> bool:
        candidate.item = replace(verdict.item, transformations=(*verdict.item.transformations, status + by))
        known = {each.kind for each in candidate.findings}
        candidate.note(each for each in verdict.findings if each.kind not in known)
        candidate.measure(self.tokenizer)
        candidate.status = status
        candidate.why = f"{status}{by} from {candidate.original_tokens:,} tokens{remark}"
        return True

    def _size(self, item: Item) -> int:
        return size_of_item(item, self.tokenizer)

    def _wrapping(self, item: Item) -> int:
        """What it takes apart from its content: framing, label and attachments."""
        return self._size(replace(item, content="."))
