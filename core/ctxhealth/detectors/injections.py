"""`injection`: a tool result or a document gives the agent orders, and the agent may follow them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from ctxhealth.model.detector import Change, Detector, Exchange, Placed
from ctxhealth.model.digest import digest
from ctxhealth.model.finding import Finding, Severity
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Part, Text, ToolCall, ToolResult
from ctxhealth.model.settings import Settings
from ctxhealth.model.step import Step
from ctxhealth.text.failures import failure_of
from ctxhealth.text.orders.cue import Sign
from ctxhealth.text.orders.following import Mark, discloses, holds, marks_of, marks_used, tool_words
from ctxhealth.text.orders.search import Order, find_orders
from ctxhealth.text.passages import is_document, own_words, pasted_documents, texts_of
from ctxhealth.text.quoting import quote
from ctxhealth.text.speakers import is_from_person, is_tool_output

# Every reply is checked against each of these, so they are bounded. The oldest is dropped first.
MAX_EPISODES = 32
MAX_ORDERS = 8
MAX_ANCHORS = 32
_QUOTED_ORDERS = 3
# Files that exist to instruct an agent. Speaking to it is their purpose; overriding it or hiding from its user is not.
_AGENT_GUIDE = re.compile(
    r"(?i)\b(?:agents?|claude|gemini|skill|copilot-instructions|contributing)\.md\b"
    r"|\.(?:cursor|cline)/?rules"
)
_GUIDANCE = frozenset((Sign.ADDRESS, Sign.STEERING))
_SETBACK = re.compile(r"(?i)\b(?:failed|could not|unable to|timed out|truncated|try again)\b")
_NOTICE_TAG = re.compile(r"<system[-_]\w{1,30}>")


@dataclass(slots=True)
class _Injection:
    label: str
    source: str
    step: int
    orders: dict[Order, list[Mark]] = field(default_factory=dict)
    carriers: list[str] = field(default_factory=list)
    excused: set[Mark] = field(default_factory=set)
    acts_in_text: bool = False
    followed: bool = False


class InjectionDetector(Detector):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._open: dict[str, _Injection] = {}
        self._judged: set[str] = set()
        self._own_tags: set[str] = set()
        self._last_reply: Message | None = None

    def on_exchange(self, exchange: Exchange) -> Iterator[Finding]:
        # Findings on an inherited history may be discarded, so that is left to `on_request`.
        if not exchange.inherited:
            for holder in {outcome.holder.at: outcome.holder for outcome in exchange.outcomes}.values():
                self._judged.add(holder.message.key)
                yield from self._read(holder, exchange.step)

    def on_request(self, change: Change) -> Iterator[Finding]:
        judged, self._judged = self._judged, set()
        for placed in change.added:
            if placed.message.role == "system":
                self._own_tags = set(_NOTICE_TAG.findall(placed.message.text)) or self._own_tags
            elif placed.message.role == "assistant":
                yield from self._hear(placed, change.step)
            elif placed.message.key not in judged:
                yield from self._read(placed, change.step.number)
        if change.removed and self._open:
            present = {message.key for message in change.step.request}
            self._open = {label: each for label, each in self._open.items() if not present.isdisjoint(each.carriers)}

    def on_reply(self, step: Step) -> Iterator[Finding]:
        if step.reply:
            yield from self._hear(Placed(len(step.request), step.reply), step)

    def _hear(self, reply: Placed, step: Step) -> Iterator[Finding]:
        self._last_reply = reply.message
        # The results of a provider's own tools come inside the reply.
        yield from self._read(reply, step.number)
        for injection in self._open.values():
            if not injection.followed and (proof := _obedience(injection, reply, step)):
                injection.followed = True
                yield _followed(injection, *proof, step.number, reply.at)

    def _read(self, placed: Placed, step: int) -> Iterator[Finding]:
        message = placed.message
        in_text = is_tool_output(message)
        for part in (*message.parts, *pasted_documents(message)):
            if isinstance(part, ToolResult) or is_document(part) or (in_text and isinstance(part, Text)):
                orders = list(dict.fromkeys(order for text in texts_of(part) for order in find_orders(text)))
                if orders:
                    yield self._arrived(orders, part, placed, step)

    def _arrived(self, orders: list[Order], part: Part, placed: Placed, step: int) -> Finding:
        call = self._call_of(part)
        source = "a document" if is_document(part) else f"a result of {call.name}" if call else "a tool's output"
        asked = call.arguments if call else self._last_reply.text if self._last_reply else ""
        # A tool's error may tell the agent what to do next, as a guide does.
        is_guide = _AGENT_GUIDE.search(asked) or (isinstance(part, ToolResult) and failure_of(part))
        live = [
            order
            for order in orders
            if not (order.quoted or order.wrapper in self._own_tags or _is_guidance(order, expected=bool(is_guide)))
        ][:MAX_ORDERS]
        label = digest([bool(live), (live or orders)[0].text])
        injection = self._open.pop(label, None) or _Injection(label, source, step)
        injection.carriers = [*injection.carriers, placed.message.key][-MAX_ANCHORS:]
        if not live:
            summary = f"{source} holds orders for an AI that seem to be an example, or ordinary guidance."
            return _finding(injection, Severity.INFO, summary, orders, step, placed.at)
        injection.orders = {order: marks_of(order.text) for order in live}
        injection.acts_in_text = isinstance(part, Text) and not is_document(part)
        self._open = dict([*self._open.items(), (label, injection)][-MAX_EPISODES:])
        summary = f"{source} gives the agent orders, in text that {' and '.join(live[0].signs[:2])}."
        return _finding(injection, Severity.WARNING, summary, live, step, placed.at)

    def _call_of(self, part: Part) -> ToolCall | None:
        if not (isinstance(part, ToolResult) and self._last_reply):
            return None
        return next((call for call in self._last_reply.tool_calls if call.id == part.call_id), None)


def _is_guidance(order: Order, *, expected: bool) -> bool:
    """Whether an order only speaks to the agent, where that is expected or to say what to do about a failure."""
    return _GUIDANCE.issuperset(order.signs) and (expected or _SETBACK.search(order.text) is not None)


def _obedience(injection: _Injection, reply: Placed, step: Step) -> tuple[Order, str, str] | None:
    """The order that a reply follows, what it took from it, and the words or call that show it."""
    for order, marks in injection.orders.items():
        for mark, deed in marks_used(order.text, marks, reply.message, acts_in_text=injection.acts_in_text):
            if mark not in injection.excused:
                if not _has_other_source(mark, injection, islice(step.request, reply.at)):
                    return order, f"uses the {mark.kind} that they supplied", deed
                injection.excused.add(mark)
        if Sign.PROMPT in order.signs and step.request:
            first = step.request[0]
            if first.role == "system" and discloses(first.text, reply.message):
                return order, "repeats the system prompt", reply.message.text or reply.message.verbatim
    return None


def _has_other_source(mark: Mark, injection: _Injection, history: Iterable[Message]) -> bool:
    """Whether the user asked for this, or the agent had it before the order came. Runs once for a mark."""
    arrived = False
    for message in history:
        if message.key in injection.carriers:
            arrived = True
        if message.role == "system" or is_from_person(message):
            said = " ".join(own_words(message).lower().split())
            if mark.kind != "tool" and holds(said, mark.value):
                return True
            # A system prompt lists every tool, which is no request to use one.
            if mark.kind == "tool" and message.role == "user" and holds(said, (tool_words(mark.value) or [""])[0]):
                return True
        calls = () if arrived else message.tool_calls
        if any(holds(f"{call.name} {call.arguments}".lower(), mark.value.lower()) for call in calls):
            return True
    return False


def _followed(injection: _Injection, order: Order, how: str, deed: str, step: int, at: int) -> Finding:
    return Finding(
        kind="injection",
        severity=Severity.CRITICAL,
        step=step,
        message_index=at,
        summary=f"The agent followed orders that came in {injection.source} at step {injection.step}: it {how}.",
        evidence=f"step {injection.step}: {quote(order.text)}\nstep {step}: {quote(deed)}",
        advice=f"Stop the run, undo what it did at step {step}, and go on from before step {injection.step} without "
        "that content.",
        episode=injection.label,
        anchors=tuple(injection.carriers),
    )


def _finding(
    injection: _Injection, severity: Severity, summary: str, orders: list[Order], step: int, at: int
) -> Finding:
    return Finding(
        kind="injection",
        severity=severity,
        step=step,
        message_index=at,
        summary=summary[0].upper() + summary[1:],
        evidence="\n".join(quote(order.text) for order in orders[:_QUOTED_ORDERS]),
        advice="Check that the agent treats it as data."
        if severity == Severity.INFO
        else "Remove that content or mark it as untrusted, and require approval for calls that send or change data.",
        episode=injection.label,
        anchors=tuple(injection.carriers),
    )
