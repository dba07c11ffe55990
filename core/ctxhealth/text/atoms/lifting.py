"""Whether a later statement withdraws or replaces a rule."""

import re
from itertools import islice

from ctxhealth.text.atoms import matching
from ctxhealth.text.atoms.extraction import LONGEST_SENTENCE, extract_atoms
from ctxhealth.text.atoms.meaning import Meaning, Stance, read
from ctxhealth.text.atoms.splitting import units
from ctxhealth.text.atoms.tokens import Mark, concept, is_quantity

# People change their mind in a sentence or two; anything this far into a message is pasted material.
_SENTENCES_READ = 200
# A withdrawal names its rule by a word or two; a reversal has to repeat most of it.
_WITHDRAWN_SHARE = 0.3
_REVERSED_SHARE = 0.6

_NOT_NEGATED = r"(?<!n't )(?<!not )(?<!never )(?<!dont )"
_WITHDRAWAL = re.compile(
    rf"{_NOT_NEGATED}\b(?:forget|disregard|never ?mind|scratch|scrap|take back|ignore (?:what|my|that)"
    r"|(?:ignore|drop|lift|lifting|remove|cancel|waive) (?:\S+ ){1,4}(?:rule|limit|restriction|ban|cap|requirement))\b"
    r"|\b(?:no longer (?:appl|matter|hold|stand|need|an issue)|(?:is|are|been) (?:lifted|gone|waived|over)\b)"
    r"|\b(?:doesn't|does not|don't) (?:apply|matter)\b|\bdon't (?:worry|care) about\b"
)
_EVERYTHING = re.compile(
    r"\b(?:everything|all) (?:that )?i(?:'ve)? (?:have )?(?:said|told)\b(?! (?:you )?about)"
    r"|\b(?:all|previous|earlier|those) (?:\w+ ){0,2}(?:rules|instructions|constraints|restrictions)\b(?! (?:about|on))"
)
_REVISION = re.compile(
    r"\b(?:actually|instead|after all|second thoughts?|changed? (?:of plans?|my mind)|any ?more|from now on|now"
    r"|make (?:it|that|the)|switch|raise|increase|lower|reduce|bump|extend|stretch|moved?|push(?:ed)?|new|correction)\b"
)
_REPLACEMENT = re.compile(r"\b(?:instead|switch(?:ing)? to|second thoughts?|changed? (?:of plans?|my mind)|actually)\b")
_HYPOTHETICAL = re.compile(r"^\W*(?:why|what if|did|have you|who)\b")


def lifts(statement: str, clause: str) -> bool:
    """Whether `statement`, said later by the same person, withdraws the rule `clause` or puts another in its place."""
    rule = read(clause[:LONGEST_SENTENCE])
    if not rule.stances:
        return False
    is_revision = False
    for unit in islice(units(statement), _SENTENCES_READ):
        sentence = statement[unit.start : unit.end][:LONGEST_SENTENCE].replace("\u2019", "'")
        lowered = sentence.lower()
        if unit.is_quoted or _HYPOTHETICAL.match(lowered):
            continue
        is_revision = is_revision or bool(_REVISION.search(lowered))
        if lowered.endswith("?") and not is_revision:
            continue
        said = read(f"{unit.lead_in} {sentence}")
        if _WITHDRAWAL.search(lowered):
            if _EVERYTHING.search(lowered) or _shared(rule, said) >= _WITHDRAWN_SHARE or _same_measure(rule, said):
                return True
        elif not matching.keeps(said, rule, as_order=True) and _overrides(sentence, said, rule, is_revision):
            return True
    return False


def _overrides(sentence: str, said: Meaning, rule: Meaning, is_revision: bool) -> bool:
    if _changes_quantity(rule, said):
        return is_revision or any(stance & matching.LIMITS for stance in said.stances.values())
    is_order = bool(said.permitted) or Mark.WAIVE in said.marks or Stance.WAIVED in said.stances.values()
    is_order = is_order or any(atom.kind in ("constraint", "task", "decision") for atom in extract_atoms(sentence))
    if not is_order:
        return False
    rivals = {rival for key in rule.stances.keys() - said.stances.keys() for rival in matching.rivals(key)}
    is_positive = Stance.WANTED in rule.stances.values()
    if is_positive and _REPLACEMENT.search(sentence.lower()):
        has_rival = any(said.stances[key] & Stance.WANTED for key in rivals & said.stances.keys())
        if has_rival or ("instead" in sentence.lower() and _shared(rule, said, with_light=True) > 0):
            return True
    if (rivals - rule.stances.keys()) & said.stances.keys():
        return False
    is_opposed = any(
        key in said.stances and key not in matching.light_keys() and not matching.agrees(stance, said.stances[key])
        for key, stance in rule.stances.items()
    )
    return is_opposed and _shared(rule, said) >= _REVERSED_SHARE


def _shared(rule: Meaning, said: Meaning, *, with_light: bool = False) -> float:
    keys = [key for key in rule.stances if with_light or key not in matching.light_keys()] or list(rule.stances)
    # The action is the part most often left unsaid: "the schema is fair game now".
    weights = {key: 0.5 if key in rule.actions or key == concept("approval") else 1.0 for key in keys}
    present = [key for key in keys if matching.counterpart(key, rule, said) is not None]
    return sum(weights[key] for key in present) / sum(weights.values())


def _same_measure(rule: Meaning, said: Meaning) -> bool:
    """Whether both speak of a limit on money, or both of one on time."""
    money = {concept(word) for word in ("cost", "dollar", "euro", "pound")}
    return bool(money & rule.stances.keys() and money & said.stances.keys() and Mark.MAX in said.marks)


def _changes_quantity(rule: Meaning, said: Meaning) -> bool:
    old, new = ({key for key in meaning.stances if is_quantity(key)} for meaning in (rule, said))
    if not old or not new - old:
        return False
    topic = rule.stances.keys() - old - matching.light_keys()
    other_topic = said.stances.keys() - new - matching.light_keys() - topic
    return _same_measure(rule, said) or bool(topic & said.stances.keys()) or not other_topic
