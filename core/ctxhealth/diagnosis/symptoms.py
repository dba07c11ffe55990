"""The sign by which a run shows that it failed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ctxhealth.detectors.moves import outcomes_of
from ctxhealth.model.detector import Outcome
from ctxhealth.sessions.session import Session
from ctxhealth.sessions.timeline import Moment
from ctxhealth.text.actions import leaves, only_reads
from ctxhealth.text.failures import failure_of
from ctxhealth.text.quoting import quote
from ctxhealth.text.values import all_text, argument_value

# A failed call that is followed by this many that went well has been left behind.
MOVED_ON = 3
_BRIEF = 300
NEGATION = re.compile(r"\b(?:no|not|none|nothing|never|cannot|false|(?:un|in)(?:known|valid|able))\b|n't\b", re.I)


@dataclass(frozen=True, slots=True)
class Symptom:
    """`error` is in the words of whatever failed. `outcome` is the failed call, if a tool failed."""

    kind: Literal["halt", "exception", "tool_failure", "marked"]
    step: int
    error: str = ""
    outcome: Outcome | None = None

    def __str__(self) -> str:
        if self.outcome:
            call = self.outcome.call
            return f"{call.name}({quote(call.canonical_arguments(), 120)}) failed: {quote(self.error)}"
        leads = {"halt": "a guard stopped the run: ", "exception": "the run raised ", "marked": "the outcome was wrong"}
        return leads[self.kind] + quote(self.error)


def symptom_of(session: Session, moments: Sequence[Moment]) -> Symptom | None:
    """How the run ended badly, if it did. An error that it got past is no failure."""
    last = moments[-1].step if moments else None
    if last is None:
        return None
    if halt := next(
        (act for act in session.interventions if act.action == "halt" and (act.step or 0) > last.number), None
    ):
        return Symptom("halt", last.number, halt.summary)
    failed = next(unresolved_failures(moments), None)
    if last.error:
        return Symptom("exception", last.number, last.error)
    if session.error and session._failed_at == last.number and not (failed and failed.step == last.number):
        return Symptom("exception", last.number, session.error)
    return failed


def unresolved_failures(moments: Sequence[Moment]) -> Iterator[Symptom]:
    """The failed calls at the end of a run that no later call made good, latest first."""
    succeeded: list[Outcome] = []
    for moment in reversed(moments):
        outcomes = outcomes_of(moment.exchange) if moment.exchange else ()
        errors = [failure_of(each.result) or _refusal(each, moment) for each in outcomes]
        for outcome, error in zip(outcomes, errors, strict=True):
            if error and not any(_makes_good(later, outcome) for later in succeeded):
                yield Symptom("tool_failure", moment.step.number, error, outcome)
        succeeded += [each for each, error in zip(outcomes, errors, strict=True) if not error]
        if len(succeeded) >= MOVED_ON:
            return


def _refusal(outcome: Outcome, moment: Moment) -> str | None:
    """Any short "no" is a failure when it answers a call with an id that nothing supplied."""
    call, result, _ = outcome
    if len(result.text) > _BRIEF or not NEGATION.search(result.text) or moment.step.partial:
        return None
    ids = [each.text for key, given in leaves(call.parsed_arguments()) if (each := argument_value(key, given))]
    context = "\n".join(map(all_text, moment.step.request)) if ids else ""
    return result.text if any(each not in context and "/" not in each for each in ids) else None


def _makes_good(later: Outcome, failed: Outcome) -> bool:
    """What one look could not find, another may. A change has to be made by the tool that failed to make it."""
    return later.call.name == failed.call.name or only_reads(failed.call)
