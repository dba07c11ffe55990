"""Linking a failure to a task or a rule that a rewrite dropped."""

from __future__ import annotations

from collections.abc import Iterator

from ctxhealth.detectors.instructions import Instruction, LostInstructionDetector
from ctxhealth.detectors.rewrites import site
from ctxhealth.diagnosis.case import Case
from ctxhealth.diagnosis.causes import Cause, Confidence, Fact, Undoing
from ctxhealth.diagnosis.repeats import ongoing_repeats
from ctxhealth.model.finding import Severity
from ctxhealth.model.settings import Settings
from ctxhealth.sessions.timeline import Moment
from ctxhealth.text.actions import words_of
from ctxhealth.text.atoms import terms
from ctxhealth.text.quoting import quote

# One word in common with a call's arguments or a reply is chance, unless it is in the tool's own name.
SHARED_TERMS = 2
# An agent that has lost its task may take a step or two to start going round.
DRIFT_STEPS = 2
_NAMES = {"task": "the task", "rule": "the user's rule", "system prompt": "the system prompt's sentence"}


def rule_causes(case: Case) -> Iterator[Cause]:
    repeats = list(ongoing_repeats(case))
    for lost, moment in _lost(case).items():
        step, text = moment.step.number, quote(lost.text)
        given = next((each for each in case.said if lost.text[:40] in each.message.text), None)
        facts = [Fact(given.moment.step.number, f'{given.source} said "{text}"')] if given and given.source else []
        facts.append(Fact(step, f"the history was rewritten, and no longer held {_NAMES[lost.source]}"))
        stuck = next((each for each in repeats if 0 <= (each.since_step or 0) - step <= DRIFT_STEPS), None)
        if lost.source == "task" and stuck:
            confidence, link = Confidence.TRACED, [Fact(stuck.since_step or step, "the agent began to repeat itself")]
        elif lost.source != "task" and (deed := _deed_about(case, lost, step)):
            confidence, link = Confidence.TRACED if deed.step == case.symptom.step else Confidence.LIKELY, [deed]
        elif case.symptom.kind == "marked" and lost.severity is Severity.CRITICAL:
            confidence, link = Confidence.LIKELY if lost.source == "task" else Confidence.GUESS, []
        else:
            continue
        yield case.cause(
            "lost_instruction",
            moment,
            confidence,
            f'The rewrite at step {step} dropped {_NAMES[lost.source]} "{text}".',
            [*facts, *link],
            index=site(moment.change),
            undoing=Undoing("rewrite", step),
        )


def _lost(case: Case) -> dict[Instruction, Moment]:
    """What the failing conversation lacked at the end, and since when."""
    detector = LostInstructionDetector(Settings())
    since: dict[Instruction, Moment] = {}
    for moment in case.before(case.scene):
        list(detector.on_request(moment.change))
        since = {each: since.get(each, moment) for each in detector.lost if each.severity > Severity.INFO}
    return since


def _deed_about(case: Case, lost: Instruction, since: int) -> Fact | None:
    """The latest thing that the agent did or said on the rule's subject. Only the failed call counts, if one failed."""
    subject, failed = set(terms(lost.text)), case.symptom.outcome
    for moment in reversed(case.moments):
        if moment.step.number < since or (reply := moment.step.reply) is None:
            continue
        for call in [failed.call] if failed else reply.tool_calls:
            name = set(terms(" ".join(words_of(call.name))))
            said = set(terms(f"{call.arguments} {case.symptom.error if failed else ''}"))
            if subject & name or len(subject & said) >= SHARED_TERMS:
                return Fact(moment.step.number, f"the agent called {call.name}, which the lost text is about")
        if failed:
            return None
        if moment is case.last_reply and len(subject & set(terms(reply.text))) >= SHARED_TERMS:
            return Fact(moment.step.number, f'the agent said "{quote(reply.text, 120)}"')
    return None
