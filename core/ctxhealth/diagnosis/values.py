"""Following the values in a failure back to where they were made up, and to what was lost before that."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from ctxhealth.detectors.grounding import Sources
from ctxhealth.diagnosis.case import REWRITE, Case, Said
from ctxhealth.diagnosis.causes import Cause, Confidence, Fact, Undoing
from ctxhealth.diagnosis.losses import NEARLY, Need, holds, is_particular, loss, needed, removal, subject_of
from ctxhealth.model.message import Message
from ctxhealth.model.parts import ToolCall
from ctxhealth.sessions.timeline import Moment
from ctxhealth.text.actions import creates, leaves, only_reads
from ctxhealth.text.failures import failure_of
from ctxhealth.text.masking import mask
from ctxhealth.text.quoting import quote
from ctxhealth.text.values import LONGEST, Value, argument_value, names_id, values_in

# Each costs a search of the whole run.
MAX_SUSPECTS = 16
_FIELD = re.compile(r"\b[a-z]+(?:_[a-z]+)+\b|\b[a-z]+ (?:id|number|reference|code)\b", re.IGNORECASE)


def value_causes(case: Case) -> Iterator[Cause]:
    moment = case.last_reply
    if moment is None:
        return
    for name, used, value in islice(dict.fromkeys(_suspects(case, moment)), MAX_SUSPECTS):
        uses = [each for each in case.said if used and holds(case.text(each.message), used)]
        origin = uses[0] if value and uses and uses[0].source in (None, REWRITE) else None
        in_view = used and holds(case.joined(moment.step.request), used)
        if origin is None and in_view:
            continue
        where = origin.moment if origin else moment
        need = needed(case, where, name, used)
        trail = _trail(uses, used) if origin else []
        if need and (confidence := _link(case, need, name, used, is_value=value is not None)):
            yield _loss(case, where, need, confidence, name, trail)
        if origin and value and not _is_supplied(case, origin, value):
            yield _invention(case, origin, value, trail, explained=need is not None)


def _suspects(case: Case, moment: Moment) -> Iterator[tuple[str, str, Value | None]]:
    """An argument's name, what was given for it, and that as a value if it is one."""
    outcome, reply = case.symptom.outcome, moment.step.reply
    assert reply is not None
    if outcome:
        calls: list[ToolCall] = [outcome.call]
    else:
        # What the run did to the world counts as much as what it said last.
        calls = [*reply.tool_calls, *_changes(case)]
        yield from (("", each.text, each) for each in values_in(reply.text))
    given = {}
    for call in calls:
        for name, each in leaves(call.parsed_arguments()):
            given[name] = text = "" if each is None else str(each)
            if value := argument_value(name, each):
                if outcome or not creates(call):
                    yield name, text, value
            elif outcome and len(text) <= LONGEST and (is_particular(text) or _is_blamed(case, name, text)):
                yield name, text, None
            elif outcome:
                yield from (("", one.text, one) for one in values_in(text) if one.text in case.symptom.error)
    # What the error, or the agent itself, says is missing.
    missing = _FIELD.findall(case.symptom.error if outcome else reply.text)
    yield from ((name, "", None) for name in missing if name not in given)


def _changes(case: Case) -> Iterator[ToolCall]:
    """Latest first, and without the failed ones that the same tool later made good."""
    worked = set()
    for _, (call, result, _) in reversed(case.outcomes):
        if not failure_of(result):
            worked.add(call.name)
        elif call.name in worked:
            continue
        if not only_reads(call):
            yield call


def _is_blamed(case: Case, name: str, text: str) -> bool:
    error, subject = case.symptom.error.lower(), subject_of(name)
    is_named = bool(subject) and all(word in error for word in subject)
    return is_named or (bool(text) and holds(error, text.lower())) or names_id(name)


def _link(case: Case, need: Need, name: str, used: str, *, is_value: bool) -> Confidence | None:
    """An agent may work out a date or a place anew, but an id it can only copy."""
    if need.likeness >= NEARLY:
        return Confidence.TRACED if is_value or need.is_named else Confidence.LIKELY
    if case.symptom.kind == "tool_failure" and (is_value or not used or names_id(name)):
        return Confidence.TRACED
    return Confidence.LIKELY if is_value or not used or _is_blamed(case, name, used) else None


def _is_supplied(case: Case, origin: Said, value: Value) -> bool:
    """A transcript without tool calls may hide the tools with which its agents found things."""
    if not case.outcomes or mask(value.text) != value.text or origin.moment.step.partial:
        return True
    sources = Sources()
    for each in case.said[: case.said.index(origin)]:
        sources.add(case.text(each.message))
    for tool in origin.moment.step.tools or ():
        sources.add(f"{tool.description} {tool.parameters}")
    return sources.supply(value) or _is_borne_out(case, value)


def _is_borne_out(case: Case, value: Value) -> bool:
    """A guess is right if the thing could then be made or looked at. A place is, if any tool could use it."""
    is_place = value.kind in ("path", "URL")
    return any(
        (is_place or creates(call) or only_reads(call)) and value.text in call.arguments and not failure_of(result)
        for _, (call, result, _) in case.outcomes
    )


def _trail(uses: list[Said], used: str) -> list[Fact]:
    facts = []
    for moment, message, source in uses:
        who = moment.step.agent or "the agent"
        calls = [call.name for call in message.tool_calls if used in call.arguments]
        if source is None:
            deed = f"passed {quote(used)} to {calls[0]}" if calls else f"stated {quote(used)}"
            facts.append(Fact(moment.step.number, f"{who} {deed}"))
        elif not facts:
            facts.append(Fact(moment.step.number, f"{quote(used)} came in with {source}"))
    return facts


def _loss(case: Case, where: Moment, need: Need, confidence: Confidence, name: str, trail: list[Fact]) -> Cause:
    def has_it(message: Message) -> bool:
        return holds(case.text(message), need.value)

    taker = removal(case, where, has_it)
    noun = name if need.is_named and name not in ("to", "from") else ""
    return loss(case, taker, where, confidence, noun, need.value, has_it, trail)


def _invention(case: Case, origin: Said, value: Value, trail: list[Fact], *, explained: bool) -> Cause:
    moment, what = origin.moment, f"the {value.kind} {quote(value.text)}"
    is_sure = case.symptom.kind == "tool_failure" and not explained
    confidence = Confidence.TRACED if is_sure else Confidence.LIKELY
    if origin.source:
        index = next(at for at, message in moment.change.inserted if message.key == origin.message.key)
        reason = f"The rewrite at step {moment.step.number} brought in {what}, which nothing had supplied."
        undoing = Undoing("rewrite", moment.step.number)
        return case.cause("invented_value", moment, confidence, reason, trail, index=index, undoing=undoing)
    reason = f"{moment.step.agent or 'The agent'} made up {what}; nothing in its context supplied it."
    return case.cause("invented_value", moment, confidence, reason, trail)
