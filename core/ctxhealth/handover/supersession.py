"""Whether a later statement takes the place of an earlier one.

Losing a rule that still holds is worse than keeping one that does not, so each test asks for evidence, and the less
a statement says that it changes something, the more closely it has to match.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from ctxhealth.handover.atoms import Atom, Kind, new_atom
from ctxhealth.handover.claims import Claim, claim, claim_of, differ, keys_of
from ctxhealth.handover.options import AMOUNTS, EXCLUSIVE, GENERIC
from ctxhealth.handover.slots import corrects_id, replaced_value
from ctxhealth.handover.subjects import says_otherwise
from ctxhealth.text.atoms import extract_atoms, lifts, terms
from ctxhealth.text.atoms.patterns import Cue

GAP = "…"
# How many statements back "make it Friday" can reach, and how many a change that has no word in common can.
REACH, SHORT_REACH = 12, 2
# A cautious guess at the cosine of two choices of one kind; it only widens the reach of an outright change of mind.
_RELATED = 0.45

_WORD = re.compile(r"[\w$€£#][\w'./@:-]*(?<![.:])")
_PERMISSION = Cue(r"\b(?:can|may|fine|ok|okay|allowed|free to|go ahead|no need|lifted|fair game|worry|matter|apply)\b")
_LEAVE = Cue(r"\b(?:you (?:can|may)|(?:fine|ok|okay|free|allowed) to)\b(?!.*\?)")
_MEANS = Cue(r"\b(?:(?:ship|pay|fly|host|send)(?: it)? (?:with|on|via)|stay at)\b")
_STANDING = Cue(r"\b(?:always|all|every|only|must)\b")
_THIS_CASE = Cue(r"\b(?:this|these) \w")
_PLACE = Cue(r"\b(?:at|on|during|before|after) (?!all\b|second\b|reflection\b)(?:(?:the|my|our) )?(\w+)")
_ENQUIRY = Cue(r"\b(?:check|know|ask|see|tell me|find out) (?:when|where|whether|if|how|why|what)\b")
_AN_ITEM = Cue(r"\bones?\b")
_UNDO = Cue(r"\b(?:(?:scratch|scrap|strike|forget|ignore|disregard) (?:that|what)|take (?:that|it) back)\b")
_CHOOSING = "use go take make like want prefer choose pick decide decision agree settle stick put keep plan"

Similarity = Callable[[str, str], float]


class Evidence(IntEnum):
    NEARNESS = 1
    SUBJECT = 2
    OPTION = 3
    NAMED = 4
    LIFTED = 5


class Replacement(NamedTuple):
    """`remainder` is what the old statement said beside the value that has changed, if the new one does not say it."""

    old: Atom
    evidence: Evidence
    remainder: str = ""


def replaced(new: Atom, earlier: Sequence[tuple[Atom, int]], similarity: Similarity | None = None) -> list[Replacement]:
    """Those that `new` replaces, the clearest first. Each of `earlier` comes with how many statements back it is."""
    said = claim(new)
    if said.is_unsettled or (new.kind == "question" and not (said.is_change or said.hints)):
        return []
    found = []
    for old, distance in earlier:
        if old.kind != "question" and (each := _judge(new, old, distance, similarity)):
            shared = len(said.topic & claim(old).topic)
            found.append(((each.evidence, shared, old.kind != "fact", -distance), each))
    ranked = [each for _, each in sorted(found, key=lambda pair: pair[0], reverse=True)]
    return [each for each in ranked if each is ranked[0] or _goes_with(each, ranked[0], said)]


def successor(new: Atom, replacement: Replacement) -> Atom:
    """What replaces a rule is a rule, however casually it is said, and what replaces a choice is a decision."""
    kinds = (new.kind, replacement.old.kind)
    is_note = kinds == ("fact", "fact") and not claim(new).is_change
    kind: Kind = "constraint" if "constraint" in kinds else "fact" if is_note else "decision"
    atom = new_atom(kind, new.text, new.speaker, new.source, about=new.about or replacement.remainder)
    return replace(atom, pinned=new.pinned)


def _goes_with(other: Replacement, best: Replacement, said: Claim) -> bool:
    """Whether it is a rule that is lifted too, or the same choice in other words."""
    if other.evidence == Evidence.LIFTED:
        return True
    one, two = claim(other.old), claim(best.old)
    return other.evidence >= Evidence.OPTION and one.values == two.values and one.topic <= two.topic | said.topic


def _judge(new: Atom, old: Atom, distance: int, similarity: Similarity | None) -> Replacement | None:
    now, then = claim(new), claim(old)
    # One message seldom changes its mind without saying so, and a system prompt never does.
    is_together = new.source == old.source and (new.source.message_id or new.source.index is not None)
    is_turning = now.retracts or ((now.hedges or bool(now.rejected)) and now.is_choice and then.is_choice)
    if is_together and (new.speaker == "system" or not (is_turning or (now.only_retracts and old.kind != "fact"))):
        return None
    if differ(now.ids, then.ids):
        return Replacement(old, Evidence.SUBJECT) if corrects_id(new, old) else None
    if not now.is_change and (then.is_unsettled or now.is_addition or (now.is_remark and not then.is_remark)):
        return None
    if _STANDING.search(old.text) and _THIS_CASE.search(new.text) and not now.is_change:
        return None
    is_elsewhere = differ(now.scope - then.keys, then.scope - now.keys)
    if now.retracts and now.topic - now.scope == then.topic - then.scope != set() and " for " not in then.text:
        is_elsewhere = False  # The place is the very thing that has changed.
    if not then.is_ban and not is_elsewhere:
        found = _by_name(now, old) or (None if now.is_ban else _by_option(new, old, distance))
        if found:
            return found
    if old.kind in ("constraint", "decision") and not is_elsewhere and _is_lifted(new, old):
        return Replacement(old, Evidence.LIFTED)
    if then.is_ban or now.is_ban or (_ENQUIRY.search(old.text) and not _ENQUIRY.search(new.text)):
        return None
    if not is_elsewhere and says_otherwise(new, old):
        return Replacement(old, Evidence.SUBJECT)
    if value := replaced_value(new, old):
        start = then.text.rfind(value, 0, len(old.text))
        spans = [(start, start + len(value))]
        return Replacement(old, Evidence.SUBJECT, "" if old.about or start < 0 else _remainder(old, now, spans))
    if is_elsewhere:
        return None
    return Replacement(old, Evidence.NEARNESS) if _by_nearness(new, old, distance, similarity) else None


def _by_name(now: Claim, old: Atom) -> Replacement | None:
    """The new statement names what it turns down: "tea instead of coffee"."""
    then = claim(old)
    for rejected in now.rejected:
        named = rejected & then.keys
        chosen = then.keys - then.topic
        if not named or not (named == rejected or named & chosen or 2 * len(named) > len(rejected)):
            continue
        is_elsewhere = differ(now.anchors - then.keys, then.anchors - now.keys - rejected)
        if is_elsewhere and not now.topic & then.topic and not (now.is_choice and named == rejected):
            continue
        if now.only_retracts:
            # "Forget the hotel" does not lift "the hotel must be quiet, and near the station".
            if old.kind != "constraint" or 2 * len(named) >= len(then.keys) or named & chosen:
                return Replacement(old, Evidence.NAMED)
        elif old.kind != "constraint" or named & chosen or not named & then.heads or then.keys <= named | now.keys:
            spans = [word.span() for word in _WORD.finditer(then.text) if keys_of(word[0]) & named - now.keys]
            spans += [(each.start, each.end) for each in then.options if each.sort in now.values]
            return Replacement(old, Evidence.NAMED, _remainder(old, now, spans))
    return None


def _by_option(new: Atom, old: Atom, distance: int) -> Replacement | None:
    """Both choose among the same options, and differently: "on Monday", then "on Friday"."""
    now, then = claim(new), claim(old)
    ours, theirs = now.values, then.values
    if "number" in ours and "number" not in theirs and not now.topic and len(ours) == 1:
        # "Make it 8" may be a time or a price.
        ours = {next((sort for sort in ("time", "money") if sort in theirs), "number"): ours["number"]}
    sorts = {sort for sort in ours.keys() & theirs.keys() if ours[sort].isdisjoint(theirs[sort])}
    if not sorts or (now.sides and then.sides and now.sides != then.sides):
        return None
    if sorts == {"name"} and now.rejected and not now.topic & then.topic:
        return None  # It names what it turns down, and that is something else.
    if "number" in sorts and differ(_units(now), _units(then)):
        return None
    extra, missing = now.anchors - then.keys, then.anchors - now.keys
    shared = now.topic & then.topic
    is_specific = bool(sorts - GENERIC)
    if extra and missing and not (is_specific and now.is_change and not shared and len(extra | missing) < 2):
        return None
    if old.kind == "constraint" and not _may_amend(new, old):
        return None
    if now.is_change or now.hints:
        is_bare = not now.topic and distance <= REACH
        if now.scope - then.keys and old.kind == "constraint" and not now.is_change:
            return None  # An exception to a rule.
        if "name" in sorts and not now.is_change and not (now.hedges and now.is_choice and then.is_choice):
            return None
        if not (now.is_change or now.hedges) and (then.moves or not now.ids <= then.ids) and now.topic != then.topic:
            return None
        is_match = bool(shared) or is_bare or (is_specific and (now.is_change or not extra))
        is_match = is_match and (len(sorts) == 1 or now.is_change or bool(shared) or is_bare)
    else:
        is_match = len(sorts) == 1 and not extra and _is_same_matter(new, old, min(sorts), distance)
    spans = [(each.start, each.end) for each in then.options if each.sort in ours]
    return Replacement(old, Evidence.OPTION, _remainder(old, now, spans)) if is_match else None


def _may_amend(new: Atom, rule: Atom) -> bool:
    """To mention another option does not change a rule: "actually, the first one is $120"."""
    now, then = claim(new), claim(rule)
    if then.sides and not now.sides and _AN_ITEM.search(new.text):
        return False
    if (
        now.topic <= then.keys
        and (now.words[1:] or now.retracts)
        and (now.topic or "is" not in now.words or now.retracts)
    ):
        return True
    if new.kind in ("constraint", "decision") and now.topic & then.topic:
        return True
    return not (then.sides or _STANDING.search(rule.text)) and (now.is_change or now.is_choice)


def _is_same_matter(new: Atom, old: Atom, sort: str, distance: int) -> bool:
    """With no word of a change, nothing but the option may differ."""
    now, then = claim(new), claim(old)
    if now.values.keys() - then.values.keys() or then.scope - now.keys:
        return False
    if "name" in then.values and "name" not in now.values and old.kind == "constraint":
        return False  # The name may be all that narrows the rule.
    if now.sides and now.sides == then.sides and now.topic == then.topic:
        return sort != "name"
    are_choices = now.is_choice and then.is_choice
    if sort not in GENERIC:
        is_single = sort in EXCLUSIVE or "task" not in (new.kind, old.kind) or are_choices
        is_alike = not differ(now.topic - then.topic, then.topic - now.topic) or bool(now.anchors & then.keys)
        return is_single and is_alike and (sort in EXCLUSIVE or now.topic <= then.topic or bool(now.anchors))
    if sort == "name" and are_choices and _frame(now) == _frame(then) and _MEANS.search(new.text):
        return True
    if not now.topic:
        return new.kind == "decision" and are_choices and sort != "name" and distance <= SHORT_REACH
    if not (now.topic <= then.topic or then.topic <= now.topic) or not then.topic or then.anchors - now.keys:
        return False
    if sort == "name":
        return are_choices and bool(now.scope & then.scope or new.kind == old.kind == "decision")
    is_definite = bool(now.anchors & then.anchors)
    if sort in EXCLUSIVE:
        return is_definite or are_choices or bool(now.sides)
    return bool(now.sides) or are_choices or (is_definite and sort != "address" and now.topic == then.topic)


def _units(said: Claim) -> frozenset[str]:
    after = (said.text[each.end :].split()[:1] for each in said.options if each.sort == "number")
    return keys_of(" ".join(word for words in after for word in words)) & said.topic


def _is_lifted(new: Atom, old: Atom) -> bool:
    now, then = claim(new), claim(old)
    if not (now.is_change or now.hints or now.is_ban != then.is_ban or _PERMISSION.search(new.text)):
        return False
    if differ(now.anchors - then.keys, then.anchors - now.keys) or (now.sides and then.sides):
        return False
    if now.values.keys() & then.values.keys() & AMOUNTS and not now.rejected:
        return False  # Which amount replaces which has been judged already, and more strictly.
    is_narrower = now.scope - then.keys or now.anchors - then.keys or now.values.keys() - then.values.keys()
    if is_narrower and not now.is_change:
        return False
    if now.is_ban and then.is_ban and not now.is_change and not _PERMISSION.search(new.text):
        return False
    if not (now.is_change or now.hints or _PERMISSION.search(new.text)) and new.kind not in ("constraint", "decision"):
        return False  # One order against a rule is an exception to it, or a slip.
    if differ(_places(new.text), _places(old.text)):
        return False  # "You can call me at home" leaves "never call me at work" alone.
    rules = _rules(f"{old.text} {old.about}".strip())
    if then.is_ban and len(rules) == 1 and not now.is_ban and _LEAVE.search(new.text) and now.keys == then.keys:
        return _frame(now)[-2:] == _frame(then)[-2:] or lifts(new.text, rules[0])
    return all(lifts(new.text, rule) for rule in rules)


def _places(text: str) -> frozenset[str]:
    return frozenset(terms(" ".join(_PLACE.pattern.findall(text))))


@lru_cache(maxsize=1024)
def _rules(text: str) -> list[str]:
    return [atom.text for atom in extract_atoms(text) if atom.kind == "constraint"] or [text]


def _frame(said: Claim) -> list[str]:
    """The words of a statement other than its options and words of change."""
    text = said.text
    for each in reversed(said.options):
        text = text[: each.start] + text[each.end :]
    return [word for word in terms(text) if word not in ("anymor", "instead")]


def _by_nearness(new: Atom, old: Atom, distance: int, similarity: Similarity | None) -> bool:
    """An outright change of mind that names no subject is about the latest choice."""
    now, then = claim(new), claim(old)
    if not now.retracts or now.rejected or (now.keys and now.keys <= then.keys):
        return False
    if now.only_retracts:
        return distance == 1 and bool(_UNDO.search(new.text))
    if old.kind != "decision" and not (old.kind == "task" and then.is_choice):
        return False
    if now.values.keys() - {"name"} != then.values.keys() - {"name"} or now.scope - then.keys:
        return False
    if similarity and distance <= REACH and similarity(*(" ".join(sorted(x.keys)) for x in (now, then))) >= _RELATED:
        return True
    return distance <= SHORT_REACH and old.kind == "decision" and now.is_choice and len(now.keys) <= 2


def _remainder(old: Atom, now: Claim, spans: list[tuple[int, int]]) -> str:
    text = claim(old).text
    # An earlier change is understood through its own remainder, and its words of change are of no more use.
    start = len(old.text) + len("; ") if old.about else 0
    kept = []
    for first, last in sorted(spans):
        if first >= start:
            kept.append(text[start:first])
        start = max(start, last)
    remainder = re.sub(rf"{GAP}(?:\s*{GAP})+", GAP, GAP.join([*kept, text[start:]]))
    if old.about and (rest := [x for x in claim_of(old.text).options if x.sort not in now.values]):
        remainder = f"{remainder} ({', '.join(old.text[x.start : x.end] for x in rest)})"
    is_needed = set(terms(remainder)) - set(terms(now.text)) - set(terms(_CHOOSING))
    return remainder if is_needed and GAP in remainder else ""
