"""Mending a history that a provider would refuse."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ctxhealth.formats.mending import mend_pairs
from ctxhealth.formats.pairing import pair_faults
from ctxhealth.formats.porting import with_sound_ids
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text
from ctxhealth.repair.plan import Changed, Entry, Plan
from ctxhealth.repair.thinking import without_thinking
from ctxhealth.text.quoting import counted


class Mender:
    def __init__(self) -> None:
        self._reported: set[tuple[str, str]] = set()

    def act(self, plan: Plan, episode: str) -> None:
        entries = plan.entries
        start = next((at for at in range(plan.settled - 1, 0, -1) if entries[at].message.role == "assistant"), 0)
        if not (faults := pair_faults((entry.message for entry in entries[start:]), final=True)):
            return
        first_changed = plan.first_changed
        changed = _mend(plan)
        if news := {(fault.problem, fault.call_id) for fault in faults} - self._reported:
            self._reported |= news
            summary = f"Mended {counted(len(news), 'broken tool pair')}."
            plan.record("mend", summary, changed, fault="broken_tool_pair", episode=episode)
        else:
            plan.first_changed = first_changed


def cure(plan: Plan, complaint: str) -> tuple[str, Changed] | None:
    """Make the first change that there is to make, the one that a provider's complaint points to before the others."""
    cures: list[tuple[str, Callable[[], Changed]]] = [
        ("mended the tool pairs", lambda: _mend(plan)),
        ("removed blank text", lambda: plan.replace_each([_without_blanks(each) for each in plan.messages])),
        ("gave the tool calls sound ids", lambda: plan.replace_each(with_sound_ids(plan.messages))),
    ]
    if "thinking" in complaint or "reasoning" in complaint:
        cures.insert(0, ("removed the thinking", lambda: plan.replace_each([*map(without_thinking, plan.messages)])))
    for what, attempt in cures:
        if any(changed := attempt()):
            return what, changed
    return None


def _mend(plan: Plan) -> Changed:
    kept: dict[int, list[Entry]] = {}
    for entry in reversed(plan.entries):
        kept.setdefault(id(entry.message), []).append(entry)
    mended: Sequence[Message] = mend_pairs(plan.messages).messages
    entries = [kept[id(each)].pop() if kept.get(id(each)) else Entry(each, None, "mended") for each in mended]
    return plan.rewrite(entries, lasting=False)


def _without_blanks(message: Message) -> Message | None:
    parts = tuple(part for part in message.parts if not isinstance(part, Text) or part.text.strip())
    if not parts:
        return None
    return message if len(parts) == len(message.parts) else replace(message, parts=parts)
