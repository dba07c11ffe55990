"""Telling what one clause is: a rule, a decision, a task, a question, a fact, or none of them."""

import re
from typing import Literal, NamedTuple

from ctxhealth.text.atoms import cues, lexicon, lookalikes, rule_cues

Kind = Literal["constraint", "decision", "task", "question", "fact"]

_CONTRACTION = re.compile(
    r"\b(?:can'?t|cannot|won't|let's|(?:do|does|should|must)nt|it's|that's)\b|n't\b|'(?:d|ll|m|re|ve)\b"
)
_SPELT_OUT = {
    **dict.fromkeys(("can't", "cant", "cannot"), "can not"),
    **{f"{verb}nt": f"{verb} not" for verb in ("do", "does", "should", "must")},
}
_SPELT_OUT |= {"won't": "will not", "let's": "let us", "it's": "it is", "that's": "that is", "n't": " not"}
_SPELT_OUT |= {"'d": " would", "'ll": " will", "'m": " am", "'re": " are", "'ve": " have"}
_INFLECTIONS = ("ing", "ed", "ly", "s")
_OBJECT_OPENERS = frozenset({"the", "all", "every", "each", "any", "my", "our", "everything"})
_AFTER_OBJECT = lexicon.PREPOSITIONS | {"rather", "instead", "first", "and"}
_GATES = (" without ", " unless ", " until ")


class Verdict(NamedTuple):
    kind: Kind
    negated: bool = False


def plain(clause: str) -> str:
    """Lower case, single spaces, no emphasis or final stop, and contractions spelt out."""
    words = " ".join(clause.lower().replace("\u2019", "'").replace("*", "").split()).strip(" .!,;:_")
    if "'" in words or "nt" in words or "cannot" in words:
        return _CONTRACTION.sub(lambda found: _SPELT_OUT[found[0]], words)
    return words


def is_imperative(text: str) -> bool:
    """Whether `text`, in plain form, starts with a verb that gives an order."""
    first, second, third, *_ = [*text.split(" ", 3), "", ""]
    if second in lexicon.AUXILIARIES or second == "of":
        return False
    if first in ("do", "have"):
        return bool(second) and second not in ("you", "i", "we", "they")
    if first in lexicon.NOUN_VERBS and second not in lexicon.FUNCTION_WORDS:
        return bool(second) and third not in lexicon.AUXILIARIES and not second.endswith("ed")
    if first in lexicon.VERBS or (first.endswith("ly") and second in lexicon.VERBS):
        return True
    # No list holds every verb, but a bare word before an object can be little else.
    is_bare = first.isalpha() and not first.endswith(_INFLECTIONS) and first not in lexicon.IRREGULAR_FORMS
    has_object = second in _OBJECT_OPENERS or (second in ("it", "them") and third in _AFTER_OBJECT)
    is_verb = is_bare and has_object and first not in lexicon.FUNCTION_WORDS
    return is_verb and not lookalikes.DESCRIPTION.occur_in(text)


def is_negated(text: str) -> bool:
    return rule_cues.NEGATION.occur_in(text)


def classify(clause: str) -> Verdict | None:
    text = plain(clause)
    request = _without_politeness(text)
    is_request = request != text
    request = request.rstrip("? ").removesuffix("please").rstrip(", ")
    if lookalikes.SMALL_TALK.occur_in(request) and not _states_limit(request):
        return None
    if not is_request and (text.endswith("?") or cues.QUESTION.occur_in(text)):
        return Verdict("question") if " " in text else None
    verdict = _directive(request) or _conditional(request)
    if verdict and verdict.kind == "constraint" and " should" in clause and lookalikes.ABOUT_CODE.match(clause):
        return Verdict("task", verdict.negated)  # What a function should do is the work that is asked for.
    if verdict is None and is_request and " " in request and not text.startswith(("just", "also")):
        return Verdict("task")
    if verdict is None and cues.FACT.occur_in(text) and cues.SPECIFIC.search(clause):
        return Verdict("fact", is_negated(text))
    return verdict


def _without_politeness(text: str) -> str:
    while polite := cues.POLITE_REQUEST.match(text):
        text = text[polite.end() :]
        if text.startswith("did not "):  # "I would appreciate it if you did not"
            text = f"do{text[3:]}"
    if text.startswith("let us ") and not cues.DECISION.occur_in(text) and not lookalikes.SMALL_TALK.occur_in(text):
        return text.replace("let us not ", "do not ", 1).removeprefix("let us ")
    return text


def _conditional(text: str) -> Verdict | None:
    """An order under a condition stands for as long as the condition can arise, which makes it a rule."""
    if standing := cues.STANDING_OPENER.match(text):
        rest = text[standing.end() :]
    elif cues.CONDITION.occur_in(text):
        main = None if text.startswith("when i ") else cues.MAIN_CLAUSE.search(text)
        rest = text[main.end() :] if main else text.partition(", ")[2]
    else:
        return None
    rest = _without_politeness(rest.removeprefix("then "))
    verdict = Verdict("task") if rest in lexicon.VERBS else _directive(rest)
    if verdict is None or lookalikes.SMALL_TALK.occur_in(rest):
        return None
    is_passing = lookalikes.PASSING_CONDITION.occur_in(text) or cues.WISH.occur_in(rest)
    return Verdict("constraint") if verdict.kind == "task" and (standing or not is_passing) else verdict


def _directive(text: str) -> Verdict | None:
    if rule_cues.INSISTENCE.occur_in(text) and not _only_describes(text):
        return Verdict("constraint", is_negated(text))
    if rule_cues.PROHIBITION.occur_in(text):
        return Verdict("constraint", True)
    if lookalikes.REPORTED.occur_in(text) or lookalikes.SYMPTOM.occur_in(text):
        return None
    if cues.DECISION.occur_in(text):
        return Verdict("decision", is_negated(text))
    if text.startswith(("if ", "even if ")) or (", " in text and cues.CONDITION.occur_in(text)):
        return None
    return _statement(text) or _request(text)


def _statement(text: str) -> Verdict | None:
    """A rule in the form of a statement about how things are or have to be."""
    if rule_cues.BANNED_STATE.occur_in(text) or rule_cues.FORBIDDING_INABILITY.occur_in(text):
        return Verdict("constraint", True)
    if _states_limit(text) or _obliges(text) or rule_cues.REQUIRED_STATE.occur_in(text):
        return Verdict("constraint", is_negated(text))
    if rule_cues.NO_SUCH.occur_in(text):
        is_gated = any(gate in text for gate in _GATES) and not lookalikes.PAST.occur_in(text)
        if is_gated or not lookalikes.DESCRIPTION.occur_in(text):
            return Verdict("constraint", True)
    if text.endswith(" only") and not lookalikes.DESCRIPTION.occur_in(text):
        return Verdict("constraint")
    return None


def _request(text: str) -> Verdict | None:
    """A request is a task, unless it says how, when or within what bounds."""
    if " " in text and is_imperative(text):
        qualifiers = (rule_cues.MANNER, rule_cues.RESTRICTION, rule_cues.LIMIT)
        is_rule = any(cue.occur_in(text) for cue in qualifiers) and not lookalikes.ENQUIRY.occur_in(text)
        return Verdict("constraint" if is_rule else "task")
    if cues.WISH.occur_in(text):
        return Verdict("constraint" if rule_cues.LIMIT.occur_in(text) else "task")
    return None


def _states_limit(text: str) -> bool:
    is_trailing = rule_cues.TRAILING_LIMIT.occur_in(text) and rule_cues.AMOUNT.occur_in(text)
    return (is_trailing or rule_cues.STATED_LIMIT.occur_in(text)) and not lookalikes.PAST.occur_in(text)


def _only_describes(text: str) -> bool:
    if not text.startswith("only ") or is_imperative(text.removeprefix("only ")):
        return False
    return lookalikes.DESCRIPTION.occur_in(text)


def _obliges(text: str) -> bool:
    if not rule_cues.OBLIGATION.occur_in(text):
        return False
    if lookalikes.SURMISE.occur_in(text) or lookalikes.DISAPPOINTMENT.occur_in(text):
        return False
    # "We need to change our flight" is the task itself, and "we must never lose an order" is a rule.
    if cues.WISH.occur_in(text):
        return is_negated(text) or text.startswith("we must") or " always " in text or " only " in text
    return True
