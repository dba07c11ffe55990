"""`broken_tool_pair`: a tool call without its result, or a result without its call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ctxhealth.formats.pairing import PairFault, Pairing
from ctxhealth.model.detector import Change, Detector, Placed
from ctxhealth.model.finding import Cleared, Finding, Severity
from ctxhealth.model.message import Message
from ctxhealth.model.settings import Settings
from ctxhealth.text.quoting import quote

_NAMED_CALLS = 3
_ADVICE = {
    "orphan_result": "Trim whole exchanges, so that a call and all its results stay or go together.",
    "unanswered_call": "Give every call a result before the next message, even if it is an error, or drop the call.",
    "duplicate_result": "Send each result once.",
}


class ToolPairDetector(Detector):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._pairing = Pairing()
        self._read = 0
        self._settled: set[str] = set()
        self._open: dict[str, str] = {}

    def on_request(self, change: Change) -> Iterator[Finding | Cleared]:
        request = change.step.request
        if change.previous is None or (change.rewritten and (self._open or not _keeps_pairs(change))):
            self._pairing, self._read, self._settled = Pairing(change.step.partial), 0, set()
        faults = [
            fault
            for at, message in enumerate(request[self._read :], self._read)
            for fault in self._pairing.add(at, message)
        ]
        self._read = len(request)
        groups = _grouped(faults, change)
        self._settled.update(groups)
        # Calls at the end of a transcript are only waiting; at the end of a request they are too late.
        if change.sent and (waiting := self._pairing.waiting):
            at = next(at for at in reversed(range(len(request))) if request[at].tool_calls)
            groups |= _grouped([PairFault("unanswered_call", call.id, at, call.name) for call in waiting], change)

        current = self._settled | groups.keys()
        mended = {self._open.pop(label) for label in [*self._open] if label not in current}
        for label, group in groups.items():
            if label not in self._open:
                # A window that cuts through another pair at every step is one fault.
                same = next((each for each in sorted(mended) if each.startswith(group[0].problem)), None)
                self._open[label] = same or label
                yield _finding(self._open[label], group, change)
        yield from map(Cleared, sorted(mended - {*self._open.values()}))


def _keeps_pairs(change: Change) -> bool:
    """Whether only the text of some messages changed, so that what was read of the pairs still holds."""
    old, new = (
        [(m.role, [call.id for call in m.tool_calls], [result.call_id for result in m.tool_results]) for _, m in side]
        for side in (change.removed, change.inserted)
    )
    return change.in_place and old == new


def _grouped(faults: Sequence[PairFault], change: Change) -> dict[str, list[PairFault]]:
    """One cut through parallel calls is one fault. Each group is labelled by its last message, which a trim keeps."""
    groups: list[list[PairFault]] = []
    for fault in faults:
        last = groups[-1][-1] if groups else None
        if last and last.problem == fault.problem and fault.index - last.index <= (fault.problem != "unanswered_call"):
            groups[-1].append(fault)
        else:
            groups.append([fault])
    return {f"{group[-1].problem}:{change.step.request[group[-1].index].key}": group for group in groups}


def _finding(label: str, faults: list[PairFault], change: Change) -> Finding:
    first, step = faults[0], change.step
    what = "; ".join(map(str, faults[:_NAMED_CALLS])) + ("; and more" if len(faults) > _NAMED_CALLS else "")
    partner = _removed_partner(first, change.removed)
    cause = f" Its partner was removed at step {step.number}." if partner else ""
    quoted = [("present", step.request[first.index]), *([("removed", partner.message)] if partner else [])]
    return Finding(
        kind="broken_tool_pair",
        severity=Severity.CRITICAL,
        step=step.number,
        message_index=first.index,
        summary=quote(f"{what[0].upper()}{what[1:]}.", 400) + f"{cause} Providers reject such a request.",
        evidence="\n".join(f"{state}: {quote(_shown(message))}" for state, message in quoted),
        advice=_ADVICE[first.problem],
        episode=label,
    )


def _shown(message: Message) -> str:
    calls = [f"{call.name}({call.canonical_arguments()})" for call in message.tool_calls]
    return ", ".join(calls or [result.text for result in message.tool_results])


def _removed_partner(fault: PairFault, removed: Sequence[Placed]) -> Placed | None:
    for each in removed:
        if fault.problem == "orphan_result" and any(call.id == fault.call_id for call in each.message.tool_calls):
            return each
        if fault.problem == "unanswered_call" and any(r.call_id == fault.call_id for r in each.message.tool_results):
            return each
    return None
