"""A replay as a session of its own."""

from __future__ import annotations

import uuid
from dataclasses import replace

from ctxhealth.diagnosis.replaying.course import Course
from ctxhealth.diagnosis.replaying.findings import analyse
from ctxhealth.diagnosis.replaying.recording import Recording
from ctxhealth.model.settings import Settings
from ctxhealth.model.step import Step, Usage
from ctxhealth.model.store import Row, Store
from ctxhealth.sessions.capture import Capture
from ctxhealth.sessions.episodes import Clearing
from ctxhealth.sessions.session import Session
from ctxhealth.sessions.timeline import timeline
from ctxhealth.sessions.writing import SessionWriter


def child_of(recording: Recording, course: Course, settings: Settings) -> Session:
    parent, session_id = recording.session, f"replay-{uuid.uuid4().hex[:16]}"
    steps, findings = analyse(course.steps, course.returned, settings, session_id, shared_history=parent._is_transcript)
    length = max((len(step.request) + 1 + len(course.returned.get(step.number, ())) for step in steps), default=0)
    child = Session(
        id=session_id,
        steps=[_as_paid(step, course.made.get(step.number)) for step in steps],
        findings=findings,
        # A transcript is whole because nobody chose a mode for it, which is no leave to store its secrets.
        capture=parent.capture if parent.id else Capture.choose(None).value,
        parent_id=parent.id,
        parent_step=recording.start.step.number,
        _returned=course.returned,
        _positions=range(length) if parent._is_transcript else None,
    )
    if not course.ends_as_recorded:
        return child
    # The model did at the end what it did before, so the host would have raised or halted as before.
    old_last, last = parent.steps[-1].number, steps[-1].number
    halts = [act for act in parent.interventions if act.action == "halt" and (act.step or 0) > old_last]
    child = replace(child, interventions=[replace(act, step=last + 1) for act in halts])
    return replace(child, error=parent.error, _failed_at=last) if parent._failed_at == old_last else child


def _as_paid(step: Step, made: Step | None) -> Step:
    """A step that was taken over cost nothing this time, and must not count twice in a sum over the store."""
    if made:
        return replace(step, started_at=made.started_at, duration_ms=made.duration_ms)
    return replace(step, usage=Usage(), cost_usd=0.0, saved_tokens=None, started_at=None, duration_ms=None)


def save(child: Session, store: Store) -> None:
    assert child.id is not None
    assert child.parent_step is not None
    rows: list[Row] = []
    writer = SessionWriter(child.id, rows)
    writer.capture = Capture(child.capture)
    writer.parent(child.parent_id, child.parent_step)
    for moment in timeline(child):
        step, previous = moment.step, moment.change.previous
        written = writer.step(step, previous.number if previous else None)
        row_of = dict(zip(map(id, step.reply.tool_calls if step.reply else ()), written, strict=True))
        for call, result, holder in moment.exchange.outcomes if moment.exchange else ():
            if id(call) in row_of:
                writer.result_sent(row_of[id(call)], holder.message, result)
    for finding in child.findings:
        writer.notice(finding)
        if finding.cleared_at_step is not None:
            writer.notice(Clearing(finding.episode, finding.cleared_at_step))
    for act in child.interventions:
        writer.intervention(act, act.step or 0, act.agent)
    if child.error and child._failed_at is not None:
        writer.run_error(child._failed_at, child.error)
    try:
        store.reserve_steps({child.id: range(child.steps[-1].number + 1)})
        store.append(rows)
    finally:
        store.release()
