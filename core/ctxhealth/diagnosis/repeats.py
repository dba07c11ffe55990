"""Linking a failure to the step at which the agent got stuck, or to an error that it passed over."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ctxhealth.detectors.moves import move_of
from ctxhealth.diagnosis.case import Case
from ctxhealth.diagnosis.causes import Cause, Confidence, Fact
from ctxhealth.diagnosis.symptoms import NEGATION
from ctxhealth.model.detector import Outcome
from ctxhealth.model.finding import Finding, worst_per_episode
from ctxhealth.sessions.timeline import Moment
from ctxhealth.text.actions import leaves, only_reads, written_action
from ctxhealth.text.failures import failure_of
from ctxhealth.text.quoting import quote
from ctxhealth.text.values import argument_value

# The longest cycle that counts as a loop, and a last word.
LAST_STEPS = 6
MAX_IGNORED = 3
_REGRET = re.compile(r"\b(?:sorry|unfortunately|apolog\w+|failed|error|issue|problem)\b", re.IGNORECASE)


def ongoing_repeats(case: Case) -> Iterator[Finding]:
    """The loops and streaks of errors that the agent was still in at the end."""
    ending = [move for each in case.moments[-LAST_STEPS:] if each.exchange and (move := move_of(each.exchange))]
    for finding in worst_per_episode(case.session.findings):
        raised = case.at(finding.step)
        if finding.kind not in ("loop", "repeated_error") or finding.since_step is None or raised is None:
            continue
        move = move_of(raised.exchange) if raised.exchange else None
        # Agents that only talk repeat themselves once the mistake has been made.
        if move and (move.outcomes or case.symptom.kind != "marked"):
            again = (each.repeats(move) or (each.failed and each.tools == move.tools) for each in ending)
            if any(again):
                yield finding


def repeat_causes(case: Case) -> Iterator[Cause]:
    for finding in ongoing_repeats(case):
        if finding.since_step is not None and (moment := case.at(finding.since_step)) and moment.step.reply:
            facts = [
                Fact(finding.since_step, f"the first of them: {quote(moment.step.reply.verbatim, 160)}"),
                Fact(finding.step, finding.summary),
            ]
            what = "go round in a loop" if finding.kind == "loop" else "run into one error again and again"
            confidence = Confidence.LIKELY if case.symptom.kind == "marked" else Confidence.TRACED
            yield case.cause("loop", moment, confidence, f"Here the agent began to {what}.", facts)


def error_causes(case: Case) -> Iterator[Cause]:
    """Changes that failed, which the agent neither made good nor stopped for."""
    failed, done, found = case.symptom.outcome, set(), 0
    for moment, outcome in reversed(case.outcomes):
        call, error = outcome.call, failure_of(outcome.result)
        if error is None or outcome is failed:
            done.add(call.name)
            continue
        if call.name in done or only_reads(call) or moment is case.scene or found == MAX_IGNORED:
            continue
        shared = sorted(_values(outcome) & _values(failed)) if failed else []
        if not shared and case.symptom.kind != "marked":
            continue
        done.add(call.name)
        following = case.after(moment)
        if following and _owns_up(following):
            continue
        found += 1
        step = moment.step.number
        facts = [Fact(step, f"{call.name}({quote(call.canonical_arguments(), 120)}) failed: {quote(error)}")]
        if following:
            facts.append(Fact(following.step.number, f"the agent went on, and {call.name} never succeeded"))
        if failed:
            facts.append(Fact(case.symptom.step, f"{failed.call.name} relied on {quote(shared[0])} all the same"))
        yield case.cause(
            "ignored_error",
            moment,
            Confidence.TRACED if shared else Confidence.LIKELY,
            f"{call.name} failed at step {step}, and the agent carried on without it.",
            facts,
        )


def _owns_up(moment: Moment) -> bool:
    """Whether the agent stopped there, to say that something could not be done."""
    reply = moment.step.reply
    if reply is None or reply.tool_calls or written_action(reply.text):
        return False
    return bool(NEGATION.search(reply.text) or _REGRET.search(reply.text))


def _values(outcome: Outcome) -> set[str]:
    given = leaves(outcome.call.parsed_arguments())
    return {value.text for name, each in given if (value := argument_value(name, each))}
