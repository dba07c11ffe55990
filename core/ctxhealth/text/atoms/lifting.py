"""Whether a later statement withdraws or replaces a rule."""

from itertools import islice

from ctxhealth.text.atoms import matching
from ctxhealth.text.atoms.extraction import LONGEST_SENTENCE, extract_atoms
from ctxhealth.text.atoms.meaning import Meaning, read
from ctxhealth.text.atoms.patterns import Cue
from ctxhealth.text.atoms.polarity import Stance
from ctxhealth.text.atoms.splitting import units
from ctxhealth.text.atoms.tokens import Mark, concept, is_quantity

# People change their mind in a sentence or two; anything this far into a message is pasted material.
_SENTENCES_READ = 100
# A withdrawal names its rule by a word or two; a reversal has to repeat most of it.
_WITHDRAWN_SHARE = 0.3
_REVERSED_SHARE = 0.6

_CHANGING_VERBS = ("raise", "increase", "lower", "reduce", "bump", "extend", "stretch", "move", "push", "change")

_WITHDRAWAL = Cue(
    r"(?<!n't )(?<!not )(?<!never )(?<!dont )\b(?:forget|disregard|never ?mind|scratch|scrap|take (?:\w+ )?back"
    r"|ignore (?:what|my|that|all|everything)"
    r"|(?:ignore|drop|lift|lifting|remove|cancel|waive) "
    r"(?:\S+ ){1,4}(?:rule|limit|restriction|ban|cap|requirement))\b",
    r"\b(?:no longer (?:appl|matter|hold|stand|need|an issue)|(?:is|are|been) (?:lifted|waived)\b)",
    r"\b(?:doesn't|does not|don't) (?:apply|matter)\b|\bdon't (?:worry|care) about\b",
)
_EVERYTHING = Cue(
    r"\b(?:everything|all) (?:that )?i(?:'ve)? (?:have )?(?:said|told)\b(?! (?:you )?about)",
    r"\b(?:all|previous|earlier|those) (?:\w+ ){0,2}(?:rules|instructions|constraints|restrictions)\b(?! about| on)",
)
_CHANGE_OF_MIND = r"\b(?:actually|instead|second thoughts?|changed? (?:of plans?|my mind)|from now on|switch(?:ing)?)\b"
_REPLACEMENT = Cue(_CHANGE_OF_MIND, r"\b(?:back to|scra(?:p|tch) that)\b")
_REVISION = Cue(
    _CHANGE_OF_MIND,
    r"\b(?:after all|any ?more|now|new|correction|make (?:it|that|the))\b",
    rf"\b(?:{'|'.join(_CHANGING_VERBS)})(?:e?d)?\b",
)
_BARE_CHANGE = Cue(r"\b(?:make (?:it|that)|(?:it|that|up|stretch) to|is (?:fine|ok|okay)|works|instead|limit)\b")
_PERMISSION = Cue(
    r"\b(?:(?:you|we) (?:can|may)|(?:can|may) (?:now )?be \w+ed|free to|fine|ok|okay|allowed|permitted|acceptable"
    r"|welcome|go ahead)\b"
)
_ASKING = Cue(r"\b(?:ask|check|confirm|approval|permission)\b")
_HYPOTHETICAL = Cue(r"\W*(?:why|what if|did|have you|who)\b")
_PART = Cue(r"[,;:—] | - | but ")


def lifts(statement: str, clause: str) -> bool:
    """Whether `statement`, said later by the same person, withdraws the rule `clause` or puts another in its place."""
    rule = read(clause[:LONGEST_SENTENCE])
    if not rule.stances:
        return False
    is_revision = False
    for unit in islice(units(statement), _SENTENCES_READ):
        sentence = statement[unit.start : unit.end][:LONGEST_SENTENCE].replace("\u2019", "'")
        if unit.is_quoted or _HYPOTHETICAL.match(sentence):
            continue
        is_revision = is_revision or bool(_REVISION.search(sentence))
        if sentence.endswith("?") and not is_revision:
            continue
        parts = _PART.pattern.split(sentence)
        if any(_withdraws(part, rule) for part in parts):
            return True
        # "I take that back, go ahead and edit it": the rest of the sentence says what is taken back.
        is_revision = is_revision or bool(_WITHDRAWAL.search(sentence))
        said = read(", ".join([unit.lead_in, *(part for part in parts if not _WITHDRAWAL.search(part))]))
        if not matching.keeps(said, rule, as_order=True) and _overrides(sentence, said, rule, is_revision):
            return True
    return False


def _withdraws(part: str, rule: Meaning) -> bool:
    if not _WITHDRAWAL.search(part):
        return False
    said = read(part)
    return bool(_EVERYTHING.search(part)) or _shared(rule, said) >= _WITHDRAWN_SHARE or _same_measure(rule, said)


def _overrides(sentence: str, said: Meaning, rule: Meaning, is_revision: bool) -> bool:
    if _changes_quantity(sentence, rule, said):
        return is_revision or any(stance & matching.LIMITS for stance in said.stances.values())
    is_permission = bool(said.permitted and _PERMISSION.search(sentence)) or Stance.WAIVED in said.stances.values()
    if not is_permission and not any(atom.kind not in ("fact", "question") for atom in extract_atoms(sentence)):
        return False
    if Mark.WAIVE in said.marks and concept("approval") in rule.stances and _ASKING.search(sentence):
        return _shared(rule, said) >= _WITHDRAWN_SHARE
    rivals = {rival for key in rule.stances.keys() - said.stances.keys() for rival in matching.rivals(key)}
    rivals &= said.stances.keys()
    if _REPLACEMENT.search(sentence) and _replaces(rule, said, rivals):
        return True
    return not rivals - rule.stances.keys() and _reverses(rule, said, is_permission=is_permission)


def _replaces(rule: Meaning, said: Meaning, rivals: set[str]) -> bool:
    """Whether something else is now asked for in the place of what the rule asked for."""
    if Stance.WANTED not in rule.stances.values():
        return False
    rejected = {key for key, stance in rule.stances.items() if stance == Stance.BANNED}
    if any(said.stances.get(key) == Stance.WANTED for key in rivals | rejected):
        return True
    has_other_name = rule.names - said.stances.keys() and said.names - rule.names
    return bool(has_other_name and rule.actions & said.actions)


def _reverses(rule: Meaning, said: Meaning, *, is_permission: bool) -> bool:
    shared = (rule.stances.keys() & said.stances.keys()) - matching.light_keys()
    if all(matching.agrees(rule.stances[key], said.stances[key]) for key in shared):
        return False
    actions = rule.actions - matching.light_keys()
    if not actions or any(matching.counterpart(key, rule, said) is None for key in actions):
        # "The schema is fine now" may leave the action out, but "show me the schema" names another.
        others = (said.actions if is_permission else said.stances.keys()) - rule.stances.keys() - matching.light_keys()
        if others or (actions and not is_permission):
            return False
    return _shared(rule, said) >= _REVERSED_SHARE


def _shared(rule: Meaning, said: Meaning) -> float:
    keys = [key for key in rule.stances if key not in matching.light_keys()] or list(rule.stances)
    # The action is the part most often left unsaid: "the schema is fair game now".
    weights = {key: 0.5 if key in rule.actions or key == concept("approval") else 1.0 for key in keys}
    present = [key for key in keys if matching.counterpart(key, rule, said) is not None]
    return sum(weights[key] for key in present) / sum(weights.values())


def _money() -> set[str]:
    return {concept(word) for word in ("cost", "dollar", "euro", "pound")}


def _same_measure(rule: Meaning, said: Meaning) -> bool:
    """Whether both speak of a limit on money, in whatever words."""
    return bool(_money() & rule.stances.keys() and _money() & said.stances.keys() and Mark.MAX in said.marks)


def _changes_quantity(sentence: str, rule: Meaning, said: Meaning) -> bool:
    old, new = ({key for key in meaning.stances if is_quantity(key)} for meaning in (rule, said))
    if not {key[0].isdigit() for key in old} & {key[0].isdigit() for key in new - old}:
        return False  # A number does not replace a day.
    unspecific = matching.light_keys() | _money() | set(map(concept, _CHANGING_VERBS))
    topic, said_topic = rule.stances.keys() - old - unspecific, said.stances.keys() - new - unspecific
    if topic & said_topic:
        return True
    if _money() & rule.stances.keys() and _money() & said.stances.keys():
        return not (topic and said_topic)
    return not said_topic and bool(_BARE_CHANGE.search(sentence))
