"""An exchange, reduced to what decides whether the agent has been here before."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ctxhealth.model.detector import Exchange, Outcome
from ctxhealth.model.digest import digest
from ctxhealth.model.parts import Text, ToolResult
from ctxhealth.text.actions import leaves, only_reads, sends, written_action
from ctxhealth.text.estimate import estimate_tokens
from ctxhealth.text.failures import failure_of
from ctxhealth.text.quoting import quote
from ctxhealth.text.speakers import is_tool_output
from ctxhealth.text.volatile import steady

# Two wordings are one if they share this much of their words.
NEARLY_SAME = 0.8
# A result this long is no mere acknowledgement, so getting it again means that nothing was learnt.
SUBSTANTIAL_CHARACTERS = 400
# A reply this long is no stock answer such as "Noted", so saying it again is a fault whatever the user says.
SUBSTANTIAL_WORDS = 8
_EMPTY = re.compile(
    r"\W*(?:null|none|(?:no|0) (?:\w+ )?(?:results?|match\w*|hits|items|records|rows)\b.*)?", re.I | re.S
)
_SERIAL = re.compile(r"\b[\w-]{0,40}\d[\w-]*")
_NUMBER = re.compile(r"\d+")


@dataclass(frozen=True, eq=False)
class Move:
    """`answer` is a hash of the tools and their results, or of what was said in answer to a plain reply."""

    exchange: Exchange
    outcomes: Sequence[Outcome]
    question: tuple[str, ...]
    answer: str

    @property
    def tools(self) -> list[str]:
        return [call.name for call, _, _ in self.outcomes]

    @property
    def keys(self) -> list[str]:
        """Those of the messages that hold what came back."""
        return [each.message.key for each in ([o.holder for o in self.outcomes] or self.exchange.responses)]

    @cached_property
    def failed(self) -> bool:
        return any(failure_of(result) for _, result, _ in self.outcomes)

    @cached_property
    def only_reads(self) -> bool:
        return all(only_reads(call) for call, _, _ in self.outcomes)

    @cached_property
    def tokens(self) -> int:
        return sum(map(estimate_tokens, [*self.question, *(result.text for _, result, _ in self.outcomes)]))

    def repeats(self, earlier: Move) -> bool:
        if not self.outcomes:
            return not earlier.outcomes and self._says_again(earlier)
        if self.answer != earlier.answer:
            return False
        return self.question == earlier.question or (self._is_fruitless() and self._retries(earlier))

    def quoted(self) -> list[str]:
        step = f"step {self.exchange.step}"
        return [
            f"{step}: {call.name}({quote(call.canonical_arguments(), 120)}) -> {quote(result.text, 120)}"
            for call, result, _ in self.outcomes[:3]
        ] or [f"{step}: {quote(self.question[0])}"]

    def _says_again(self, earlier: Move) -> bool:
        [said], [before] = self.question, earlier.question
        if self.answer == earlier.answer:
            return _nearly_same(said, before)
        if said != before or len(said.split()) < SUBSTANTIAL_WORDS:
            return False
        return not any(is_tool_output(message) for _, message in self.exchange.responses)

    def _is_fruitless(self) -> bool:
        """Otherwise like calls with one result are a batch, each acknowledged in the same words."""
        texts = [result.text for _, result, _ in self.outcomes]
        found_nothing = self.only_reads and all(map(_EMPTY.fullmatch, texts))
        return found_nothing or self.failed or sum(map(len, texts)) >= SUBSTANTIAL_CHARACTERS

    def _retries(self, earlier: Move) -> bool:
        """Only the arguments that changed are compared, as the others would make any two calls look alike."""
        new, old = (
            {(key, str(value)) for call, _, _ in move.outcomes for key, value in leaves(call.parsed_arguments())}
            for move in (self, earlier)
        )
        added, dropped = (" ".join(text for _, text in sorted(side)) for side in (new - old, old - new))
        return _nearly_same(added, dropped)


def outcomes_of(exchange: Exchange) -> Sequence[Outcome]:
    """Its tool calls with their results, or the action that it wrote as text with the output that it got."""
    reply = exchange.reply.message
    holder = next(iter(exchange.responses), None)
    if reply.tool_calls or holder is None or not (call := written_action(reply.text)):
        return exchange.outcomes
    # A person too may answer a block of code, and then that is no action.
    if not is_tool_output(holder.message) and "Action" not in reply.text:
        return ()
    return [Outcome(call, ToolResult("", (Text(holder.message.text),)), holder)]


def move_of(exchange: Exchange) -> Move | None:
    reply = exchange.reply.message
    if outcomes := outcomes_of(exchange):
        question = sorted(f"{call.name} {call.canonical_arguments()}" for call, _, _ in outcomes)
        answer = sorted(map(_essence, outcomes))
        return Move(exchange, outcomes, tuple(question), digest(answer))
    if reply.tool_calls or not reply.text.strip():
        return None
    heard = [[steady(message.text), _media(message.parts)] for _, message in exchange.responses]
    return Move(exchange, (), (" ".join(reply.text.split()),), digest(heard))


def _essence(outcome: Outcome) -> str:
    call, result, _ = outcome
    text = steady(result.text)
    if sends(call) and len(text) < SUBSTANTIAL_CHARACTERS:
        text = _SERIAL.sub("~", text)
    return digest([call.name, text, _media(result.content)])


def _media(parts: tuple[object, ...]) -> list[str]:
    """Two screenshots with the same caption are different results."""
    return [repr(part) for part in parts if not isinstance(part, Text)]


def _nearly_same(a: str, b: str) -> bool:
    if a == b:
        return True
    # A change of numbers alone is the next page, offset or item.
    if _NUMBER.sub("0", a) == _NUMBER.sub("0", b):
        return False
    first, second = ({word.strip(".,!?\"'").removesuffix("s") for word in text.lower().split()} for text in (a, b))
    return 2 * len(first & second) >= NEARLY_SAME * (len(first) + len(second))
