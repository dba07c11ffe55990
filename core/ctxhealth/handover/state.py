"""What a conversation has established so far."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Literal

from ctxhealth.handover import closing, documents, facts, layout, merging, speech, supersession
from ctxhealth.handover.atoms import Atom, Kind, Source, new_atom
from ctxhealth.handover.claims import claim, claim_of, differ
from ctxhealth.handover.index import Index, keys_for, wording_key
from ctxhealth.handover.spacing import masked
from ctxhealth.handover.supersession import REACH
from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message, Role
from ctxhealth.model.recent import Recent
from ctxhealth.text.atoms import Passage
from ctxhealth.text.embedding import as_embedder, cosines
from ctxhealth.text.failures import failure_of
from ctxhealth.text.masking import Known
from ctxhealth.text.quoting import quote
from ctxhealth.text.speakers import NOTE_MARK, is_tool_output
from ctxhealth.text.summaries import announces_summary

# How many of the statements that share words with a new one are weighed against it.
_CANDIDATES = 8
# More calls than any model makes in one turn.
_WAITING_CALLS = 256
# Whose statements each speaker can replace. A user cannot lift the operator's rules, nor an assistant the user's.
_OVERRULES: dict[Role, tuple[Role, ...]] = {
    "system": ("system", "assistant"),
    "user": ("user", "assistant"),
    "assistant": ("assistant",),
    "tool": (),
}


class State:
    """Atoms, kept up to date message by message. Secrets are masked on the way in.

    Every method that changes anything returns all the atoms that it made or changed. Not for several threads at once.
    """

    def __init__(self, embedder: object = None) -> None:
        self._embedder = as_embedder(embedder)
        self._atoms: dict[str, Atom] = {}
        self._changed: dict[str, None] = {}
        self._clock = 0
        self._index = Index()
        self._calls: Recent[str, facts.Call] = Recent(_WAITING_CALLS)
        self._secrets = Known()
        # Calls that began to wait (or, as None, got their result), until whoever saves the state takes them.
        self.call_changes: dict[str, facts.Call | None] = {}

    @property
    def atoms(self) -> list[Atom]:
        """Of every status, in the order in which they were last said."""
        return sorted(self._atoms.values(), key=lambda atom: atom.order)

    def get(self, atom_id: str) -> Atom | None:
        return self._atoms.get(atom_id)

    def add(self, message: Message, *, session_id: str = "", index: int | None = None) -> list[Atom]:
        source = Source(session_id, index, message.id)
        for result in message.tool_results:
            call, failed = self._calls.pop(result.call_id), failure_of(result) is not None
            if call:
                self.call_changes[result.call_id] = None
            self._take_data(facts.read_result(result.text, call, source, self._secrets, failed=failed), call)
        text = message.text
        if message.role == "tool" or is_tool_output(message):
            self._take_data(facts.read_result(text, None, source, self._secrets))
        elif text.strip() and not text.startswith(NOTE_MARK):
            self._hear(masked(text, self._secrets), message.role, source)
        for tool_call in message.tool_calls:
            made, entities = facts.read_call(tool_call, source, self._secrets)
            self._calls.put(tool_call.id, made)
            self.call_changes[tool_call.id] = made
            self._take_data(entities)
        return self._changes()

    def admit(self, atom: Atom) -> list[Atom]:
        """Takes an atom from elsewhere as if it had just been said."""
        text, about = masked(atom.text, self._secrets), masked(atom.about, self._secrets)
        new = replace(new_atom(atom.kind, text, atom.speaker, atom.source, about=about), pinned=atom.pinned)
        known = self._atoms.get(new.id)
        # A second extractor that finds what the first found has not heard it said again.
        if known is None or known.source != new.source:
            if new.is_data:
                self._take_data([new])
            else:
                self._take_statement(new)
        return self._changes()

    def restore(self, atoms: Iterable[Atom]) -> None:
        """Puts atoms back as they are, each in the place of any with its id."""
        for atom in sorted(atoms, key=lambda atom: atom.order):
            self._clock = max(self._clock, atom.order)
            self._put(atom)
        self._changed.clear()

    @property
    def waiting_calls(self) -> dict[str, facts.Call | None]:
        return dict(zip(self._calls.keys(), self._calls.values(), strict=True))

    def restore_calls(self, calls: Mapping[str, facts.Call | None]) -> None:
        for name, call in calls.items():
            if call:
                self._calls.put(name, call)
            else:
                self._calls.pop(name)

    def pin(self, atom_id: str, *, pinned: bool = True) -> list[Atom]:
        """A pinned atom is live, goes first into a package, and is neither superseded nor closed."""
        atom = self._existing(atom_id)
        if pinned:
            self._say(replace(atom, pinned=True, status="live", superseded_by=None))
        else:
            self._put(replace(atom, pinned=False))
        return self._changes()

    def correct(self, atom_id: str, text: str, *, kind: Kind | None = None) -> list[Atom]:
        """Supersedes an atom by one with the user's own text, which is the last of those returned."""
        old = self._existing(atom_id)
        own = masked(text, self._secrets) if isinstance(text, str) else text
        about = old.about if (kind or old.kind) == old.kind == "entity" else ""
        speaker: Role = "system" if old.speaker == "system" else "user"
        new = new_atom(kind or old.kind, own, speaker, old.source, about=about)
        if new.id != old.id:
            self._put(replace(old, status="superseded", superseded_by=new.id, pinned=False))
        self._say(replace(new, pinned=old.pinned, mentions=max(old.mentions, 1)))
        return self._changes()

    def drop(self, atom_id: str) -> list[Atom]:
        """It stays out of packages until it is pinned, or the user says it again."""
        self._put(replace(self._existing(atom_id), status="dropped", superseded_by=None, pinned=False))
        return self._changes()

    def _existing(self, atom_id: str) -> Atom:
        if not isinstance(atom_id, str) or atom_id not in self._atoms:
            raise InputError(f"no atom has the id {quote(repr(atom_id), 60)}", "atom")
        return self._atoms[atom_id]

    def _hear(self, text: str, role: Role, source: Source) -> None:
        text, pasted = documents.split(text)
        for document in pasted if role != "assistant" else ():
            carried, rest = layout.read(document, source, data_only=True)
            self._take_back(carried)
            if not carried:
                self._take_data(facts.read_result(rest, None, source, self._secrets))
        carried, text = layout.read(text, source)
        if role != "assistant":
            self._take_back(carried)
        text = text.replace(layout.SAID, "")  # Left over if a package has lost its layout.
        if carried and role == "user":
            text = text.replace('<context name="handover">', "").replace("</context>", "")
        # A model wrote the summary, and may have put a tool's words into it.
        is_summary = role == "user" and announces_summary(text)
        speaker: Role = "assistant" if is_summary else role
        asked = self._under("asked by assistant", 2) if speaker == "user" else []
        if any(closing.gives_secret(text, question) for question in asked):
            self._close(text, speaker, source)
            return
        if role != "system" and text.strip():
            self._close(text, speaker, source)
            self._take_data(facts.entities_in(text, speaker, source))
        statements = list(speech.statements(text, role))
        for kind, said in statements:
            self._take_statement(new_atom(kind, said, speaker, source))
        reply = closing.bare_reply(text, [said for _, said in statements], asked[0]) if len(asked) == 1 else ""
        if reply and (answer := closing.short_answer(reply, asked[0])):
            new = new_atom(answer, reply, speaker, source, about=asked[0].text)
            self._say(replace(self._atoms.get(new.id, new), status="live", superseded_by=None))

    def _take_back(self, atoms: list[Atom]) -> None:
        """What is known here is newer than any package."""
        for atom in atoms:
            if atom.id not in self._atoms:
                self._say(replace(atom, mentions=int(atom.kind == "entity" or not atom.is_data)))

    def _take_data(self, atoms: list[Atom], call: facts.Call | None = None) -> None:
        fresh = {atom.id: atom for atom in atoms}
        first = next((atom for atom in atoms if atom.group), None)
        if first:
            for group in (first.group, *([f"{call.group}/failed"] if call else [])):
                for old in self._under(f"group {group}"):
                    if old.id not in fresh and not old.pinned:
                        self._put(replace(old, status="superseded", superseded_by=first.id))
        for new in fresh.values():
            old = self._atoms.get(new.id, new)
            # Only the user brings back a value that the user has withdrawn.
            is_withdrawn = old.status == "dropped" or (old.status == "superseded" and old.kind == "entity")
            if is_withdrawn and new.speaker != "user":
                continue
            about = new.about if old.about in ("", "id", "value", "date") else old.about
            mentions = old.mentions + (new.speaker != "tool")
            live = replace(old, status="live", superseded_by=None, pinned=old.pinned or new.pinned)
            self._say(replace(live, about=about, group=new.group, mentions=mentions))

    def _take_statement(self, new: Atom) -> None:
        same = self._duplicate(new)
        # A weaker kind gives way, so that "Constraint: ..." makes a rule of what was said in passing.
        is_stronger = same and new.kind in ("constraint", "decision") and same.kind not in (new.kind, "constraint")
        if same and not is_stronger and not claim_of(new.text).is_change:
            self._say(replace(same, mentions=same.mentions + 1, pinned=same.pinned or new.pinned))
            return
        found = supersession.replaced(new, self._earlier(new), self._similarity if self._embedder else None)
        if found:
            new = supersession.successor(new, found[0])
        elif claim_of(new.text).only_retracts and not claim_of(new.text).rejected:
            return
        known = self._atoms.get(new.id, new)
        if known.status == "dropped" and new.speaker != "user":
            return
        pinned = known.pinned or new.pinned
        self._say(replace(known, status="live", superseded_by=None, pinned=pinned, mentions=known.mentions + 1))
        for old in [*(each.old for each in found), *([same] if same else [])]:
            if old.id != new.id and not old.pinned:
                self._supersede(old, new)
        if new.kind == "decision":
            for question in self._near(claim_of(new.text).keys, "question"):
                if closing.answers(new.text, question, is_next=False):
                    self._finish(question)

    def _supersede(self, old: Atom, new: Atom) -> None:
        self._put(replace(old, status="superseded", superseded_by=new.id))
        now = claim(new)
        wanted = " ".join([*now.ids, *(now.text[each.start : each.end] for each in now.options)])
        for value in facts.entities_in(old.text, old.speaker, old.source):
            entity = self._atoms.get(value.id)
            is_single = value.about in ("address", "date") or differ(now.ids, claim(old).ids)
            is_replaced = is_single and value.text not in wanted
            if entity and is_replaced and entity.source == old.source and not entity.pinned:
                self._put(replace(entity, status="superseded", superseded_by=new.id))

    def _duplicate(self, new: Atom) -> Atom | None:
        same = self._under(wording_key(new), 1)
        if not same and self._embedder:
            near = self._near(claim_of(new.text).keys, new.speaker)
            same = [old for old in near if merging.is_paraphrase(new, old, self._similarity)]
        return same[0] if same else None

    def _earlier(self, new: Atom) -> list[tuple[Atom, int]]:
        said = claim_of(new.text)
        keys = said.keys.union(*said.rejected, (f"sort {sort}" for sort in said.values))
        earlier = []
        for speaker in _OVERRULES[new.speaker]:
            latest = self._under(f"by {speaker}", REACH)
            # A change that names nothing is about the speaker's own words.
            distances = {atom.id: at for at, atom in enumerate(latest, 1)} if speaker == new.speaker else {}
            candidates = [*self._near(keys, speaker), *(latest if said.is_change or said.hints else ())]
            unique = {atom.id: atom for atom in candidates}
            earlier += [(atom, distances.get(atom.id, REACH + 1)) for atom in unique.values()]
        return earlier

    def _close(self, text: str, speaker: Role, source: Source) -> None:
        if speaker == "user" and not closing.defers(text):
            for question in self._under("asked by assistant"):
                self._finish(question)
        asked = self._under("asked by user", 1) if speaker == "assistant" else []
        for number, sentence in enumerate(closing.assertions(text)):
            latest = self._under("by user", _CANDIDATES) if speaker == "assistant" else []
            if not number and closing.says_only_done(sentence):
                just_asked = [task for task in latest if task.kind == "task" and _follows(source, task)]
                for task in just_asked if len(just_asked) == 1 else ():
                    self._finish(task)
            if report := closing.what_is_done(sentence):
                for task in {x.id: x for x in (*self._near(claim_of(report).keys, "task"), *latest)}.values():
                    if task.kind == "task" and task.speaker != "system" and closing.finishes(report, task):
                        self._finish(task)
            for question in [*asked, *self._near(claim_of(sentence).keys, "question")] if asked else ():
                is_next = not number and _follows(source, question)
                if not closing.is_labelled(question) and closing.answers(sentence, question, is_next=is_next):
                    self._finish(question)

    def _finish(self, atom: Atom) -> None:
        if not atom.pinned:
            self._put(replace(atom, status="closed"))

    def _under(self, key: str, limit: int | None = None) -> list[Atom]:
        return [self._atoms[name] for name in self._index.latest(key, limit)]

    def _near(self, keys: Iterable[str], shelf: str) -> list[Atom]:
        return [self._atoms[name] for name in self._index.nearest((f"{shelf}:{key}" for key in keys), _CANDIDATES)]

    def _similarity(self, one: str, other: str) -> float:
        vectors = self._embedder([one, other]) if self._embedder else None
        return next(cosines(vectors[:1], vectors[1:]))[0] if vectors else 0.0

    def _say(self, atom: Atom) -> None:
        self._clock += 1
        self._put(replace(atom, order=self._clock))

    def _put(self, atom: Atom) -> None:
        before = self._atoms.get(atom.id)
        self._atoms[atom.id] = atom
        self._changed[atom.id] = None
        if atom.status != "live":
            self._index.remove(atom.id)
        elif before is None or (before.status, before.order) != (atom.status, atom.order):
            self._index.add(atom.id, keys_for(atom))

    def _changes(self) -> list[Atom]:
        changed, self._changed = self._changed, {}
        return [self._atoms[name] for name in changed]


def _follows(source: Source, atom: Atom) -> bool:
    before = atom.source
    return source.index is not None and (before.session_id, before.index) == (source.session_id, source.index - 1)


def relation(later: str | Atom, atom: Atom) -> Literal["keeps", "contradicts"] | None:
    """Whether a later text or atom says what `atom` says, says otherwise, or does not bear on it."""
    text = later if isinstance(later, str) else later.text
    if atom.is_data:
        return "keeps" if atom.text in text else None
    if isinstance(later, str):
        said = [new_atom(kind, each) for kind, each in speech.statements(text, "user")]
    else:
        said = [] if later.is_data else [later]
    if any(merging.wording(each.text) == merging.wording(atom.text) for each in said):
        return "keeps"
    if any(supersession.replaced(each, [(atom, REACH + 1)]) for each in said):
        return "contradicts"
    return "keeps" if Passage(text).states(atom.text) else None
