"""Getting an agent out of a loop, by ever firmer means."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ctxhealth.detectors.loops import Loop, LoopDetector
from ctxhealth.detectors.moves import Move
from ctxhealth.detectors.turns import Turns
from ctxhealth.model.detector import Change, Exchange
from ctxhealth.model.message import Message
from ctxhealth.model.settings import Settings
from ctxhealth.repair.plan import Entry, Plan
from ctxhealth.text.actions import written_action
from ctxhealth.text.quoting import counted
from ctxhealth.text.speakers import is_from_person

# An agent that does one new thing often goes straight back.
PROGRESS_MOVES = 3
# A note is in the user's role, so it takes nothing from the model or a tool but a plain name.
_NAME = re.compile(r"[\w.-]{1,64}")
_ADVICE = "Doing so again will not help. Use what you have, try something different, or say what is stopping you."


class Unsticker:
    """`halt` says why the run has to end, once it has. `recovered` collects the episodes that it got past."""

    def __init__(self, actions: Sequence[str], settings: Settings, recovered: list[str]) -> None:
        self.halt: str | None = None
        self._actions, self._recovered = actions, recovered
        self._detector, self._turns = LoopDetector(settings), Turns()
        self._due: Loop | None = None
        self._episode: str | None = None
        self._uses_tools = False
        self._tried = self._patience = self._progress = 0

    def observe(self, change: Change, exchanges: Sequence[Exchange]) -> None:
        self._due = None
        if exchanges or change.appended or change.rewritten:
            self.halt = None
        for exchange in exchanges:
            found = list(self._detector.on_exchange(exchange))
            self._due = self._detector.latest if found else None
            self._patience -= 1
            self._progress = 0 if self._detector.is_repeating else self._progress + 1
            if self._progress >= PROGRESS_MOVES:
                self._close(recovered=True)
        self._detector.on_request(change)
        if self._turns.is_new(change) and change.previous:
            # A person who says something new is in charge, and can at most be helped.
            if self._due and self._due.moves[-1].outcomes:
                self._close(recovered=False)
                self._due = None
            elif self._tried or "nudge" not in self._actions[:1]:
                self._due = None

    def replied(self, reply: Message) -> None:
        if self._uses_tools and reply.text and not reply.tool_calls and not written_action(reply.text):
            self._close(recovered=True)

    def act(self, plan: Plan, episode: str, *, partial: bool) -> None:
        """The agent has one round of its loop to heed each act."""
        loop = self._due
        if loop is None or self._patience > 0 or self._tried >= len(self._actions):
            return
        action = self._actions[self._tried]
        self._tried, self._patience = self._tried + 1, loop.length
        self._episode, self._uses_tools = self._episode or episode, bool(loop.moves[-1].outcomes)
        what, fault = _describe(loop), {"fault": "loop", "episode": self._episode}
        if action == "halt":
            self.halt = f"it was stuck in a loop: it had {what}"
            plan.record("halt", f"Ended the run, as {self.halt}.", ([], []), **fault)
            self._close(recovered=False)
            return
        gone = set() if action == "nudge" or partial or not self._uses_tools else _entries_of(loop, plan, action)
        if not gone:
            note = plan.note(f"You have {what}. {_ADVICE}")
            plan.record("nudge", f"Told the agent that it had {what}.", ([], [note.message]), **fault)
            return
        before, _ = plan.rewrite(entry for entry in plan.entries if entry not in gone)
        shown = "The repeats are" if action == "cut" else "Those steps are"
        note = plan.note(f"You have {what}. {shown} not shown here, but they did run. {_ADVICE}")
        summary = f"Took out {counted(len(before), 'message')}, as the agent had {what}."
        plan.record(action, summary, (before, [note.message]), **fault)

    def _close(self, *, recovered: bool) -> None:
        if recovered and self._episode:
            self._recovered.append(self._episode)
        self._episode, self._tried, self._patience = None, 0, 0


def _describe(loop: Loop) -> str:
    times = len(loop.repeats) // loop.length + 1
    if not loop.moves[-1].outcomes:
        return f"given the same reply {times} times"
    names = dict.fromkeys(tool for move in loop.repeats for tool in move.tools if _NAME.fullmatch(tool))
    return f"called {', '.join(names) or 'a tool'} {times} times with the same result"


def _entries_of(loop: Loop, plan: Plan, action: str) -> set[Entry]:
    """A cut spares the first round, and a rollback nothing since the loop began. A person's words always stay."""
    groups: list[list[Entry]] = []
    for entry in plan.entries:
        if entry.message.role == "assistant":
            groups.append([entry])
        elif groups and entry.kind != "note" and entry.message.role != "system" and not is_from_person(entry.message):
            groups[-1].append(entry)
    doomed = loop.repeats if action == "cut" else loop.moves
    keys, spared = set(_keys(doomed)), Counter(_keys(move for move in loop.moves if move not in doomed))
    gone: set[Entry] = set()
    for group in groups[-len(loop.moves) :]:
        source = group[0].source
        key = "" if source is None else plan.given[source].key
        spared[key] -= 1
        if key in keys and spared[key] < 0:
            gone.update(group)
    return gone


def _keys(moves: Iterable[Move]) -> list[str]:
    """Some frameworks add the result to the reply itself, which is then its holder."""
    return [key for move in moves for key in {move.exchange.reply.message.key, *move.keys}]
