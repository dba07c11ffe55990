"""Whether two statements say different things of one subject, in words that are on no list of options."""

from __future__ import annotations

from difflib import SequenceMatcher
from itertools import pairwise

from ctxhealth.handover.atoms import Atom
from ctxhealth.handover.claims import Claim, claim, differ, keys_of
from ctxhealth.handover.options import AMOUNTS
from ctxhealth.text.atoms import terms
from ctxhealth.text.atoms.lexicon import VERBS
from ctxhealth.text.atoms.patterns import Cue
from ctxhealth.text.atoms.tokens import tokenize

# Beyond this many other words, a statement is about something else.
_MOST_REWORDED = 3

_COPULA = Cue(r"\W*(?:\w+[,:] )*(?:my|our|the) ((?:[\w'-]+ ){1,4}?)(?:is|are|will be|should be|has changed to) ")
_ATTRIBUTE = Cue(
    r"\b(?:name|address|e-?mail|number|code|id|budget|deadline|limit|date|time|version|port|url|plan|preferred)\b"
)
_MORE_VERBS = frozenset({"meet", "sit", "stay", "host", "visit", "park"})
_PAIRED = Cue(r"\b(?:outbound|inbound|return|first|second|third|last|left|right|front|back|upper|lower)\b")


def says_otherwise(new: Atom, old: Atom) -> bool:
    if _PAIRED.search(new.text) and _PAIRED.search(old.text):
        return False
    return _by_subject(new, old) or _by_frame(new, old)


def _by_subject(new: Atom, old: Atom) -> bool:
    """Both give one attribute, or choose for one purpose."""
    now, then = claim(new), claim(old)
    added, gone = now.keys - then.keys, then.keys - now.keys
    if not added or not gone:
        return False
    first, second = _COPULA.match(new.text), _COPULA.match(old.text)
    if first and second and _ATTRIBUTE.search(first[1]) and keys_of(first[1]) == keys_of(second[1]):
        return now.values.keys() == then.values.keys() and bool(now.values or now.is_change or now.hints)
    if now.values.keys() - {"name"} != then.values.keys() - {"name"} or now.sides or then.sides or then.ids - now.ids:
        return False
    is_same_purpose = bool(now.scope) and now.scope == then.scope
    are_choices = now.is_choice and then.is_choice
    if not now.retracts:
        is_decided = now.hedges or new.kind == old.kind == "decision"
        is_same_thing = now.hedges and bool(now.heads) and now.heads == then.heads and old.kind != "constraint"
        return are_choices and is_decided and (is_same_purpose or is_same_thing) and max(len(added), len(gone)) <= 2
    if differ(now.heads - then.keys, then.heads - now.keys) and not is_same_purpose:
        return False
    shared = now.topic & then.topic
    if old.kind == "constraint":
        return is_same_purpose or (len(shared) >= len(gone) and _verb(now) == _verb(then))
    return is_same_purpose or (
        bool(shared) and (then.is_choice or _verb(now) == _verb(then)) and len(gone) <= _MOST_REWORDED
    )


def _by_frame(new: Atom, old: Atom) -> bool:
    """With a word of a change, the same is asked for the same thing, and a few words differ."""
    now, then = claim(new), claim(old)
    added, gone = now.keys - then.keys, then.keys - now.keys
    if not gone or now.sides or then.sides or then.ids - now.ids or max(len(added), len(gone)) > _MOST_REWORDED:
        return False
    if (now.values.keys() ^ then.values.keys()) & AMOUNTS:
        return False
    shared = now.topic & then.topic
    if not (now.retracts or now.hedges):
        is_chosen = then.is_choice and not then.moves and len(added) == len(gone) == 1
        return now.moves and is_chosen and bool(shared & then.heads)
    if old.kind == "constraint" and not then.is_choice and not now.retracts:
        return False
    if _differ_in_one_place(now, then):
        return True
    if not added or (old.kind == "constraint" and not then.is_choice) or not (then.is_choice or old.kind == "task"):
        return False
    if len(gone) == 1 and any(_modifiers(then, head) and _modifiers(now, head) for head in shared):
        return True
    if then.scope and then.scope <= shared and (now.retracts or now.scope == then.scope):
        return True
    return _verb(now) == _verb(then) != "" and bool(shared & now.heads & then.heads or (now.retracts and shared))


def _differ_in_one_place(now: Claim, then: Claim) -> bool:
    blocks = SequenceMatcher(None, then.words, now.words, autojunk=False).get_opcodes()
    same = [word for tag, start, end, _, _ in blocks if tag == "equal" for word in then.words[start:end]]
    changes = [max(end - start, last - first) for tag, start, end, first, last in blocks if tag == "replace"]
    is_framed = 2 * len(same) > max(len(now.words), len(then.words)) and len(terms(" ".join(same))) >= 2
    return is_framed and len(changes) == 1 and changes[0] <= _MOST_REWORDED


def _verb(said: Claim) -> str:
    return next((word for word in said.words if word in VERBS or word in _MORE_VERBS), "")


def _modifiers(said: Claim, head: str) -> list[str]:
    tokens = tokenize(said.text)
    return [
        one.key for one, two in pairwise(tokens) if two.key == head and one.key in said.keys and one.word not in VERBS
    ]
