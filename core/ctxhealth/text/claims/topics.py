"""Whether two claims speak of the same thing."""

from itertools import product
from typing import Literal

from ctxhealth.text.claims import tables
from ctxhealth.text.claims.reading import Claim, Slot
from ctxhealth.text.claims.values import are_comparable, differ
from ctxhealth.text.claims.vocabulary import concepts, words

Conflict = Literal["negation", "state", "value"]

# A rewording adds a word or two; more than that is another statement.
_MOST_ADDED = 2
# Shorter stems that are a letter apart, such as "plan" and "plant", are different words.
_STEM_LENGTH = 6


def attributes() -> frozenset[str]:
    return concepts(tables.ATTRIBUTES)


def topic_of(claim: Claim, other: Claim) -> set[str]:
    """The claim's concepts, and those of its names that the other claim writes as plain words."""
    light = concepts(tables.LIGHT)
    topic = (claim.subject | claim.predicate) - light
    if other.subject & light:
        topic |= claim.subject & light  # "Your user name" is not "your user id".
    for each in (claim, other):
        if each.subject <= light and not each.names:
            topic |= each.subject & (claim.subject | claim.predicate) & (other.subject | other.predicate)
    for slot in claim.values:
        named = {word.key for word in words(slot.value.text) if word.key} if slot.value.is_proper else set()
        topic |= named if named <= other.subject | other.predicate else set()
    for slot in claim.names:
        if not any(agree(slot, each) for each in slots_of(other)):
            topic |= {word.key for word in words(slot.value.text) if word.key}
    # The stemmer leaves "certified" and "certification" a letter apart.
    theirs = sorted(key for key in other.subject | other.predicate if len(key) >= _STEM_LENGTH)
    return {next((stem for stem in theirs if key[:-1] == stem), key) for key in topic}


def agree(first: Slot, second: Slot) -> bool:
    return are_comparable(first.value, second.value) and not differ(first.value, second.value)


def slots_of(claim: Claim) -> list[Slot]:
    return claim.names + claim.values


def have_other_subjects(earlier: Claim, later: Claim) -> bool:
    """A quick test that settles most pairs: neither claim mentions the other's subject."""
    return all(
        ours.head
        and ours.head not in theirs.stems
        and ours.head not in concepts(tables.LIGHT)
        and not any(slot.value.is_proper for slot in slots_of(theirs))
        for ours, theirs in ((earlier, later), (later, earlier))
    )


def name_different_things(earlier: Claim, later: Claim) -> bool:
    for ours, theirs in ((earlier, later), (later, earlier)):
        for slot in ours.names:
            rivals = [each for each in slots_of(theirs) if are_comparable(slot.value, each.value)]
            if any(each in theirs.names for each in rivals) and all(differ(slot.value, each.value) for each in rivals):
                return True
            if any(slot.value == each.value and {slot.role, each.role} == {"from", "to"} for each in rivals):
                return True
    if earlier.names and later.names:
        return False
    stated = {slot.label for claim in (earlier, later) for slot in claim.values}
    return any(
        label not in stated and named.isdisjoint(later.setting.get(label, named))
        for label, named in earlier.setting.items()
    )


def is_setting(claim: Claim, keys: set[str]) -> bool:
    """Whether the words only name what is being talked about, as "on this account" does."""
    said = claim.statement.clause.lower()
    return all(any(f" {word} {claim.stems[key]}" in said for word in ("this", "your")) for key in keys)


def share_topic(earlier: Claim, later: Claim, ours: set[str], theirs: set[str], kind: Conflict) -> bool:
    """Whether the concepts are the same, or differ only as a rewording does. "" stands for a pair of states."""
    if kind == "value" and ({earlier.head} & later.conditions | {later.head} & earlier.conditions) - attributes():
        return False  # "The total with tax" is not the tax.
    shared = ours & theirs
    size = len(shared) + _share_name(earlier, later)
    if size < 1 + ("" in shared):
        return False
    if ours == theirs:
        return _keep_their_places(earlier, later)
    if not (ours < theirs or theirs < ours) or earlier.is_personal or later.is_personal:
        return False
    longer, shorter, added = (earlier, later, ours - theirs) if theirs < ours else (later, earlier, theirs - ours)
    if len(added) > _MOST_ADDED or added & concepts(tables.DISTINGUISHING) or added & longer.conditions:
        return False
    is_whole = (
        shorter.head in longer.predicate
        and shorter.subject <= concepts("total, cost, due, deliver, depart") | attributes()
    )
    is_whole |= longer.head in concepts(tables.CONTAINERS) and longer.subject - added == shorter.subject != set()
    if longer.head in added and not is_whole and not (longer.names and shorter.names and not shorter.subject):
        return False
    if said := added & longer.predicate:
        is_count = any(slot.value.kind == "amount" and not slot.value.unit for slot in longer.values)
        is_bare = not shorter.predicate - concepts(tables.LIGHT) - concepts(tables.HOLDING)
        is_verb = said <= concepts(tables.EVENTS) and is_bare and not is_count
        if kind != "negation" and not is_verb and not is_setting(longer, said):
            return False
        return kind != "negation" or bool(shorter.predicate - concepts(tables.LIGHT)) or size > 1
    # A subject is shortened once it is known; one that grows may be picking out another thing.
    return size > 1 or is_whole or longer is earlier or is_setting(longer, added & longer.subject)


def _share_name(earlier: Claim, later: Claim) -> bool:
    named = [(a, b) for a, b in product(slots_of(earlier), slots_of(later)) if a in earlier.names or b in later.names]
    return any(agree(a, b) for a, b in named)


def _keep_their_places(earlier: Claim, later: Claim) -> bool:
    """That A calls B leaves open whether B calls A, unless one of the two is in the passive."""
    is_swapped = earlier.head != later.head and earlier.head in later.predicate and later.head in earlier.predicate
    is_swapped |= any(a.value == b.value for a in earlier.names for b in later.values) and any(
        a.value == b.value for a in earlier.values for b in later.names
    )
    return not is_swapped or (earlier.is_passive, earlier.is_copular) != (later.is_passive, later.is_copular)
