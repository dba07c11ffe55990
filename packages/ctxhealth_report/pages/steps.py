"""The data from which a session's page draws its timeline and shows each step."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ctxhealth.model.finding import Finding, Severity, worst_per_episode
from ctxhealth.model.history import History, common_run
from ctxhealth.model.step import Step
from ctxhealth.sessions.changes import placed
from ctxhealth.sessions.deltas import Delta, delta_from
from ctxhealth.sessions.session import Session
from ctxhealth.sessions.timeline import Moment
from ctxhealth.text.masking import Known
from ctxhealth_report.pages.filling import Filling
from ctxhealth_report.pages.page import words
from ctxhealth_report.pages.texts import Texts, cut, shown

# A provider's error may quote the whole request.
_LONGEST_NOTE = 600


def steps_of(session: Session, moments: Sequence[Moment], filled: Sequence[Filling], secrets: Known) -> dict[str, Any]:
    """A request is told as its difference from its `base`, so the data grows with what is new. Nulls are left out."""
    texts = Texts(secrets)
    numbers = [step.number for step in session.steps]

    def place(number: int) -> int:
        """A halt, or a fault in what was never sent, has no step of its own and goes with the last."""
        return min(bisect_left(numbers, number), len(numbers) - 1)

    def text(value: str | None) -> str | None:
        return value and cut(shown(value, secrets), _LONGEST_NOTE)

    notes: defaultdict[int, list[dict[str, Any]]] = defaultdict(list)
    for each in session.findings:
        note = {"mark": each.severity.value, "title": text(words(each.kind)), "text": text(each.summary)}
        notes[place(each.step)].append(note | {"message": _index_of(each, session)})
    for act in session.interventions:
        note = {"mark": "guard", "title": text(f"Guard: {act.action}"), "text": text(act.summary)}
        notes[place(act.step or 0)].append(note | {"brief": text(words(act.action))})

    steps = []
    for at, (moment, filling, health) in enumerate(zip(moments, filled, _health(session), strict=True)):
        step, change = moment.change.step, moment.change
        if step.error:
            notes[at].insert(0, {"mark": "failed", "title": "Call failed", "text": text(step.error)})
        if filling.freed:
            shrank = change.previous and filling.tokens < filled[place(change.previous.number)].tokens
            title = "Rewind" if change.rewound else "Compaction" if shrank else "Trim"
            note = {"mark": "compaction", "title": title, "text": f"Freed about {filling.freed:,} tokens."}
            notes[at].append(note | {"brief": f"{filling.freed:,} freed"})
        delta = _delta(change.previous, History.of(step.request))
        facts = {
            "number": step.number,
            "agent": text(step.agent),
            "model": text(step.model),
            "layers": filling.layers,
            "reported": bool(step.usage.input_tokens),
            "limit": step.context_window,
            "cached": step.usage.cached_tokens,
            "output": step.usage.output_tokens,
            "cost": step.cost_usd and round(step.cost_usd, 8),
            "ms": step.duration_ms and round(step.duration_ms),
            "health": health,
            "boundary": filling.boundary,
            "prefix": filling.prefix,
            "base": change.previous and place(change.previous.number),
            "kept": delta.kept,
            "new": [[each.at, texts.number(each.message)] for each in delta.added],
            "added": [each.at for each in change.added],
            "removed": [each.at for each in change.removed],
            "reply": step.reply and texts.number(step.reply),
            "back": [texts.number(each.message) for each in moment.exchange.responses] if moment.exchange else [],
            "tools": text(_tool_changes(moment)),
            "notes": notes[at],
        }
        steps.append({name: value for name, value in facts.items() if value is not None})
    messages, shortened = texts.fitted()
    return {"steps": steps, "messages": messages, "shortened": shortened, "content": session.capture != "metadata"}


def _delta(base: Step | None, request: History) -> Delta:
    """An edit near the start leaves a long run of messages as they were, and those are kept without a look at each."""
    before = History.of(base.request if base else ())
    shared = before.shared_with(request)
    run = common_run(before[shared:], request[shared:])
    if base is None or not run:
        return delta_from(base, request)
    start = len(before) - len(run)
    head = delta_from(replace(base, request=before.head(start), reply=None), request.head(shared + run.start))
    return Delta([*head.kept, start, len(run)], head.added + placed(request, shared + run.stop))


def _index_of(finding: Finding, session: Session) -> int | None:
    """A transcript's findings index the list as it was given, and the page counts as the request does."""
    positions = session._positions
    if positions is None or finding.message_index is None:
        return finding.message_index
    return positions.index(finding.message_index) if finding.message_index in positions else None


def _health(session: Session) -> Iterator[int | None]:
    """The score as it stood after each step. The last is the session's own."""
    counting = [each for each in session.findings if each.severity > Severity.INFO]
    events = [(each.step, replace(each, cleared_at_step=None)) for each in counting]
    events += [(each.cleared_at_step, each) for each in worst_per_episode(counting) if each.cleared_at_step is not None]
    events.sort(key=lambda event: event[0])
    standing: dict[str, Finding] = {}
    score = None if session.health_score is None else 100
    done = 0
    for step in session.steps[:-1]:
        before = done
        while done < len(events) and events[done][0] <= step.number:
            standing[events[done][1].episode] = events[done][1]
            done += 1
        if done > before:
            score = replace(session, findings=list(standing.values())).health_score
        yield score
    if session.steps:
        yield session.health_score


def _tool_changes(moment: Moment) -> str | None:
    previous, now = moment.change.previous, moment.step.tools
    if previous is None or previous.tools is None or now is None or previous.tools == now:
        return None
    old, new = ({tool.name: (tool.description, tool.parameters) for tool in side} for side in (previous.tools, now))
    changes = {
        "added": [name for name in new if name not in old],
        "removed": [name for name in old if name not in new],
        "changed": [name for name in new if old.get(name, new[name]) != new[name]],
    }
    said = "; ".join(f"{verb}: {', '.join(names)}" for verb, names in changes.items() if names)
    return f"Tools {said}" if said else "The tools are in another order" if list(old) != list(new) else None
