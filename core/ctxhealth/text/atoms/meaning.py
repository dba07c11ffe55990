"""A sentence as a set of concepts, each with what is said about it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from ctxhealth.text.atoms import lexicon
from ctxhealth.text.atoms.polarity import NEGATORS, Stance, token_stances
from ctxhealth.text.atoms.tokens import Mark, Token, tokenize

# How far ahead to look for the verb that shows a new clause: a subject is rarely longer.
_SUBJECT_LENGTH = 5
# How far ahead to look for the "or" that shows a list.
_LIST_LENGTH = 24

_FORCES = frozenset({Mark.MUST, Mark.NEED, Mark.ONLY, Mark.MAX, Mark.MIN, Mark.BAN})
_OPENERS = NEGATORS | {Mark.MUST, Mark.NEED, Mark.ONLY, Mark.MAY, Mark.WAIVE, Mark.MAX, Mark.MIN}
_PAST = frozenset({"did", "was", "were", "has", "have", "had", "could"})
_ANAPHORS = frozenset({"it", "them", "they", "those", "there"})
_WILLING = frozenset({"willing", "comfortable", "option", "like"})
_HABITS = frozenset({"to", "eat", "drink", "accept", "use", "work", "fly"})
_OUTCOMES = frozenset({"failed", "succeeded", "was", "were"})
_FILLERS = frozenset({"and", "also", "that", "to", "just", ","})


@dataclass(slots=True)
class Meaning:
    stances: dict[str, Stance] = field(default_factory=dict)
    # The concepts named in a clause that gives an order, as opposed to one that tells what happened.
    ordered: set[str] = field(default_factory=set)
    # Those of them that a word such as "must" or "never" governs, and not merely the present tense.
    insisted: set[str] = field(default_factory=set)
    permitted: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    actions: set[str] = field(default_factory=set)
    # The concepts that directly follow another, as the head of a compound does.
    modified: set[str] = field(default_factory=set)
    # The concepts of each action and its objects.
    groups: list[set[str]] = field(default_factory=list)
    marks: set[str] = field(default_factory=set)


def read(sentence: str) -> Meaning:
    meaning = Meaning()
    has_force = False
    antecedents: set[str] = set()
    for clause in _clauses(_with_particles(tokenize(sentence))):
        keys = {token.key for token in clause}
        concepts = {key for key in keys if key and not isinstance(key, Mark)}
        meaning.marks |= keys - concepts
        groups = _groups(clause)
        for token, stance in zip(clause, token_stances(clause), strict=True):
            if token.key in concepts:
                meaning.stances[token.key] = meaning.stances.get(token.key, Stance(0)) | stance
            elif token.word in _ANAPHORS and antecedents:
                meaning.stances |= {key: meaning.stances[key] | stance for key in antecedents}
                groups = [group | antecedents for group in groups]
                antecedents = set()
        meaning.groups += filter(None, groups)
        # "The user wants the tests run, and the log attached": the first verb governs what follows.
        has_force = not _reports_absence(clause) and (_gives_order(clause) or (has_force and not _narrates(clause)))
        if Mark.MAY in keys and not keys & (NEGATORS | {Mark.ONLY, Mark.LESS, Mark.MAX, Mark.AFTER}):
            meaning.permitted |= concepts
        elif has_force:
            meaning.ordered.update(*groups)
            if meaning.marks & (_FORCES | NEGATORS) or _has_command(clause):
                meaning.insisted.update(*groups)
        _note_roles(clause, concepts, meaning)
        # "The cache is shared; never clear it". What already stands under a ban is not what "it" brings back.
        antecedents = set() if keys & NEGATORS else concepts
    return meaning


def _with_particles(tokens: list[Token]) -> list[Token]:
    """Mark the "out" of "keep my name out of it", and the "stop" of "stop asking", as the bans that they are."""
    verb = -_SUBJECT_LENGTH - 2
    for index, token in enumerate(tokens):
        if token.word in ("keep", "kept", "keeping", "leave", "left", "leaving", "steer"):
            verb = index
        elif token.word in ("out", "off", "away", "clear") and index - verb <= _SUBJECT_LENGTH + 1:
            if not token.key or tokens[verb].word == "steer":
                tokens[index] = Token(token.word, Mark.BAN)
        elif token.word == "stop" and any(other.word.endswith("ing") for other in tokens[index + 1 : index + 2]):
            tokens[index] = Token(token.word, Mark.BAN)
    return tokens


def _note_roles(clause: list[Token], concepts: set[str], meaning: Meaning) -> None:
    for previous, token in pairwise([Token("", ""), *clause]):
        if token.key not in concepts:
            continue
        if token.is_name:
            meaning.names.add(token.key)
        if previous.key in concepts and previous.key not in meaning.actions:
            meaning.modified.add(token.key)
        elif token.word in lexicon.VERBS and previous.word not in lexicon.DETERMINERS:
            meaning.actions.add(token.key)


def _groups(clause: list[Token]) -> list[set[str]]:
    """Two groups for "not to read the log or change the schema", but one for "not to read or change the log"."""
    groups: list[set[str]] = [set()]
    for index, token in enumerate(clause):
        if token.word in ("or", "nor", ",") and 0 < index < len(clause) - 2:
            before, after, second = clause[index - 1], clause[index + 1], clause[index + 2]
            if not _is_action(before.word) and _is_action(after.word) and second.word in lexicon.DETERMINERS:
                groups.append(set())
        elif token.key and not isinstance(token.key, Mark):
            groups[-1].add(token.key)
    return groups


def _is_action(word: str) -> bool:
    return _is_verb(word) or word.endswith("ing")


def _clauses(tokens: list[Token]) -> Iterator[list[Token]]:
    clause: list[Token] = []
    has_verb = is_dependent = is_reason = False
    for index, token in enumerate(tokens):
        if token.word == "(" or token.word == ")":
            continue
        if token.word == "," and is_reason:
            ends, is_reason = True, False
        elif token.key == Mark.BREAK or (token.word == ":" and has_verb and _opens_clause(tokens, index)):
            ends = has_verb or token.word == ";"
            is_reason = token.word in ("because", "since", "although")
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


def _reports_absence(clause: list[Token]) -> bool:
    """Whether, like "it did not restart" and "there were no errors", the clause only tells how things are."""
    for index, token in enumerate(clause):
        if token.key in (Mark.NOT, Mark.NO):
            before = clause[index - 1].word if index else ""
            after = clause[index + 1 :]
            if any(other.key in (Mark.MUST, Mark.MAY, Mark.NEED) or other.word in _WILLING for other in after):
                return False
            if token.key == Mark.NO:
                return before in ("was", "were", "had", "found") or any(other.word in _PAST for other in after[:4])
            return before in _PAST or (before in ("does", "is") and bool(after) and after[0].word not in _HABITS)
    return False


def _gives_order(clause: list[Token]) -> bool:
    if any(token.key in _FORCES or token.key in NEGATORS for token in clause):
        return True
    if any(token.word in ("assistant", "agent") for token in clause[:2]):
        return False
    return _has_command(clause) or not any(token.word in _PAST or token.word.endswith("ed") for token in clause)


def _has_command(clause: list[Token]) -> bool:
    if clause[0].word in lexicon.VERBS:
        return not any(token.word in _OUTCOMES for token in clause)
    return any(
        previous.word == ":" or (previous.word in (",", "to", "be", "are", "is") and _is_verb(token.word))
        for previous, token in pairwise(clause)
    )
