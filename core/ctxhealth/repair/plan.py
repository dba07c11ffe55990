"""What is sent in place of the host's request.

The host keeps its own history and hands it over again at every step. The plan remembers each edit, so that it is made
again in the same way, and the provider sees a request that only grows.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, Literal

from ctxhealth.formats.anthropic import with_cache_mark_of
from ctxhealth.model.history import common_prefix
from ctxhealth.model.intervention import Intervention
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text
from ctxhealth.text.speakers import NOTE_MARK, is_from_person
from ctxhealth.text.tokens import estimated

# What went, and what came.
Changed = tuple[list[Message], list[Message]]


@dataclass(slots=True, eq=False)
class Entry:
    """A message to send. `source` is the index of the host's message that it is, or was made from.

    A `mended` entry depends on its neighbours, so it is made afresh when the host rewrites its history.
    """

    message: Message
    source: int | None
    kind: Literal["own", "edited", "note", "mended"] = "own"
    # The message in the host's format, once it has been written.
    items: list[Any] | None = None

    def edited(self, message: Message) -> Entry:
        if message is self.message:
            return self
        return Entry(message, self.source, "edited" if self.kind == "own" else self.kind)


@dataclass(slots=True)
class _Tally:
    """Of the first `length` items of a list, which is replaced unless it only grows."""

    entries: list[Entry]
    length: int = 0
    tokens: int = 0
    has_edits: bool = False


class Plan:
    def __init__(self) -> None:
        self.given: list[Message] = []
        self.entries: list[Entry] = []
        self.acts: list[Intervention] = []
        # The first entry that the acts so far have changed, other than by adding to the end.
        self.first_changed: int | None = None
        # How many entries are as they were at the last step.
        self.settled = 0
        self._left_out: set[int] = set()
        self._tally = _Tally(self.entries)

    @property
    def messages(self) -> list[Message]:
        return [entry.message for entry in self.entries]

    @property
    def tokens(self) -> int:
        return self._tallied().tokens

    @property
    def is_changed(self) -> bool:
        return len(self.entries) != len(self.given) or self._tallied().has_edits

    def insert(self, at: int, entry: Entry) -> None:
        self.entries = [*self.entries[:at], entry, *self.entries[at:]]

    def follow(self, given: list[Message], new_from: int) -> list[Entry]:
        """Take the host's next request, which is all new from `new_from` on. Returns the entries made for it."""
        old, self.given = self.given, given
        if common_prefix(old, given) == len(old) and not self._is_late(given[len(old) :]):
            fresh = [Entry(message, at) for at, message in enumerate(given[len(old) :], len(old))]
            self.settled = len(self.entries)
            self.entries += fresh
            return fresh
        self.settled = 0
        return self._realign(old, new_from)

    def note(self, text: str) -> Entry:
        """Say something to the model, after all that is there but a reply that it is to continue."""
        entry = Entry(Message("user", (Text(f"{NOTE_MARK} {text}"),)), None, "note")
        last = self.entries[-1].message if self.entries else None
        self.insert(len(self.entries) - bool(last and last.role == "assistant" and not last.tool_calls), entry)
        return entry

    def rewrite(self, entries: Iterable[Entry], *, lasting: bool = True) -> Changed:
        """Send these instead. What went stays out if the change is `lasting`."""
        old, self.entries = self.entries, list(entries)
        had, has = set(old), set(self.entries)
        if old != self.entries:
            at = common_prefix(old, self.entries)
            self.first_changed = at if self.first_changed is None else min(at, self.first_changed)
        if lasting:
            sources = {entry.source for entry in self.entries}
            self._left_out |= {e.source for e in old if e.source is not None and e.source not in sources}
        return [e.message for e in old if e not in has], [e.message for e in self.entries if e not in had]

    def replace_each(self, messages: Sequence[Message | None]) -> Changed:
        """Like `rewrite`, given one message for each entry, or None to leave it out."""
        pairs = zip(self.entries, messages, strict=True)
        return self.rewrite(entry.edited(message) for entry, message in pairs if message is not None)

    def record(self, action: str, summary: str, changed: Changed, **more: Any) -> None:
        self.acts.append(Intervention(action=action, summary=summary, before=changed[0], after=changed[1], **more))

    def _is_late(self, new: Sequence[Message]) -> bool:
        """Whether a result has come for which a stand-in may have been sent."""
        early = takewhile(lambda message: message.role != "assistant", new)
        return any(each.tool_results for each in early) and any(entry.kind == "mended" for entry in self.entries)

    def _tallied(self) -> _Tally:
        tally = self._tally = self._tally if self._tally.entries is self.entries else _Tally(self.entries)
        for at, entry in enumerate(self.entries[tally.length :], tally.length):
            tally.tokens += estimated(entry.message)
            tally.has_edits |= entry.kind != "own" or entry.source != at
        tally.length = len(self.entries)
        return tally

    def _realign(self, old: list[Message], new_from: int) -> list[Entry]:
        """Carry the edits over to the messages that the host has kept."""
        carried: defaultdict[int, list[Entry]] = defaultdict(list)
        anchor = -1
        for entry in self.entries:
            if entry.kind != "mended":
                anchor = anchor if entry.source is None else entry.source
                carried[anchor].append(entry)
        places = _places(old, self.given[:new_from])
        if self._went_back(old, places):
            places = {}
            edits = (at for at, entry in enumerate(self.entries) if entry.kind != "own" or entry.source != at)
            self.first_changed = next(edits, None)
        self.entries, left_out, fresh = [], set(), []
        for at, message in enumerate(self.given):
            was = places.get(at)
            if was in self._left_out and not (at == len(self.given) - 1 and is_from_person(message)):
                left_out.add(at)
                continue
            kept = carried.get(was, []) if was is not None else []
            if was is not None and kept and message.key == old[was].key:
                self.entries.append(_moved(kept[0], at, message, changed=message != old[was]))
            else:
                fresh.append(Entry(message, at))
                self.entries.append(fresh[-1])
            self.entries += kept[1:]
        self._left_out = left_out
        return fresh

    def _went_back(self, old: Sequence[Message], places: dict[int, int]) -> bool:
        """Whether the host has returned to a step that we have since shortened or taken out."""
        replies = [at for at, message in enumerate(old) if message.role == "assistant"]
        reach = max(places.values(), default=-1)
        if not replies or reach >= replies[-1]:
            return False
        start = max((at for at in replies if at <= reach), default=reach)
        untouched = {entry.source for entry in self.entries if entry.kind == "own"}
        return not untouched.issuperset(range(start, reach + 2))


def _places(old: Sequence[Message], new: Sequence[Message]) -> dict[int, int]:
    """Where each message was before. Hosts trim from the front, so of equal messages it is the later that stay."""
    same = 0
    for was, now in zip(old, new, strict=False):
        if was.key != now.key and not was.role == now.role == "system":
            break
        same += 1
    places = {at: at for at in range(same)}
    free: defaultdict[Hashable, list[int]] = defaultdict(list)
    for at in range(same, len(old)):
        free[_identity(old[at])].append(at)
    for at in reversed(range(same, len(new))):
        if found := free.get(_identity(new[at])):
            places[at] = found.pop()
    return places


def _identity(message: Message) -> Hashable:
    """A call or a result that the host has cleared is still half of its pair."""
    ids = [call.id for call in message.tool_calls] + [result.call_id for result in message.tool_results]
    return (message.role, *ids) if ids and all(ids) and message.role != "user" else message.key


def _moved(entry: Entry, at: int, source: Message, *, changed: bool) -> Entry:
    """Hosts move their cache marks from step to step, and a provider allows only a few."""
    if not changed:
        entry.source = at
        return entry
    message = source if entry.kind == "own" else with_cache_mark_of(source, entry.message)
    return replace(entry, message=message, source=at, items=None)
