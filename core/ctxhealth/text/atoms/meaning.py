"""What a sentence says about each thing that it names: do it, do not, not yet, at most so much."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntFlag

from ctxhealth.text.atoms import lexicon
from ctxhealth.text.atoms.tokens import Mark, Token, concept, is_quantity, tokenize

# How far ahead to look for the verb that shows a new clause: a subject is rarely longer.
_SUBJECT_LENGTH = 5
# How far ahead to look for the "or" that shows a list.
_LIST_LENGTH = 24

_NEGATORS = frozenset({Mark.NOT, Mark.NO, Mark.BAN})
_FORCES = frozenset({Mark.MUST, Mark.NEED, Mark.ONLY, Mark.MAX, Mark.MIN, Mark.BAN})
_OPENERS = _NEGATORS | {Mark.MUST, Mark.NEED, Mark.ONLY, Mark.MAY, Mark.WAIVE, Mark.MAX, Mark.MIN}
_PAST = frozenset({"did", "was", "were", "has", "have", "had", "could"})
_ANAPHORS = frozenset({"it", "them", "they", "those", "there"})
_FILLERS = frozenset({"and", "also", "that", "to", "just", ","})


class Stance(IntFlag):
    WANTED = 1
    BANNED = 2
    HELD = 4  # Not until something else has happened.
    WAIVED = 8
    AT_MOST = 16
    AT_LEAST = 32
    ANY = WANTED | BANNED | HELD


@dataclass(slots=True)
class Meaning:
    stances: dict[str, Stance] = field(default_factory=dict)
    # The concepts named in a clause that gives an order, as opposed to one that tells what happened.
    ordered: set[str] = field(default_factory=set)
    permitted: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    actions: set[str] = field(default_factory=set)
    marks: set[str] = field(default_factory=set)


def read(sentence: str) -> Meaning:
    meaning = Meaning()
    has_force = False
    antecedents: list[str] = []
    for clause in _clauses(tokenize(sentence)):
        keys = {token.key for token in clause}
        # "The user wants the tests run, and the log attached": the first verb governs what follows.
        has_force = _gives_order(clause, keys) or (has_force and not _narrates(clause))
        is_permission = Mark.MAY in keys and not keys & (_NEGATORS | {Mark.ONLY, Mark.LESS, Mark.MAX})
        previous = ""
        for token, stance in zip(clause, _stances(clause, keys), strict=True):
            if token.word in _ANAPHORS:
                for key in antecedents:
                    meaning.stances[key] |= stance
                antecedents = []
            if isinstance(token.key, Mark):
                meaning.marks.add(token.key)
            elif token.key:
                meaning.stances[token.key] = meaning.stances.get(token.key, Stance(0)) | stance
                if is_permission:
                    meaning.permitted.add(token.key)
                elif has_force:
                    meaning.ordered.add(token.key)
                if token.is_name:
                    meaning.names.add(token.key)
                if token.word in lexicon.VERBS and previous not in lexicon.DETERMINERS:
                    meaning.actions.add(token.key)
            previous = token.word
        # "The cache is shared; never clear it". What already stands under a ban is not what "it" brings back.
        antecedents = [] if keys & _NEGATORS else [key for key in keys if key in meaning.stances]
    return meaning


def _clauses(tokens: list[Token]) -> Iterator[list[Token]]:
    clause: list[Token] = []
    has_verb = is_dependent = False
    for index, token in enumerate(tokens):
        if token.word == "(" or token.word == ")":
            continue
        if token.key == Mark.BREAK or (token.word == ":" and has_verb and _opens_clause(tokens, index)):
            ends = has_verb or token.word == ";"
        elif token.word == "," and is_dependent:
            ends = is_dependent = has_verb = False
        else:
            ends = token.word in (",", "and") and has_verb and _opens_clause(tokens, index)
        if ends:
            if clause:
                yield clause
            clause, has_verb, is_dependent = [], False, False
            continue
        if not clause and token.key in (Mark.IF, Mark.BEFORE, Mark.UNTIL, Mark.AFTER):
            is_dependent = True
        clause.append(token)
        has_verb = has_verb or token.key in _OPENERS or token.word in lexicon.AUXILIARIES or _is_verb(token.word)
    if clause:
        yield clause


def _is_verb(word: str) -> bool:
    return word in lexicon.VERBS or word.endswith("ed") or word in lexicon.IRREGULAR_FORMS


def _opens_clause(tokens: list[Token], index: int) -> bool:
    """Whether the comma, colon or "and" at `index` starts a new clause rather than another item of a list."""
    ahead = tokens[index + 1 : index + 1 + _LIST_LENGTH]
    while ahead and ahead[0].word in _FILLERS and not ahead[0].key:
        del ahead[0]
    if not ahead or ahead[0].word in ("or", "nor", "ever"):
        return False
    if ahead[0].key in _OPENERS or ahead[0].word in lexicon.PRONOUNS or ahead[0].word in lexicon.AUXILIARIES:
        return True
    if tokens[index].word == ":":
        return False
    if _is_verb(ahead[0].word):
        has_object = len(ahead) > 1 and ahead[1].word not in (",", "and", "or")
        is_list = tokens[index].word == "," and any(token.word in ("or", "nor") for token in ahead)
        return has_object and not is_list
    for token in ahead[:_SUBJECT_LENGTH]:
        if token.word in (",", "and", "or", "that") or token.key in (Mark.BREAK, Mark.IF, Mark.UNTIL):
            return False
        if token.word in lexicon.AUXILIARIES or token.key in _OPENERS:
            return True
    return False


def _narrates(clause: list[Token]) -> bool:
    return any(
        token.word in _PAST or token.word in ("agent", "assistant") or token.word.endswith("ed") for token in clause[:3]
    )


def _gives_order(clause: list[Token], keys: set[str]) -> bool:
    if keys & _FORCES:
        return True
    for index, token in enumerate(clause):
        if token.key in (Mark.NOT, Mark.NO):
            if token.key == Mark.NO or token.word == "never":
                return Mark.MAY in keys or not any(other.word in _PAST for other in clause)
            return index == 0 or clause[index - 1].word not in _PAST
    starts = [0, *(index + 1 for index, token in enumerate(clause[:-1]) if token.word in (":", ",", "to"))]
    if any(clause[start].word in lexicon.VERBS for start in starts):
        return True
    return not any(token.word in _PAST or token.word.endswith("ed") for token in clause) or "be" in {
        token.word for token in clause
    }


def _stances(clause: list[Token], keys: set[str]) -> list[Stance]:
    if Mark.WAIVE in keys or _is_double_negative(clause):
        return [Stance.WAIVED] * len(clause)
    pivot, main, dependent = _divide(clause)
    stances = [Stance.WANTED] * len(clause)
    is_negative = _negate(clause, main, stances)
    main_keys = {clause[index].key for index in main}
    approval = concept("approval")
    is_held = False
    if pivot in (Mark.WITHOUT, Mark.UNTIL, Mark.BEFORE, Mark.EXCEPT) and is_negative:
        _assign(stances, main, Stance.BANNED | Stance.HELD)
    elif pivot == Mark.BEFORE or (pivot == Mark.UNTIL and not is_negative):
        _assign(stances, dependent, Stance.HELD if pivot == Mark.BEFORE else Stance.ANY)
        is_held = pivot == Mark.UNTIL
    elif pivot in (Mark.WITHOUT, Mark.RATHER, Mark.EXCEPT):
        _assign(stances, dependent, Stance.BANNED)
        if pivot != Mark.RATHER:
            _assign(stances, main, Stance.WANTED | Stance.BANNED)
    elif pivot in (Mark.IF, Mark.AFTER):
        _assign(stances, dependent, Stance.ANY)
        is_held = not is_negative and (Mark.ONLY in main_keys or pivot == Mark.AFTER or approval in keys)
    elif not is_negative:
        is_held = approval in keys or Mark.FIRST in keys
    if is_held:
        for index in main:
            stances[index] |= Stance.HELD
    _bound(clause, stances, is_negative)
    return stances


def _assign(stances: list[Stance], indexes: range, stance: Stance) -> None:
    stances[indexes.start : indexes.stop] = [stance] * len(indexes)


def _is_double_negative(clause: list[Token]) -> bool:
    return any(
        token.key in (Mark.NOT, Mark.NO)
        and any(other.key == Mark.BAN for other in clause[index + 1 : index + 3])
        and clause[index + 1].word not in ("skip", "omit", "leave", "exclude")
        and (clause[index + 1].key == Mark.BAN or clause[index + 1].word == "longer")
        for index, token in enumerate(clause)
    )


def _divide(clause: list[Token]) -> tuple[str, range, range]:
    """The word that joins a dependent part to the main part, and the positions of each."""
    size = len(clause)
    for index, token in enumerate(clause):
        if token.key in (Mark.BEFORE, Mark.AFTER) and _quantity_after(clause, index) is not None:
            continue
        if token.key in (Mark.WITHOUT, Mark.UNTIL, Mark.BEFORE, Mark.AFTER, Mark.IF, Mark.RATHER, Mark.EXCEPT):
            comma = next((at for at in range(index, size) if clause[at].word == ","), size)
            if comma < size and (index == 0 or not any(other.key for other in clause[:index])):
                return token.key, range(comma, size), range(comma)
            return token.key, range(index), range(index, size)
    return "", range(size), range(0)


def _negate(clause: list[Token], main: range, stances: list[Stance]) -> bool:
    negators = [index for index in main if clause[index].key in _NEGATORS]
    if not negators:
        return False
    first = negators[0]
    token = clause[first]
    if token.key != Mark.BAN and any(clause[index].key == Mark.BAN and index == first + 1 for index in negators):
        return False  # "Never skip the tests" asks for them.
    _assign(stances, main, Stance.BANNED)
    follows_subject = any(other.word in lexicon.AUXILIARIES for other in clause[max(first - 2, 0) : first])
    if token.key == Mark.NOT and not follows_subject and first + 1 < len(clause):
        is_contrast = token.word == "not" and clause[first + 1].word != "to"
        _assign(stances, range(main.start, first), Stance.WANTED if is_contrast else Stance.ANY)
    elif token.key == Mark.NO:
        _assign(stances, range(main.start, first), Stance.ANY)
    return True


def _quantity_after(clause: list[Token], index: int) -> int | None:
    return next((at for at in range(index + 1, min(index + 5, len(clause))) if is_quantity(clause[at].key)), None)


def _bound(clause: list[Token], stances: list[Stance], is_negative: bool) -> None:
    """Give each quantity its direction, so that "not over 5", "under 5" and "5 at most" agree."""
    quantities = [index for index, token in enumerate(clause) if is_quantity(token.key)]
    if not quantities:
        return
    bounds: dict[int, Stance] = {}
    for index, token in enumerate(clause):
        if token.key in (Mark.LESS, Mark.BEFORE, Mark.BY, Mark.MORE, Mark.AFTER, Mark.UNTIL):
            if (at := _quantity_after(clause, index)) is not None:
                is_upper = token.key not in (Mark.MORE, Mark.AFTER)
                bounds[at] = Stance.AT_MOST if is_upper != is_negative else Stance.AT_LEAST
        elif token.key in (Mark.MAX, Mark.MIN):
            following = _quantity_after(clause, index)
            at = following if following is not None else min(quantities, key=lambda other: abs(other - index))
            bounds.setdefault(at, Stance.AT_MOST if token.key == Mark.MAX else Stance.AT_LEAST)
    if bounds:
        stances[:] = [bounds.get(index, Stance.ANY) for index in range(len(clause))]
