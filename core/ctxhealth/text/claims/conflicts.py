"""Whether two claims are about one thing, and cannot both hold."""

from itertools import product

from ctxhealth.text.atoms.patterns import Cue
from ctxhealth.text.claims import tables
from ctxhealth.text.claims.reading import Claim, Slot, is_emptiness, is_gratis
from ctxhealth.text.claims.topics import (
    Conflict,
    agree,
    attributes,
    have_other_subjects,
    is_setting,
    name_different_things,
    share_topic,
    slots_of,
    topic_of,
)
from ctxhealth.text.claims.values import are_comparable, differ
from ctxhealth.text.claims.vocabulary import are_alike, are_opposed, are_rivals, concepts, contrasting, key_of, words

# What a thing holds is named in a word or two: "12 unread messages".
_CONTENT_WORDS = 2
_INDEFINITE = Cue(r" ha(?:s|ve) an? ")
_CURRENCIES = ("usd", "eur", "gbp")
_EXISTENCE = "exist, find, present, available, include, see, show, return"
_ONE_OBJECT = "own, lead, manage, write, founded, run, return, depart"


def conflict(earlier: Claim, later: Claim) -> Conflict | None:
    """How the two exclude each other, if they do."""
    if (
        have_other_subjects(earlier, later)
        or not _could_differ(earlier, later)
        or name_different_things(earlier, later)
    ):
        return None
    if is_emptiness(earlier) != is_emptiness(later) and _fills(earlier, later):
        return "state"
    ours, theirs = topic_of(earlier, later), topic_of(later, earlier)
    if is_gratis(earlier) != is_gratis(later) and _charges(later if is_gratis(earlier) else earlier):
        price = concepts("free, cost")
        return "state" if ours - price == theirs - price != set() and _same_time(earlier, later) else None
    if any(claim.is_existential or claim.negated for claim in (earlier, later)):
        # "There is no index" denies "the index exists", "has an index" and "includes an index" alike.
        bare = ours - concepts(_EXISTENCE), theirs - concepts(_EXISTENCE)
        ours, theirs = bare if all(bare) else (ours, theirs)
    ours, theirs, is_opposed = _without_counterparts(earlier, later, ours, theirs)
    differing = [(a, b) for a, b in _pairs(earlier, later) if _slots_differ(a, b, earlier)]
    kind: Conflict
    if is_opposed:
        if differing or earlier.negated or later.negated or not _states_clash(earlier, later):
            return None
        kind = "state"
    elif earlier.negated != later.negated:
        if differing or not _denies(*((earlier, later) if earlier.negated else (later, earlier)), ours ^ theirs):
            return None
        kind = "negation"
    elif differing and not earlier.negated and _values_clash(earlier, later, differing):
        kind = "value"
        spare = concepts(tables.HOLDING) | {slot.label for pair in differing for slot in pair} & attributes()
        spare |= {key_of("cost")} if differing[0][0].value.unit in _CURRENCIES else set()
        kept = ours & theirs | (earlier.subject | later.subject) - attributes() - concepts("total, cost")
        ours, theirs = ours - (spare - kept), theirs - (spare - kept)
    else:
        return None
    return kind if share_topic(earlier, later, ours, theirs, kind) else None


def _could_differ(earlier: Claim, later: Claim) -> bool:
    """Whether the two have anything at all to disagree by, which most pairs do not."""
    states = contrasting()
    return (
        earlier.negated != later.negated
        or not (states.isdisjoint(earlier.predicate) or states.isdisjoint(later.predicate))
        or bool(_pairs(earlier, later))
        or any(is_emptiness(claim) or is_gratis(claim) for claim in (earlier, later))
    )


def _fills(earlier: Claim, later: Claim) -> bool:
    """Whether one says that a thing is empty and the other counts what is in it."""
    empty, full = (earlier, later) if is_emptiness(earlier) else (later, earlier)
    counts = [slot for slot in full.values if slot.value.kind == "amount" and slot.value.low > 0]
    rest = full.predicate - empty.subject - concepts(tables.LIGHT) - concepts(tables.HOLDING) - {key_of("wait")}
    is_same = full.subject == empty.subject or (full.is_existential and empty.subject <= full.predicate)
    is_count = any(not slot.value.unit for slot in counts) and 0 < len(rest) <= _CONTENT_WORDS
    is_room = bool(rest & concepts("column, capacity, limit, slot, field"))
    return is_same and is_count and not is_room and not full.negated and _same_time(earlier, later)


def _charges(claim: Claim) -> bool:
    prices = [slot.value.low for slot in claim.values if slot.value.unit in _CURRENCIES]
    return len(claim.values) == 1 and any(prices) and not claim.negated


def _without_counterparts(
    earlier: Claim, later: Claim, ours: set[str], theirs: set[str]
) -> tuple[set[str], set[str], bool]:
    """Take out a pair of states that say the same or the opposite, and tell which."""
    ours_said, theirs_said = (earlier.predicate & ours) - theirs, (later.predicate & theirs) - ours
    if not theirs_said and not ours_said:
        return ours, theirs, False
    for a, b in product(sorted(ours_said), sorted(theirs_said)):
        is_condition = a in earlier.conditions and b in later.conditions
        if is_condition and len(earlier.predicate & later.predicate - concepts(tables.LIGHT) - attributes()) > 0:
            continue
        if are_opposed(a, b) or (are_rivals(a, b) and _is_single(earlier, a) and _is_single(later, b)):
            return ours - {a} | {""}, theirs - {b} | {""}, True
    for a, b in product(sorted(ours_said), sorted(theirs_said)):
        if are_alike(a, b):
            ours, theirs = ours - {a} | {""}, theirs - {b} | {""}
    return ours, theirs, False


def _is_single(claim: Claim, key: str) -> bool:
    is_open = claim.is_existential or claim.is_ability or claim.statement.adds
    return not is_open and not (claim.predicate - {key}) & concepts(tables.MANY_VALUED)


def _pairs(earlier: Claim, later: Claim) -> list[tuple[Slot, Slot]]:
    """Each value of the earlier claim with the later one's nearest in the same place."""
    pairs = []
    for slot in earlier.values:
        rivals = [
            each
            for each in later.values
            if are_comparable(slot.value, each.value) and (slot.role == each.role or not (slot.role and each.role))
        ]
        if slot.value.kind == "name":
            rivals = [each for each in rivals if (each.role == "with") == (slot.role == "with")]
        if slot.value.kind == "date":
            rivals = [each for each in rivals if bool(each.value.parts[-1]) == bool(slot.value.parts[-1])]
        if rivals:
            pairs.append((slot, min(rivals, key=lambda each: (differ(slot.value, each.value), each.role != slot.role))))
    return pairs


def _slots_differ(first: Slot, second: Slot, claim: Claim) -> bool:
    # Two allowances, "you can bring up to 2" and "up to 3", differ although their ranges overlap.
    if first.value.is_ceiling and second.value.is_ceiling:
        is_rule = claim.is_ability or bool(claim.predicate & concepts("accept, require, support"))
        return is_rule and first.value.high != second.value.high
    return differ(first.value, second.value)


def _same_time(earlier: Claim, later: Claim) -> bool:
    return {earlier.tense, later.tense} not in ({"past", "present"}, {"past", "future"}, {"done", "future"})


def _states_clash(earlier: Claim, later: Claim) -> bool:
    if (earlier.is_partial and later.is_partial) or earlier.is_ability != later.is_ability:
        return False
    if earlier.is_personal or later.is_personal:
        return False
    if earlier.is_ability and not any(claim.statement.clause.endswith("ble") for claim in (earlier, later)):
        return False  # What can be enabled can be disabled.
    if earlier.is_existential or later.is_existential or (earlier.tense == "future") != (later.tense == "future"):
        return False
    if earlier.is_partial != later.is_partial and not earlier.head:
        return False
    is_event = later.is_perfect and earlier.tense == "present"
    is_dated = any(slot.value.kind in ("date", "time") for slot in earlier.values + later.values)
    return _same_time(earlier, later) and not is_event and not (is_dated and not _pairs(earlier, later))


def _denies(denial: Claim, claim: Claim, unshared: set[str]) -> bool:
    if (
        denial.is_ability != claim.is_ability
        and not (denial.is_ability and denial.is_personal)
        and denial.tense != "future"
    ):
        is_same_verb = bool((denial.predicate | claim.predicate) & concepts("accept, support, offer, available, reach"))
        if not is_same_verb:
            return False
    if (denial.is_partial and claim.is_partial) or not _same_time(denial, claim):
        return False
    if claim.tense == "future" != denial.tense and not (denial.is_ability or denial.is_existential):
        return False
    if _has_own_object(denial, claim) and (unshared & claim.predicate or _has_own_object(claim, denial)):
        return False
    # "Not in March" and "not by phone" leave other months and ways open.
    is_matched = all(
        any(agree(slot, each) for each in slots_of(claim))
        or {word.key for word in words(slot.value.text)} <= claim.subject | claim.predicate
        for slot in denial.values
    )
    narrowing = unshared & denial.predicate - claim.predicate
    return is_matched and (not narrowing or (len(denial.predicate - narrowing) > 0 and is_setting(denial, narrowing)))


def _has_own_object(claim: Claim, other: Claim) -> bool:
    """A word such as "date" or "size" usually adds nothing, but after an article it is the very thing spoken of."""
    said = claim.statement.clause.lower()
    own = claim.predicate & concepts(tables.LIGHT) - other.predicate - other.subject
    return any(f" {word} {claim.stems.get(key)}" in said for key in own for word in ("the", "your", "its", "their"))


def _values_clash(earlier: Claim, later: Claim, differing: list[tuple[Slot, Slot]]) -> bool:
    if later.statement.adds or not _same_time(earlier, later) or later.is_personal:
        return False
    said = (earlier.predicate | later.predicate) - concepts(tables.LIGHT)
    kinds = {first.value.kind for first, _ in differing}
    if len(differing) > 1 and not (kinds <= {"date", "time"} and said <= concepts(tables.EVENTS)):
        return False
    first, second = differing[0]
    others = [a.value for a, b in _pairs(earlier, later) if (a, b) not in differing]
    is_labelled = first.label in earlier.predicate and not first.value.unit and not _counts(earlier, first)
    if _is_variable(earlier) and _is_variable(later):
        return False
    if first.value.kind == "amount" and not is_labelled:
        return not (first.role == "for" and others)
    is_open = any(claim.is_existential or claim.is_partial or claim.is_ability for claim in (earlier, later))
    if is_open or said & concepts(tables.MANY_VALUED) - concepts("open, close"):
        return False
    if kinds <= {"date", "time"}:
        is_hours = kinds == {"date"} and any(" is " in each.statement.clause for each in (earlier, later))
        if is_hours and said & concepts("open, close"):
            return False
        return not any(value.kind == "amount" for value in others)
    if first.value.kind != "name" and not said & concepts("line, page, row, step, order, ticket, issue, item"):
        return True
    regions = [key_of(each.value.text) in concepts(tables.REGIONS) for each in (first, second)]
    return regions[0] == regions[1] and _holds_one(earlier, first, second) and _holds_one(later, second, first)


def _is_variable(claim: Claim) -> bool:
    """A bare name from a program takes other values as it runs, unless it is a constant or is said to be set."""
    first, second = claim.statement.clause.split()[:2]
    is_bare = second == "is" and not claim.predicate and not any(slot.value.unit for slot in claim.values)
    return is_bare and not first.isupper() and (first[0] == "`" or claim.values[0].value.kind == "amount")


def _counts(claim: Claim, slot: Slot) -> bool:
    """Whether the word before a number is the verb, as in "returned 12", and not a label, as in "port 80"."""
    before = claim.statement.clause.lower().replace(",", "").partition(f" {slot.value.text}")[0]
    return before.endswith(("s", "ed")) or slot.label in concepts(tables.LIGHT) - attributes()


def _holds_one(claim: Claim, slot: Slot, rival: Slot) -> bool:
    if not claim.is_copular and slot.label not in claim.predicate and _INDEFINITE.search(claim.statement.clause):
        return False  # To have a branch in one town leaves room for another.
    if are_rivals(key_of(slot.value.text), key_of(rival.value.text)) or slot.label in attributes():
        return True
    said = claim.predicate - concepts(tables.LIGHT) - claim.subject
    if not claim.subject and not claim.names and claim.tense == "present" and said & concepts("ship, send, deliver"):
        return False  # "We ship to Peru" is a habit, and "it ships to Peru" an event.
    if slot.label in said and not claim.is_copular and slot.label not in concepts(_ONE_OBJECT):
        return False  # A module defines many things, although each is defined in one module.
    if said or claim.predicate & concepts(tables.NAMING):
        return said <= concepts(tables.SINGLE_VALUED) | attributes() | concepts(tables.NAMING)
    is_linked = claim.is_copular or bool(claim.predicate & concepts("take place, sit, stay, remain, go"))
    is_equation = is_linked and not claim.predicate & concepts("use, contain, list, offer, provide, apply, call")
    return is_equation and not any(f" {article} " in claim.statement.clause for article in ("is a", "is an"))
