"""Two rules in one text that cannot both be obeyed."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ctxhealth.text.atoms import lexicon
from ctxhealth.text.atoms.extraction import joined
from ctxhealth.text.atoms.kinds import is_imperative, plain
from ctxhealth.text.atoms.patterns import Cue, Phrases
from ctxhealth.text.atoms.splitting import units
from ctxhealth.text.claims.statements import CORRECTION, LONGEST_SENTENCE
from ctxhealth.text.claims.values import Value, differ, find_values
from ctxhealth.text.claims.vocabulary import are_opposed, are_rivals, concepts, words

# More than the longest system prompts hold; what goes on beyond it is pasted material.
_MOST_SENTENCES = 2_000
# Rules that differ in one word alone are few, unless the text is a table.
_MOST_RIVALS = 8

_FORCE = Cue(
    r"(?:(?:please|also|and|but|important:|note:|remember(?: to|:)|make sure (?:to|you)|be sure to),? )*"
    r"(?P<subject>(?:[\w-]+ ){0,4}?)(?P<force>(?:must|should|shall|may|can|are|is) (?:not|never)(?: allowed to)?"
    r"|(?:must|should|shall)(?: always)?|are (?:allowed|required) to|may|always|never|do not|avoid|only"
    r"|under no circumstances(?: should you)?) "
)
_BAN = Phrases(r"not|never|avoid|no")
_EXCLUSIVE = Phrases(r"always|only|must|all|every|exclusively")
_CONDITION = Phrases(r"if|when|whenever|unless|for|during|while|otherwise|cases?|mode|examples?|step|phase|then|after")
# Under any other heading, a rule may be meant for that section's subject alone.
_GENERAL_HEADING = Phrases(
    r"rules?|style|tone|output|format\w*|guidelines?|instructions?|general|polic\w+|constraints?|notes?|important"
    r"|reminders?|always|never|do|behaviou?r|language|requirements?|safety|role|additional"
)
_EXCEPTION = Phrases(r"^(?:otherwise|then|after that|in that case|there|except|however|instead)")
_LIMIT = Phrases(r"under|over|at least|at most|(?:more|less|fewer) than|exactly|within")
_ANAPHOR = Phrases(r"it|them|this|that|these|those|so")
_FILLER = "user, assistant, agent, customer, reply, write, use, include, give, provide, make, speak, keep, long"
_KEPT = (lexicon.PREPOSITIONS - {"in", "to", "of", "with", "at", "on", "as", "for", "about", "under"}) | {
    "if",
    "unless",
}


class _Rule(NamedTuple):
    sentence: str
    keys: frozenset[str]
    scope: str
    is_ban: bool
    is_exclusive: bool
    limit: Value | None = None


def clashing_rules(text: str) -> Iterator[tuple[str, str]]:
    """Pairs of sentences that order and forbid one thing, or insist on two things of which there can be one."""
    same: dict[tuple[frozenset[str], str, bool], _Rule] = {}
    near: dict[tuple[frozenset[str], str], list[tuple[str, _Rule]]] = {}
    limits: dict[tuple[frozenset[str], str, str], _Rule] = {}
    for rule in _rules(text):
        if rule is None:
            same.clear()
            near.clear()
            limits.clear()
            continue
        earlier = same.pop((rule.keys, rule.scope, not rule.is_ban), None)
        same[rule.keys, rule.scope, rule.is_ban] = rule
        for key in sorted(rule.keys) if rule.is_exclusive and not rule.is_ban else ():
            rivals = near.setdefault((rule.keys - {key}, rule.scope), [])
            earlier = earlier or next(
                (each for other, each in rivals if are_rivals(key, other) or are_opposed(key, other)), None
            )
            rivals[:] = [*rivals[-_MOST_RIVALS:], (key, rule)]
        if rule.limit:
            other = limits.get((rule.keys, rule.scope, rule.limit.unit))
            earlier = other if other and other.limit and differ(other.limit, rule.limit) else None
            limits[rule.keys, rule.scope, rule.limit.unit] = rule
        if earlier:
            yield earlier.sentence, rule.sentence


def _rules(text: str) -> Iterator[_Rule | None]:
    """The rules in order, with None wherever the writer takes something back."""
    heading = paragraph = ""
    end = 0
    for unit in islice(units(text), _MOST_SENTENCES):
        sentence = text[unit.start : unit.end]
        if "\n" in text[end : unit.start]:
            paragraph = ""
        end = unit.end
        if unit.is_quoted or len(sentence) > LONGEST_SENTENCE or sentence.endswith("?"):
            continue
        said = plain(joined(unit.lead_in, sentence))
        if CORRECTION.occur_in(said) and not _FORCE.match(said):
            yield None
        if unit.is_heading:
            heading = "" if _GENERAL_HEADING.occur_in(said) and not _CONDITION.occur_in(said) else said
        elif not _EXCEPTION.occur_in(said) and (rule := _rule(sentence, said, paragraph or heading)):
            yield rule
        if said.startswith(("if ", "when ", "for ", "otherwise")):
            paragraph = said


def _rule(sentence: str, said: str, scope: str) -> _Rule | None:
    force = _FORCE.match(said)
    if force and (force["force"] in ("only", "avoid", "always") and is_imperative(said) and force["subject"]):
        force = None
    if not force and not is_imperative(said.removeprefix("please ")):
        return None
    rest = f"{force['subject']} {said[force.end() :]}" if force else said
    is_ban = bool(force and _BAN.occur_in(force["force"]))
    # To do a thing without asking is not to ask before doing it.
    if " without " in rest:
        rest, is_ban = rest.replace(" without ", " before "), not is_ban
    limit = None
    if not is_ban and (bounded := _only_limit(rest)):
        rest, limit = bounded
    found = list(words(rest))
    keys = {word.key or word.text for word in found if word.key or word.text in _KEPT} - concepts("time, circumstance")
    keys = keys - concepts(_FILLER) or keys
    if not keys or (len(keys) == 1 and _ANAPHOR.occur_in(rest)):
        return None
    is_ban ^= any(word.text in ("not", "no", "never") for word in found)
    if is_ban and " only " in f" {rest} ":
        return None
    return _Rule(sentence, frozenset(keys), scope, is_ban, _EXCLUSIVE.occur_in(said), limit)


def _only_limit(text: str) -> tuple[str, Value] | None:
    """The one bound that a rule sets, such as "under 50", and the rule without it."""
    values = list(find_values(text)) if _LIMIT.occur_in(text) else []
    if len(values) != 1 or values[0][2].kind != "amount":
        return None
    start, end, value = values[0]
    return text[:start] + text[end:], value
