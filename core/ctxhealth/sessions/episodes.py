"""Turning what detectors say into one finding per episode and severity."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ctxhealth.model.detector import Change
from ctxhealth.model.digest import digest
from ctxhealth.model.finding import Finding, Severity


class Clearing(NamedTuple):
    """An episode's fault left the context at this step."""

    episode: str
    step: int


Notice = Finding | Clearing


@dataclass(slots=True)
class _Open:
    id: str
    severity: Severity
    anchors: tuple[str, ...]
    owner: object


class Episodes:
    """A session's open episodes. They span conversations, so that a fault handed to another agent is not new."""

    def __init__(self) -> None:
        self._open: dict[Hashable, _Open] = {}
        self._times: Counter[Hashable] = Counter()

    def admit(self, source: str, finding: Finding, owner: object) -> Finding | None:
        """The finding with its lasting episode id if it is news, else None. `owner` is its conversation."""
        label = finding.episode or digest([finding.kind, finding.step, finding.message_index])
        known = self._open.get((source, label))
        if known is None:
            # A label may hold recorded text, which must not reach a store that is meant to keep none.
            episode = digest([finding.kind, label, self._times[source, label]])[:16]
            self._times[source, label] += 1
            self._open[source, label] = _Open(episode, finding.severity, finding.anchors, owner)
            return replace(finding, episode=episode)
        known.anchors, known.owner = finding.anchors, owner
        if finding.severity <= known.severity:
            return None
        known.severity = finding.severity
        return replace(finding, episode=known.id)

    def clear(self, source: str, label: str, step: int) -> Clearing | None:
        known = self._open.pop((source, label), None)
        return Clearing(known.id, step) if known else None

    def clear_departed(self, owner: object, change: Change) -> list[Clearing]:
        """Clear a conversation's episodes whose messages have all left its context."""
        removed = {message.key for _, message in change.removed}
        touched = [key for key, known in self._open.items() if known.owner is owner and removed & {*known.anchors}]
        present = {message.key for message in change.step.request} if touched else set()
        gone = [key for key in touched if present.isdisjoint(self._open[key].anchors)]
        return [Clearing(self._open.pop(key).id, change.step.number) for key in gone]


def settle(notices: Sequence[Notice]) -> list[Finding]:
    """The findings among the notices, in order of step, each knowing when it was cleared."""
    cleared = {notice.episode: notice.step for notice in reversed(notices) if isinstance(notice, Clearing)}
    findings = [
        replace(each, cleared_at_step=cleared.get(each.episode)) for each in notices if isinstance(each, Finding)
    ]
    return sorted(findings, key=lambda finding: finding.step)
