"""Which findings a replay is rid of, and which it brings."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace

from ctxhealth.model.finding import Finding, worst_per_episode
from ctxhealth.model.history import History
from ctxhealth.model.message import Message
from ctxhealth.model.settings import Settings
from ctxhealth.model.step import Step
from ctxhealth.sessions.analyzer import Analyzer
from ctxhealth.sessions.episodes import settle

# An edit shifts indexes and a new course shifts steps, so one fault is recognised by any of these, in this order.
_LIKENESSES: tuple[Callable[[Finding], Hashable], ...] = (
    lambda finding: finding.episode,
    lambda finding: (finding.kind, finding.evidence),
    lambda finding: (finding.kind, finding.step),
    lambda finding: (finding.kind, finding.summary),
)


def analyse(
    steps: Sequence[Step],
    returned: Mapping[int, Sequence[Message]],
    settings: Settings,
    session_id: str | None,
    *,
    shared_history: bool,
) -> tuple[list[Step], list[Finding]]:
    """The steps with their sizes estimated, and their findings. Both sides of a comparison come through here."""
    analyzer = Analyzer(settings, session_id, shared_history=shared_history)
    sized = []
    for step in steps:
        change, _ = analyzer.request(replace(step, request=History.of(step.request), reply=None, error=None))
        sized.append(replace(change.step, reply=step.reply, error=step.error))
        analyzer.reply(sized[-1])
    if steps and (results := returned.get(steps[-1].number)):
        analyzer.unsent_results(steps[-1].number, results)
    return sized, settle(analyzer.take_notices())


def difference(
    old: Sequence[Finding], new: Sequence[Finding], reached: int | None
) -> tuple[list[Finding], list[Finding]]:
    """Those gone and those new. A replay that was stopped says nothing of the steps after the one it `reached`."""
    gone, fresh = worst_per_episode(old), worst_per_episode(new)
    cleared = []
    for likeness in _LIKENESSES:
        for finding in list(gone):
            if twin := next((each for each in fresh if likeness(each) == likeness(finding)), None):
                gone.remove(finding)
                fresh.remove(twin)
                if twin.cleared_at_step is not None and finding.cleared_at_step is None:
                    cleared.append(finding)
    gone = [each for each in gone if reached is None or each.step < reached]
    return sorted([*gone, *cleared], key=lambda finding: finding.step), fresh
