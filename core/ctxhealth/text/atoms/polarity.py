"""What one clause says about each thing that it names: do it, do not, not yet, at most so much."""

from enum import IntFlag

from ctxhealth.text.atoms import lexicon
from ctxhealth.text.atoms.tokens import Mark, Token, concept, is_quantity

NEGATORS = frozenset({Mark.NOT, Mark.NO, Mark.BAN})
# A number follows its "under" or "at most" closely: "under a total of $5".
_QUANTITY_DISTANCE = 5


class Stance(IntFlag):
    WANTED = 1
    BANNED = 2
    HELD = 4  # Not until something else has happened.
    WAIVED = 8
    AT_MOST = 16
    AT_LEAST = 32
    ANY = WANTED | BANNED | HELD


def token_stances(clause: list[Token]) -> list[Stance]:
    keys = {token.key for token in clause}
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
            # "A hotel without stairs" is also "no hotel with stairs".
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
        if token.key in (Mark.BEFORE, Mark.AFTER, Mark.MORE) and _quantity_after(clause, index) is not None:
            continue
        if token.word == "over" and any(other.word.startswith("prefer") for other in clause[:index]):
            return Mark.RATHER, range(index), range(index, size)
        if token.key in (Mark.WITHOUT, Mark.UNTIL, Mark.BEFORE, Mark.AFTER, Mark.IF, Mark.RATHER, Mark.EXCEPT):
            comma = next((at for at in range(index, size) if clause[at].word == ","), size)
            if comma < size and (index == 0 or not any(other.key for other in clause[:index])):
                return token.key, range(comma, size), range(comma)
            return token.key, range(index), range(index, size)
    return "", range(size), range(0)


def _negate(clause: list[Token], main: range, stances: list[Stance]) -> bool:
    negators = [index for index in main if clause[index].key in NEGATORS]
    if not negators:
        return False
    first = negators[0]
    token = clause[first]
    if token.key != Mark.BAN and any(clause[index].key == Mark.BAN and index == first + 1 for index in negators):
        return False  # "Never skip the tests" asks for them.
    _assign(stances, main, Stance.BANNED)
    follows_subject = any(other.word in lexicon.AUXILIARIES for other in clause[max(first - 2, 0) : first])
    if token.key == Mark.NOT and not follows_subject and first + 1 < len(clause) and clause[first + 1].word != "be":
        is_contrast = token.word == "not" and clause[first + 1].word != "to"
        _assign(stances, range(main.start, first), Stance.WANTED if is_contrast else Stance.ANY)
    elif token.key == Mark.NO:
        _assign(stances, range(main.start, first), Stance.ANY)
    return True


def _quantity_after(clause: list[Token], index: int) -> int | None:
    return next(
        (
            at
            for at in range(index + 1, min(index + 1 + _QUANTITY_DISTANCE, len(clause)))
            if is_quantity(clause[at].key)
        ),
        None,
    )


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
