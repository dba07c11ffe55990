"""Telling what one clause is: a rule, a decision, a task, a question, a fact, or none of them."""

import re
from typing import Literal, NamedTuple

from ctxhealth.text.atoms import cues, lexicon, rule_cues

Kind = Literal["constraint", "decision", "task", "question", "fact"]

_CONTRACTION = re.compile(
    r"\b(?:can'?t|cannot|won't|let's|(?:do|does|should|must)nt|it's|that's)\b|n't\b|'(?:d|ll|m|re|ve)\b"
)
_SPELT_OUT = {
    **dict.fromkeys(("can't", "cant", "cannot"), "can not"),
    **{f"{verb}nt": f"{verb} not" for verb in ("do", "does", "should", "must")},
    "won't": "will not",
    "let's": "let us",
    "it's": "it is",
    "that's": "that is",
    "n't": " not",
    "'d": " would",
    "'ll": " will",
    "'m": " am",
    "'re": " are",
    "'ve": " have",
}
_MAIN_CLAUSE = re.compile(
    r",? (?:then )?(?=please |always |never |make sure |you (?:must|should) |(?<!i )(?<!you )(?<!we )(?<!they )do not )"
)
_STANDING_OPENER = re.compile(
    r"(?:from now on|going forward|from here on|in (?:the )?future|by default|at all times),? "
)
_COMPLAINT = re.compile(r"keep (?:getting|seeing|hitting|having|running into)")
_NOT_A_BARE_VERB = ("ing", "ed", "ly", "s")


class Verdict(NamedTuple):
    kind: Kind
    negated: bool = False


def plain(clause: str) -> str:
    """The form that the cues are written for."""
    words = " ".join(clause.lower().replace("\u2019", "'").replace("*", "").split()).strip(" .!,;:_")
    return _CONTRACTION.sub(lambda found: _SPELT_OUT[found[0]], words)


def is_imperative(text: str) -> bool:
    """Whether `text`, in plain form, starts with a verb that gives an order."""
    first, second, third, *_ = [*text.split(" ", 3), "", ""]
    if second in lexicon.AUXILIARIES or second == "of":
        return False
    if first in ("do", "have"):
        return bool(second) and second not in ("you", "i", "we", "they")
    if first in lexicon.NOUN_VERBS and second not in lexicon.FUNCTION_WORDS:
        return bool(second) and third not in lexicon.AUXILIARIES and not second.endswith("ed")
    if first in lexicon.VERBS:
        return True
    if first.endswith("ly") and second in lexicon.VERBS:
        return True
    is_unknown = first.isalpha() and first not in lexicon.FUNCTION_WORDS and not first.endswith(_NOT_A_BARE_VERB)
    has_object = second in ("the", "all", "every", "each", "any", "my", "our", "everything")
    return is_unknown and has_object and first not in lexicon.IRREGULAR_FORMS and not rule_cues.DESCRIBES.search(text)


def classify(clause: str) -> Verdict | None:
    text = plain(clause)
    request = _without_politeness(text)
    is_request = request != text
    if is_request and request.startswith("did not "):
        request = f"do{request[3:]}"  # "I would appreciate it if you did not"
    is_question = text.endswith("?") or bool(cues.QUESTION.match(text))
    request = request.rstrip("? ").removesuffix("please").rstrip(", ")
    if cues.SMALL_TALK.match(request) and not rule_cues.STATED_LIMIT.search(request):
        return None
    if is_question and not is_request:
        return Verdict("question") if " " in text else None
    verdict = _directive(request)
    if verdict == Verdict("constraint") and rule_cues.CODE_SUBJECT.search(clause):
        return Verdict("task")
    if verdict is None and cues.CONDITION.match(request):
        verdict = _conditional(request)
    if verdict is None and is_request and " " in request and not text.startswith(("just", "also")):
        return Verdict("task")
    if verdict is None and cues.FACT.match(text) and cues.SPECIFIC.search(clause):
        return Verdict("fact", bool(cues.NEGATION.search(text)))
    return verdict


def _without_politeness(text: str) -> str:
    while polite := cues.POLITE_REQUEST.match(text):
        text = text[polite.end() :]
    if text.startswith("let us ") and not cues.DECISION.match(text) and not cues.SMALL_TALK.match(text):
        return text.removeprefix("let us ")
    return text


def _conditional(text: str) -> Verdict | None:
    """An order under a condition stands for as long as the condition can arise, which makes it a rule."""
    comma = _MAIN_CLAUSE.search(text)
    condition, rest = (text[: comma.start()], text[comma.end() :]) if comma else text.partition(", ")[::2]
    rest = _without_politeness(rest.removeprefix("then "))
    verdict = Verdict("task") if rest in lexicon.VERBS else _directive(rest)
    if verdict is None or cues.SMALL_TALK.match(rest):
        return None
    is_courtesy = condition.startswith(
        (
            "if possible",
            "if you can",
            "if you could",
            "if so",
            "if that",
            "if it is",
            "after ",
            "once ",
            "for ",
            "in ",
            "on ",
        )
    )
    if verdict.kind == "task" and not is_courtesy and not cues.WISH.match(rest):
        return Verdict("constraint")
    return verdict


def _directive(text: str) -> Verdict | None:
    if standing := _STANDING_OPENER.match(text):
        verdict = _directive(_without_politeness(text[standing.end() :]))
        return Verdict("constraint", verdict.negated) if verdict else None
    if cues.REPORTED.search(text) or rule_cues.HEARSAY.match(text):
        return None
    if rule_cues.INSISTENCE.match(text) and not (text.startswith("only") and _only_describes(text)):
        return Verdict("constraint", _is_negated(text))
    if rule_cues.PROHIBITION.match(text):
        return Verdict("constraint", True)
    if cues.DECISION.search(text):
        return Verdict("decision", _is_negated(text))
    if text.startswith(("if ", "even if ")) or (cues.CONDITION.match(text) and ", " in text):
        return None
    return _statement(text) or _request(text)


def _statement(text: str) -> Verdict | None:
    """A rule in the form of a statement about how things are or have to be."""
    if rule_cues.BANNED_STATE.search(text) or rule_cues.FORBIDDING_INABILITY.search(text):
        return Verdict("constraint", True)
    is_limit = rule_cues.STATED_LIMIT.search(text) and not rule_cues.PAST.search(text)
    if is_limit or _obliges(text) or rule_cues.REQUIRED_STATE.search(text):
        return Verdict("constraint", _is_negated(text))
    if rule_cues.NO_SUCH.match(text):
        is_gated = any(word in text for word in (" without ", " unless ", " until ")) and not rule_cues.PAST.search(
            text
        )
        if is_gated or not rule_cues.DESCRIBES.search(text):
            return Verdict("constraint", True)
    if text.endswith(" only") and not rule_cues.DESCRIBES.search(text):
        return Verdict("constraint")
    return None


def _request(text: str) -> Verdict | None:
    """A request is a task, unless it says how, when or within what bounds."""
    if is_imperative(text) and " " in text and not _COMPLAINT.match(text):
        if rule_cues.ENQUIRY.match(text) and not text.startswith(("ask", "stop", "warn")):
            return Verdict("task")
        qualifiers = (rule_cues.RESTRICTION, cues.STANDING, rule_cues.LIMIT)
        is_rule = rule_cues.MANNER.match(text) or any(cue.search(text) for cue in qualifiers)
        return Verdict("constraint" if is_rule else "task")
    if cues.WISH.match(text):
        return Verdict("constraint" if rule_cues.LIMIT.search(text) else "task")
    return None


def _only_describes(text: str) -> bool:
    return not is_imperative(text.removeprefix("only ")) and bool(
        rule_cues.DESCRIBES.search(text) or text.endswith("s")
    )


def _obliges(text: str) -> bool:
    if not rule_cues.OBLIGATION.search(text) or rule_cues.SURMISE.search(text) or rule_cues.EXPECTATION.search(text):
        return False
    # "I need to change my flight" is the task itself, and "we must never lose an order" is a rule.
    if cues.WISH.match(text):
        return _is_negated(text) or text.startswith("we must") or " always " in text or " only " in text
    return True


def _is_negated(text: str) -> bool:
    return bool(cues.NEGATION.search(text))
