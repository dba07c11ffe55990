"""Whether a later statement withdraws or replaces a rule."""

import re
from itertools import islice

from ctxhealth.text.atoms import matching
from ctxhealth.text.atoms.extraction import LONGEST_SENTENCE, extract_atoms
from ctxhealth.text.atoms.meaning import Meaning, read
from ctxhealth.text.atoms.polarity import Stance
from ctxhealth.text.atoms.splitting import units
from ctxhealth.text.atoms.tokens import Mark, concept, is_quantity

# People change their mind in a sentence or two; anything this far into a message is pasted material.
_SENTENCES_READ = 100
# A withdrawal names its rule by a word or two; a reversal has to repeat most of it.
_WITHDRAWN_SHARE = 0.3
_REVERSED_SHARE = 0.6

_NOT_NEGATED = r"(?<!n't )(?<!not )(?<!never )(?<!dont )"
_WITHDRAWAL = re.compile(
    rf"{_NOT_NEGATED}\b(?:forget|disregard|never ?mind|scratch|scrap|take back|ignore (?:what|my|that|all|everything)"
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
_REPLACEMENT = re.compile(
    r"\b(?:instead|switch(?:ing)? to|back to|from now on|second thoughts?|changed? (?:of plans?|my mind)|actually|scra(?:p|tch) that)\b"
)
_PERMISSION = re.compile(
    r"\b(?:(?:you|we) (?:can|may)|(?:can|may) (?:now )?be \w+ed|free to|fine|ok|okay|allowed|permitted|acceptable"
    r"|welcome|go ahead)\b"
)
_ASKING = re.compile(r"\b(?:ask|check|confirm|approval|permission)\b")
_PART = re.compile(r"[,;:—] | - | but ")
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
        if any(_withdraws(part, rule) for part in _PART.split(lowered)):
            return True
        if not matching.keeps(said, rule, as_order=True) and _overrides(sentence, said, rule, is_revision):
            return True
    return False


def _withdraws(part: str, rule: Meaning) -> bool:
    if not _WITHDRAWAL.search(part):
        return False
    said = read(part)
    return bool(_EVERYTHING.search(part)) or _shared(rule, said) >= _WITHDRAWN_SHARE or _same_measure(rule, said)


def _overrides(sentence: str, said: Meaning, rule: Meaning, is_revision: bool) -> bool:
    if _changes_quantity(rule, said):
        return is_revision or any(stance & matching.LIMITS for stance in said.stances.values())
    is_permission = (
        bool(said.permitted and _PERMISSION.search(sentence.lower())) or Stance.WAIVED in said.stances.values()
    )
    if not is_permission and not any(atom.kind not in ("fact", "question") for atom in extract_atoms(sentence)):
        return False
    if Mark.WAIVE in said.marks and concept("approval") in rule.stances and _ASKING.search(sentence):
        return _shared(rule, said) >= _WITHDRAWN_SHARE
    rivals = {rival for key in rule.stances.keys() - said.stances.keys() for rival in matching.rivals(key)}
    is_positive = Stance.WANTED in rule.stances.values()
    if is_positive and _REPLACEMENT.search(sentence.lower()):
        has_rival = any(said.stances[key] & Stance.WANTED for key in rivals & said.stances.keys())
        # "Use Redis" gives way to "use Memcached instead".
        has_other_name = bool(
            rule.names - said.stances.keys() and said.names - rule.names and rule.actions & said.actions
        )
        if has_rival or has_other_name or ("instead" in sentence.lower() and _shared(rule, said) >= _WITHDRAWN_SHARE):
            return True
    if (rivals - rule.stances.keys()) & said.stances.keys():
        return False
    is_opposed = any(
        key in said.stances and key not in matching.light_keys() and not matching.agrees(stance, said.stances[key])
        for key, stance in rule.stances.items()
    )
    # "The schema is fine now" may leave the action out, but "show me the schema" names another.
    has_action = all(matching.counterpart(key, rule, said) is not None for key in rule.actions - matching.light_keys())
    names_other_action = bool(said.actions - rule.stances.keys() - matching.light_keys())
    is_same_action = has_action or (is_permission and not names_other_action)
    return is_opposed and is_same_action and _shared(rule, said) >= _REVERSED_SHARE


def _shared(rule: Meaning, said: Meaning) -> float:
    keys = [key for key in rule.stances if key not in matching.light_keys()] or list(rule.stances)
    # The action is the part most often left unsaid: "the schema is fair game now".
    weights = {key: 0.5 if key in rule.actions or key == concept("approval") else 1.0 for key in keys}
    present = [key for key in keys if matching.counterpart(key, rule, said) is not None]
    return sum(weights[key] for key in present) / sum(weights.values())


def _same_measure(rule: Meaning, said: Meaning) -> bool:
    """Whether both speak of a limit on money, in whatever words."""
    money = {concept(word) for word in ("cost", "dollar", "euro", "pound")}
    return bool(money & rule.stances.keys() and money & said.stances.keys() and Mark.MAX in said.marks)


def _changes_quantity(rule: Meaning, said: Meaning) -> bool:
    old, new = ({key for key in meaning.stances if is_quantity(key)} for meaning in (rule, said))
    if not {key[0].isdigit() for key in old} & {key[0].isdigit() for key in new - old}:
        return False
    topic = rule.stances.keys() - old - matching.light_keys()
    other_topic = said.stances.keys() - new - matching.light_keys() - topic
    return _same_measure(rule, said) or bool(topic & said.stances.keys()) or not other_topic
