"""Putting back what the host's own trimming or summarising lost."""

from __future__ import annotations

from collections.abc import Callable

from ctxhealth.detectors.instructions import Instruction, LostInstructionDetector
from ctxhealth.model.detector import Change
from ctxhealth.model.finding import Severity
from ctxhealth.model.message import Message
from ctxhealth.model.settings import Settings
from ctxhealth.repair.plan import Entry, Plan
from ctxhealth.text.quoting import counted
from ctxhealth.text.speakers import is_from_person

# A longer task is mostly pasted material, and to put that back would undo the compaction.
LONGEST_TASK = 2_000
_LEADS = {
    "system prompt": "Your instructions also say:",
    "task": "The user's request, which you are still working on:",
    "rule": "The user said this, and it still holds:",
}


class Restorer:
    def __init__(self, settings: Settings, redact: Callable[[str], str]) -> None:
        self._detector, self._redact = LostInstructionDetector(settings), redact
        self._prompt: Message | None = None
        self._prompt_entry: Entry | None = None
        self._notes: dict[Message, list[Instruction]] = {}
        self._restored: set[Instruction] = set()
        self._spent: set[Instruction] = set()

    def holds(self, entry: Entry) -> bool:
        return entry.kind == "note" and entry.message in self._notes

    def observe(self, change: Change) -> None:
        if any(is_from_person(message) for _, message in change.appended):
            self._spent |= {each for each in self._detector.lost if each.source == "task"}
        list(self._detector.on_request(change))

    def act(self, plan: Plan, episode: str) -> None:
        self._restore_prompt(plan, episode)
        lost = [each for each in self._detector.lost if self._is_wanted(each)]
        if not lost:
            return
        self._notes = {entry.message: self._notes[entry.message] for entry in plan.entries if self.holds(entry)}
        present = {each for said in self._notes.values() for each in said}
        if missing := [each for each in dict.fromkeys(lost) if each not in present]:
            note = plan.note(self._redact(_wording(missing))).message
            self._notes[note] = missing
            summary = f"Put back {counted(len(missing), 'instruction')} that a rewrite had lost."
            is_news = not self._restored.issuperset(missing)
            self._restored.update(missing)
            fault = {"fault": "lost_instruction", "episode": episode} if is_news else {}
            plan.record("restore", summary, ([], [note]), **fault)

    def _is_wanted(self, lost: Instruction) -> bool:
        if lost.source == "rule":
            return True
        is_back = lost.source == "system prompt" and self._prompt_entry is not None
        return lost.severity is Severity.CRITICAL and lost not in self._spent and not is_back

    def _restore_prompt(self, plan: Plan, episode: str) -> None:
        """A system prompt that was trimmed away goes back as it was."""
        first = plan.entries[0] if plan.entries else None
        if first and first.message.role == "system":
            if first is not self._prompt_entry:
                self._prompt, self._prompt_entry = first.message, None
        elif self._prompt and not any(entry.message.role == "system" for entry in plan.entries):
            if self._prompt_entry is None:
                self._prompt_entry = Entry(self._prompt, None, "note")
                summary = "Put back the system prompt."
                plan.record("restore", summary, ([], [self._prompt]), fault="lost_instruction", episode=episode)
            plan.insert(0, self._prompt_entry)


def _wording(lost: list[Instruction]) -> str:
    tasks = [_brief(each) for each in lost if each.source == "task"]
    lines = []
    for source, lead in _LEADS.items():
        others = [each.text for each in lost if each.source == source and not any(each.text in one for one in tasks)]
        if said := tasks if source == "task" else others:
            lines += [lead, *(f"- {text}" for text in said)]
    return "\n".join(lines)


def _brief(task: Instruction) -> str:
    text = task.text if len(task.text) <= LONGEST_TASK else task.asks
    half = LONGEST_TASK // 2
    return text if len(text) <= LONGEST_TASK else f"{text[:half]} [...] {text[-half:]}"
