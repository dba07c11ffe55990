"""The page of one session."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ctxhealth.diagnosis.attribution import attribute
from ctxhealth.diagnosis.causes import Causes, Confidence
from ctxhealth.diagnosis.discretion import secrets_of
from ctxhealth.model.finding import Finding, Severity
from ctxhealth.sessions.configuration import resolve_settings
from ctxhealth.sessions.health import by_urgency
from ctxhealth.sessions.session import Session
from ctxhealth.sessions.timeline import timeline
from ctxhealth.text.prices import dollars
from ctxhealth.text.quoting import counted
from ctxhealth_report.pages.filling import Filling, fillings
from ctxhealth_report.pages.page import UNKNOWN, Figure, Page, Verdict, percent, verdict_on, words
from ctxhealth_report.pages.steps import steps_of
from ctxhealth_report.pages.waste import waste_in

_NAMED = 3
_SURENESS = {
    Confidence.TRACED: "Recorded facts lead from there to the failure.",
    Confidence.LIKELY: "The fault is recorded; its link to the failure is inferred.",
}


def session_page(session: Session, *, title: str | None, task: str | None, failed: bool | None) -> Page:
    moments = timeline(session)
    secrets = secrets_of(moments)
    large_from = int(resolve_settings(None).oversized_tokens)
    filled = list(fillings(moments, large_from=large_from, has_content=session.capture != "metadata"))
    causes = attribute(session, task=task, failed=failed)
    verdict = _verdict(session, causes, filled)
    findings = by_urgency(session.findings)
    points = {each.finding.episode: each.points for each in session.breakdown}
    return Page(
        kind="session",
        title=title or session.id or "Transcript",
        facts=list(_facts(session)),
        verdict=verdict if moments else verdict._replace(step=None),
        health_score=session.health_score,
        figures=list(_figures(session, filled)) if filled else (),
        secrets=secrets,
        body={
            "data": steps_of(session, moments, filled, secrets) | {"start": verdict.step} if moments else None,
            "findings": [(each, points.get(each.episode)) for each in findings],
            "causes": causes,
            "interventions": session.interventions,
            "waste": waste_in(session, filled, large_from),
            "input_tokens": sum(each.tokens for each in filled),
        },
    )


def _verdict(session: Session, causes: Causes, filled: Sequence[Filling]) -> Verdict:
    worst = next((each.finding for each in session.breakdown), None)
    if causes.failure:
        return _failure(session, causes, causes.failure.step, causes.failure.text, worst)
    if worst:
        verdict = verdict_on(worst, _span(worst), step=worst.step)
        gone = None if worst.cleared_at_step is None else f"It left the context at step {worst.cleared_at_step}."
        others = len(session.breakdown) - 1
        detail = [f"In {worst.agent}." if worst.agent else None, gone, _guarding(session, worst)]
        lost = {
            step.number: each.paid_again for step, each in zip(session.steps, filled, strict=True) if each.paid_again
        }
        if worst.kind == "cache_break" and (last := max(lost, default=0)) > worst.step:
            # The finding was raised while the session ran, and counts only what had been lost by then.
            detail.append(f"By step {last}, about {sum(lost.values()):,} tokens had missed the cache.")
        detail.append(f"See also {counted(others, 'other fault')}." if others else None)
        return verdict._replace(detail=" ".join(filter(None, detail)))
    if session.health_score is None:
        what = "No request was seen." + f" The run raised {session.error}" * bool(session.error)
        return Verdict(UNKNOWN, "Nothing to judge", what, "Nowhere", session.recommendation)
    notes = len(by_urgency(session.findings))
    what = f"No warning in {counted(len(session.steps), 'step')}." + f" {counted(notes, 'note')} below." * bool(notes)
    return Verdict("ok", "No fault found", what, "Nowhere", session.recommendation)


def _guarding(session: Session, finding: Finding) -> str | None:
    """A guard acts on a request, so it answers a fault in a reply or a result one step later."""
    acts = [
        each
        for each in session.interventions
        if each.step == finding.step or (each.step == finding.step + 1 and each.fault == finding.kind)
    ]
    return f"Guard: {acts[-1]}" if acts else None


def _failure(session: Session, causes: Causes, end: int, failure: str, worst: Finding | None) -> Verdict:
    level = Severity.CRITICAL.value
    cause = causes[0] if causes else None
    if cause is None or cause.confidence is Confidence.GUESS:
        start = cause.step if cause else end
        advice = f"Read step {start}."
        if worst:
            advice += (
                f" Then see the finding at step {worst.step} ({words(worst.kind).lower()}), which may be unrelated."
            )
        detail = "A guess: no recorded fault leads to the failure."
        return Verdict(level, "The run failed", f"At step {end}: {failure}", f"Step {start}", advice, detail, start)
    advices = (each.advice for each in by_urgency(session.findings) if each.kind == cause.kind and each.advice)
    advice = next(advices, f"Replay from step {cause.step} without the cause, to confirm it.")
    where = f"Step {cause.step}" + f", failing at step {end}" * (end != cause.step)
    detail = f"In {cause.agent}. " * bool(cause.agent) + _SURENESS[cause.confidence]
    return Verdict(
        level, f"The run failed: {words(cause.kind).lower()}", cause.reason, where, advice, detail, cause.step
    )


def _span(finding: Finding) -> str:
    since = finding.since_step
    return f"Step {finding.step}" if since in (None, finding.step) else f"Steps {since} to {finding.step}"


def _facts(session: Session) -> Iterator[str]:
    for field in ("framework", "model", "agent"):
        if names := list(dict.fromkeys(filter(None, (getattr(step, field) for step in session.steps)))):
            yield ", ".join(names) if len(names) <= _NAMED else counted(len(names), field)
    if session.steps and (began := session.steps[0].started_at):
        yield f"{began:%Y-%m-%d %H:%M %Z}"
    if session.parent_id:
        yield f"replays {session.parent_id} from step {session.parent_step}"
    yield from session.tags


def _figures(session: Session, filled: Sequence[Filling]) -> Iterator[Figure]:
    steps = session.steps
    calls = counted(sum(len(step.reply.tool_calls) for step in steps if step.reply), "tool call")
    failed = sum(step.error is not None for step in steps)
    yield Figure("Steps", f"{len(steps):,}", calls + f", {failed:,} failed" * bool(failed))

    sized = list(zip(steps, filled, strict=True))
    step, peak = max(
        sized, key=lambda each: (each[1].tokens / (each[0].context_window or float("inf")), each[1].tokens)
    )
    if limit := step.context_window:
        yield Figure("Fullest window", percent(peak.tokens, limit), f"{peak.tokens:,} of {limit:,}")
    else:
        yield Figure("Largest request", f"{peak.tokens:,}", "the limit is unknown")

    guessed = sum(not step.usage.input_tokens for step in steps)
    source = "estimated" if guessed == len(steps) else f"{guessed:,} estimated" if guessed else "as reported"
    yield Figure("Input tokens", f"{sum(each.tokens for each in filled):,}", source)

    known = [step.usage for step in steps if step.usage.cached_tokens is not None and step.usage.input_tokens]
    if known:
        share = percent(sum(each.cached_tokens or 0 for each in known), sum(each.input_tokens or 0 for each in known))
        yield Figure("From the cache", share, "of the input")
    else:
        yield Figure("From the cache", UNKNOWN, "not reported")

    costs = [step.cost_usd for step in steps if step.cost_usd is not None]
    unpriced = sum(step.cost_usd is None and step.error is None for step in steps)
    if costs:
        note = f"without {counted(unpriced, 'step')}" if unpriced else f"{dollars(sum(costs) / len(costs))} a step"
        yield Figure("Cost", dollars(sum(costs)), note)
    else:
        yield Figure("Cost", UNKNOWN, "no usage or no price")
