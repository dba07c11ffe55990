"""Cutting what someone says into statements that stand alone, word for word."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby, islice

from ctxhealth.handover.atoms import Kind
from ctxhealth.handover.claims import claim_of, keys_of
from ctxhealth.model.message import Role
from ctxhealth.text.atoms import cues, extract_atoms, lookalikes, terms
from ctxhealth.text.atoms.extraction import LONGEST_SENTENCE, Atom, joined
from ctxhealth.text.atoms.kinds import plain
from ctxhealth.text.atoms.patterns import Cue, Phrases
from ctxhealth.text.atoms.splitting import Unit, units

# Sentences that the extractor gives no kind are kept as notes, since it misses some rules. A message with more of
# them than this is pasted material.
_MOST_NOTES = 20
_STRENGTH: tuple[Kind, ...] = ("constraint", "decision", "task", "question", "fact")
_DANGLING = re.compile(r"(?:[\s,;:(—\u2013-]|\b(?:and|but|so|then|also|though|however|because|since)\b)+$")
_LONGEST_JOINT = 24
_REFERS_BACK = Cue(r"(?:\S+ ){0,5}(?:it|them|that one|there)\b")
_FRAGMENT = Cue(r"(?:at (?:most|least)|up to|under|only|no (?:more|later))\b")
_CONDITION = Cue(r"^\W*(?:for|in|on|during)\b|\b(?:if|when|whenever|unless|until|once|otherwise)\b")
_BAN = Cue(r"(?:\w+,? )?(?:don['\u2019]t|do not|no more)\b")
_INTERJECTION = Cue(r"no,? wait\b")
_EMPTY_REQUEST = "help assist assistance"
_COURTESY = Phrases(r"""
thanks?|thank you|appreciate|sounds? (?:good|great|fine)|goodbye|bye|that is (?:all|it|everything|correct|right)
anything else|(?:go ahead|proceed)(?: with (?:that|it|this))?(?:, please)?$|^(?:i )?confirm$
""")


def statements(text: str, speaker: Role) -> Iterator[tuple[Kind, str]]:
    """An assistant's orders and wishes are addressed to the user, so only what it labels, decides or asks counts."""
    found = iter(extract_atoms(text))
    upcoming = next(found, None)
    notes = 0
    lead = previous = ""
    banning = False
    for unit in units(text):
        atoms = []
        while upcoming and upcoming.start < unit.end:
            atoms.append(upcoming)
            upcoming = next(found, None)
        sentence = text[unit.start : unit.end]
        if unit.is_quoted or len(sentence) > LONGEST_SENTENCE or lookalikes.NOT_PROSE.match(sentence):
            continue
        if speaker == "assistant":
            atoms = [atom for atom in atoms if _counts_from_assistant(atom, sentence, unit)]
        elif not atoms and (speaker == "system" or unit.is_heading or notes >= _MOST_NOTES):
            continue
        if speaker != "user":
            yield from _parts(text, unit, atoms, "")
            previous = sentence
            continue
        claim = claim_of(sentence)
        notes += not atoms
        if claim.only_retracts:
            # "Scratch that." and "Friday is off." are completed by the sentence that follows.
            lead = f"{lead} {sentence}".strip() if len(lead) < LONGEST_SENTENCE else sentence
            banning = banning or _BAN.match(sentence) is not None
            continue
        if lead or (claim.is_change and sum(atom.kind == "constraint" for atom in atoms) < 2):
            atoms = [atom for atom in atoms if not _INTERJECTION.match(atom.text)]
            parts = [
                ("constraint" if banning else _strongest(atoms), f"{lead} {joined(unit.lead_in, sentence)}".strip())
            ]
        else:
            parts = list(_parts(text, unit, atoms, previous)) or [("fact", joined(unit.lead_in, sentence))]
        yield from (part for part in parts if lead or _says_something(*part))
        lead, banning = "", False
        previous = "" if atoms and _strongest(atoms) == "constraint" else sentence
    if lead:
        yield "constraint" if banning else "fact", lead


def _counts_from_assistant(atom: Atom, sentence: str, unit: Unit) -> bool:
    label = cues.LABEL.match(sentence)
    if any(cue.match(label[1] if label else unit.lead_in) for cue in cues.LABEL_KINDS.values()):
        return True
    return atom.kind in ("decision", "question") and _says_something(atom.kind, atom.text)


def _strongest(atoms: list[Atom]) -> Kind:
    return min((atom.kind for atom in atoms), key=_STRENGTH.index, default="fact")


def _says_something(kind: Kind, text: str) -> bool:
    claim = claim_of(text)
    if kind in ("constraint", "decision") or claim.is_change or claim.values:
        return True
    opener = cues.OPENER.match(text)
    words = plain(text[opener.end() :] if opener else text).removeprefix("hang on, ").removeprefix("hold on, ")
    if _COURTESY.occur_in(words) or lookalikes.SMALL_TALK.occur_in(words):
        return bool(claim.ids)
    if kind == "task" and claim.keys <= keys_of(_EMPTY_REQUEST):
        return False
    return bool(claim.keys) and (kind != "fact" or not text.isascii() or claim.is_choice or len(terms(text)) >= 2)


def _parts(text: str, unit: Unit, atoms: list[Atom], previous: str) -> Iterator[tuple[Kind, str]]:
    """Cuts a sentence where each of its atoms starts, so that no word of it is lost."""
    # A condition or a heading governs every clause after it.
    is_whole = bool(unit.lead_in or _CONDITION.search(text[unit.start : unit.end]))
    runs: list[tuple[int, list[Atom]]] = []
    for start, same in groupby(atoms, lambda atom: atom.start):
        clause = list(same)
        is_dependent = _REFERS_BACK.match(said := text[start : clause[0].end]) or _FRAGMENT.match(said)
        if runs and (is_whole or is_dependent or _strongest(runs[-1][1]) == "fact"):
            runs[-1][1].extend(clause)
        else:
            runs.append((start if runs else unit.start, clause))
    ends = [*(start for start, _ in islice(runs, 1, None)), unit.end]
    for (start, clause), end in zip(runs, ends, strict=False):
        said = text[start:end]
        if end < unit.end:
            said = said[:-_LONGEST_JOINT] + _DANGLING.sub("", said[-_LONGEST_JOINT:])
        if start == unit.start:
            said = joined(unit.lead_in, said)
            # The extractor has spelt out a pronoun, so the sentence before is needed too.
            if previous and _REFERS_BACK.match(said) and clause[0].negated and clause[0].text not in said:
                said = f"{previous} {said}"
        if said.strip():
            yield _strongest(clause), said
