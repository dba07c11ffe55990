"""Reading a clause as a subject, what is said of it, and the values that it is given."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from ctxhealth.text.atoms import lexicon
from ctxhealth.text.claims import tables
from ctxhealth.text.claims.statements import Statement, statements
from ctxhealth.text.claims.values import Value, find_values, name
from ctxhealth.text.claims.vocabulary import Word, concepts, is_state, key_of, words

_NEGATORS = frozenset({"not", "no", "never", "none", "nothing", "nobody", "neither", "without"})
_SOME = frozenset({"some", "several", "most", "many", "few", "a", "an"})
_PARTICLES = frozenset({"on", "off", "up", "down", "there"})
_COMPARISONS = frozenset({"above", "over", "below", "under", "within", "more", "less"})
_QUALIFIERS = frozenset({"before", "after", "without", "during", "outside", "other", "per"})
_DEFINITE = frozenset({"the", "your", "this", "our", "my", "that", "its"})
_ROLES = frozenset({"from", "to", "for", "with", "per", "after", "before", "until", "since", "than"})
_ANAPHORS = frozenset({"it", "they", "this", "that", "these", "those", "he", "she"})
_NO_ABILITY = ("avail", "enabl", "disabl", "stabl", "tabl", "vari", "vis", "compat", "vulner", "profit")
_ADJECTIVE = ("ed", "ing", "ble", "ive", "ful", "ous", "al", "nt")
# These are things as well as attributes, and "the room is quiet" names no room.
_PLACES = "seat, room, hotel, office, gate, plan, key, flight, cabin, floor, terminal, warehouse, engine, airline"
# The words of a name that is not capitalised: "a memory leak".
_NAME_LENGTH = 2
_PARTICIPLES = frozenset({"set", "put", "cut", "run", "seen", "lost", "won", "met", *lexicon.IRREGULAR_FORMS})
_OWNING = "own, lead, manage, write, founded"


class Slot(NamedTuple):
    """A value with the preposition and the noun before it: "from gate B2"."""

    value: Value
    role: str = ""
    label: str = ""


@dataclass(slots=True, eq=False)
class Claim:
    """`names` pick out the subject, and `values` are what is said of it."""

    statement: Statement
    subject: set[str] = field(default_factory=set)
    predicate: set[str] = field(default_factory=set)
    head: str = ""
    # Concepts that narrow the claim to a class of cases: "for students".
    conditions: set[str] = field(default_factory=set)
    names: list[Slot] = field(default_factory=list)
    values: list[Slot] = field(default_factory=list)
    # The stem as it was written of each concept, for finding it in other text.
    stems: dict[str, str] = field(default_factory=dict)
    tense: Literal["past", "present", "done", "future"] = "present"
    negated: bool = False
    is_ability: bool = False
    is_partial: bool = False
    is_existential: bool = False
    is_personal: bool = False
    is_perfect: bool = False
    is_passive: bool = False
    is_copular: bool = False
    # What the rest of the message is about, by label: "order 123".
    setting: dict[str, set[str]] = field(default_factory=dict)

    @property
    def keys(self) -> set[str]:
        """What to file the claim under, so that any claim that it could exclude finds it."""
        return self.subject | self.predicate - concepts(tables.LIGHT) | {slot.value.text for slot in self.names}


class _Item(NamedTuple):
    text: str
    key: str = ""
    stem: str = ""
    value: Value | None = None


def read_claims(text: str) -> list[Claim]:
    claims: list[Claim] = []
    setting: dict[str, set[str]] = {}
    subject: list[_Item] = []
    for statement in statements(text):
        items = _items(statement.clause)
        for label, identifier in _labelled(items + _items(statement.lead_in)):
            setting.setdefault(label, set()).add(identifier)
        if not items:
            continue
        if items[0].text in lexicon.AUXILIARIES or (statement.continues and _starts_with_verb(items)):
            items = subject + items
        elif items[0].text in ("it", "they") and _find_verb(items) == 1:
            items = subject + items[1:]
        verb = _find_verb(items)
        subject = _antecedent(items, verb)
        items, verb = _without_finder(items, verb)
        if verb and not (verb == 1 and items[0].text in _ANAPHORS):
            claim = _claim(statement, items[:verb], items[verb:])
            claim.setting = setting
            if (claim.predicate or claim.values) and items[-1].text not in ("it", "them", "that"):
                claims.append(claim)
    return claims


def _antecedent(items: list[_Item], verb: int) -> list[_Item]:
    """What "it" would mean in the next clause: the subject, or in "I opened your booking" the object."""
    if verb == 1 and items[0].text in ("i", "we"):
        return next((items[at:] for at, item in enumerate(items) if item.text in _DEFINITE), [])
    return [] if not items or items[0].text in _NEGATORS else items[:verb]


def _starts_with_verb(items: list[_Item]) -> bool:
    return bool(items[0].key) and items[0].text.endswith(("s", "ed")) and len(items) > 2 and not items[1].key


def _without_finder(items: list[_Item], verb: int) -> tuple[list[_Item], int]:
    """Read "I found no errors" as "there are no errors"."""
    if verb == 1 and len(items) > 3 and items[0].text in ("i", "we") and items[1].text in ("found", "see", "count"):
        return [_Item("there"), _Item("are"), *items[2:]], verb
    return items, verb


def _items(clause: str) -> list[_Item]:
    items: list[_Item] = []
    at = 0
    for start, end, value in find_values(clause):
        items += map(_item, words(clause[at:start]))
        items.append(_Item(value.text, value=value))
        at = end + 2 * clause.startswith("'s", end)
    return items + list(map(_item, words(clause[at:])))


def _item(word: Word) -> _Item:
    return _Item(word.text, word.key, word.stem)


def _labelled(items: list[_Item]) -> Iterator[tuple[str, str]]:
    for before, item in pairwise(items):
        is_noun = before.key and not before.text.endswith(("s", "ed"))
        if is_noun and item.value and item.value.kind in ("name", "amount") and not item.value.unit:
            yield before.key, item.text


def _find_verb(items: list[_Item]) -> int:
    """Where the predicate starts, or 0 if the clause has no subject and verb."""
    best, best_score = 0, 0
    for at, item in enumerate(items):
        if item.text in ("than", "to") and best_score > 2:
            break
        if at and item.text in ("that", "which", "who") and best:
            break
        if item.text in lexicon.AUXILIARIES:
            return best if best_score > 2 and best < at - 2 else at - (at > 1 and items[at - 1].text == "not")
        before = items[at - 1].text
        if not at or not item.key or before in lexicon.DETERMINERS or before in lexicon.PREPOSITIONS:
            continue
        if before in lexicon.PRONOUNS:
            return at
        after = items[at + 1] if at + 1 < len(items) else None
        is_inflected = item.text.endswith(("s", "ed")) or item.text in lexicon.IRREGULAR_FORMS
        is_known = is_state(item.key) or item.key in _verbs() or item.text.removesuffix("s") in lexicon.VERBS
        agrees = is_inflected or before.endswith("s") or item.text in ("cost", "rose", "fell", "grew", "came", "won")
        score = agrees * (1 + is_known + (after is None or (not after.key and after.text != "of")))
        if score > best_score:
            best, best_score = at, score
    return best - (best > 1 and items[best - 1].text in ("not", "never"))


def _verbs() -> frozenset[str]:
    return concepts(f"{tables.SINGLE_VALUED}{tables.HOLDING.lstrip()}is, take, last, contain, hold, weigh, require")


def _claim(statement: Statement, subject: list[_Item], predicate: list[_Item]) -> Claim:
    claim = Claim(statement)
    subject, predicate = _in_plain_order(subject, predicate)
    first = subject[0]
    claim.is_existential = first.text == "there"
    claim.is_personal = first.text == "i"
    claim.is_partial = first.text in _SOME or (first.text == "not" and len(subject) > 1)
    if first.value and first.value.kind == "amount" and len(subject) > 1:
        claim.is_partial = True
        claim.values.append(Slot(first.value))
        subject = subject[1:]
    _note_grammar(claim, subject, predicate)
    # "A visa is required" speaks of visas in general, and "a test failed" of one among several.
    claim.is_partial &= first.text not in ("a", "an") or claim.tense != "present"
    _collect(claim, subject, claim.subject, is_subject=True)
    _collect(claim, predicate, claim.predicate, is_subject=False)
    _note_bare_value(claim, subject, predicate)
    zeros = [slot for slot in claim.values if slot.value.kind == "amount" and not slot.value.high]
    if zeros and not zeros[0].value.unit and predicate[-1].value is None:  # "Has 0 rows" is "has no rows".
        claim.values.remove(zeros[0])
        claim.negated, claim.is_partial = not claim.negated, False
    return claim


def _in_plain_order(subject: list[_Item], predicate: list[_Item]) -> tuple[list[_Item], list[_Item]]:
    """Turn "Ana is the owner" into "the owner is Ana", and "Ana owns the account" into "the account owns Ana"."""
    only = subject[0]
    if len(subject) > 1 or len(predicate) < 3 or not (only.key or only.value):
        return subject, predicate
    is_equation = predicate[0].text in ("is", "was") and predicate[1].text in _DEFINITE
    if is_equation or (predicate[0].key in concepts(_OWNING) and predicate[1].text in _DEFINITE):
        return predicate[1:], [predicate[0], _Item(only.text, value=only.value or name(only.text, is_proper=True))]
    return subject, predicate


def _note_grammar(claim: Claim, subject: list[_Item], predicate: list[_Item]) -> None:
    said = [item.text for item in predicate]
    negators = sum(item.text in _NEGATORS - {"without"} for item in [subject[0], *predicate])
    claim.negated = negators % 2 == 1
    verb = next((item for item in predicate if item.key), predicate[0])
    # The participle may be the second half of a compound: "was peer-reviewed".
    second = next((after for item, after in pairwise(predicate) if item is verb and verb is not predicate[0]), verb)
    is_participle = second.text.endswith("ed") or verb.text.endswith("ed") or verb.text in _PARTICIPLES
    claim.is_perfect = said[0] in ("has", "have") and "been" in said[:3]
    claim.is_copular = any(word in ("is", "are", "was", "were", "be", "been") for word in said[:3])
    claim.is_passive = claim.is_copular and (is_participle or verb.text.endswith("ble"))
    if said[0] == "will":
        claim.tense = "future"
    elif said[0] in ("was", "were", "had"):
        claim.tense = "done" if is_participle else "past"
    elif said[0] == "did" or (is_participle and (verb is predicate[0] or said[0] in ("has", "have"))):
        claim.tense = "done"
    claim.is_ability = said[0] in ("can", "could", "may") or any(
        item.key == "allow" or (item.text.endswith(("able", "ible")) and not item.text.startswith(_NO_ABILITY))
        for item in predicate
    )


def _collect(claim: Claim, items: list[_Item], into: set[str], *, is_subject: bool) -> None:
    preposition, is_definite = "", False
    for at, item in enumerate(items):
        before = items[at - 1] if at else _Item("")
        if item.value:
            slot = Slot(item.value, preposition if preposition in _ROLES else "", before.key if at else "")
            is_name = is_subject or (slot.role == "for" and item.value.kind == "name")
            (claim.names if is_name else claim.values).append(slot)
            continue
        key = item.key
        if item.text in _QUALIFIERS or (not is_subject and _is_bare_state(items, at)):
            key = item.text
        if item.text in lexicon.PREPOSITIONS or item.text in _ROLES:
            is_partitive = item.text == "of" and not into
            preposition, is_definite = "" if is_partitive else item.text, False
        is_definite |= item.text in _DEFINITE
        if not key or key == "allow":
            continue
        into.add(key)
        claim.stems[key] = item.stem
        if preposition not in ("", "of", "to", "by") and not is_definite and key != preposition:
            claim.conditions.add(key)
        if is_subject and not preposition and (key not in concepts(tables.LIGHT) or not claim.head):
            claim.head = key


def _is_bare_state(items: list[_Item], at: int) -> bool:
    """Whether a function word is what is being said, as in "the alarm is off" and "we are over budget"."""
    follows_verb = at > 0 and not items[at - 1].key and not items[at - 1].value
    following = items[at + 1] if at + 1 < len(items) else None
    if items[at].text in _PARTICLES:
        return follows_verb and (following is None or following.text in ("for", "in", "by", "at", "right", "and"))
    return items[at].text in _COMPARISONS and following is not None and not following.value


def _note_bare_value(claim: Claim, subject: list[_Item], predicate: list[_Item]) -> None:
    """In "the default branch is main", the last word is a name."""
    content = [item for item in predicate if item.key]
    if claim.values or not content or content[-1] is not predicate[-1] or is_state(content[-1].key):
        return
    noun = next((item.key for item in reversed(subject) if item.key), "")
    if len(content) == 1:
        is_attribute = noun in concepts(tables.ATTRIBUTES) - concepts(_PLACES) and predicate[0].text == "is"
        is_name = is_attribute and len(predicate) <= 2 + claim.negated and not content[0].text.endswith(_ADJECTIVE)
        named = content if is_name else []
    else:
        is_naming = content[0].key in concepts(tables.NAMING) and (claim.is_passive or content[0].key == "return")
        links = [item.text for item in predicate if item.text in lexicon.PREPOSITIONS]
        is_direct = len(links) == claim.is_passive and len(content) <= _NAME_LENGTH + 1
        named = content[1:] if is_naming and is_direct and not claim.is_ability else []
    if named:
        claim.predicate -= {item.key for item in named}
        claim.values.append(Slot(name(" ".join(item.stem for item in named))))


def is_gratis(claim: Claim) -> bool:
    return key_of("free") in claim.predicate and not claim.negated and not claim.values


def is_emptiness(claim: Claim) -> bool:
    return claim.predicate - concepts(tables.LIGHT) == {key_of("empty")} and not claim.negated
