"""Whether a later text finishes a task or answers a question."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import dropwhile, islice, takewhile

from ctxhealth.handover.atoms import Atom, Kind
from ctxhealth.handover.claims import Claim, claim_of, keys_of
from ctxhealth.text.atoms import cues, lexicon
from ctxhealth.text.atoms.extraction import LONGEST_SENTENCE
from ctxhealth.text.atoms.kinds import plain
from ctxhealth.text.atoms.patterns import Phrases
from ctxhealth.text.atoms.splitting import units
from ctxhealth.text.atoms.tokens import concept, tokenize

# A reply says what was done near its start.
_SENTENCES_READ = 30
# Of the words of a task or a question, the share that a report or an answer repeats.
_TASK_SHARE, _QUESTION_SHARE = 0.6, 0.5

_LONGEST_ANSWER = 60
# Verbs that lead up to what is asked for.
_PRELIMINARIES = "proceed go ahead help like want need try look hope make get let process continue confirm do have"
_DETERMINERS = frozenset({"the", "a", "an", "my", "our", "this", "that", "these", "those", "both"})

_DONE = Phrases(r"""
(?:has|have)(?: now| just| already| \w+ly)* been(?: \w+ly)? (?:\w+ed|sent|done|made|paid|written|built|set|run)
^(?:done\W+)?(?:i|we)(?: have)?(?: now| just| already| \w+ly)* (?:\w+ed|sent|made|paid
    |wrote|written|built|set|ran|bought)
(?:is|are|was|were)(?: now| all| \w+ly)* (?:done|complete|finished|fixed|ready|resolved|sorted|booked|cancell?ed|sent
    |written|merged|deployed)
(?:is|are) now \w+ed
^(?:done|finished|completed|resolved)
^(?:\w+ed|sent|wrote|built) (?:the|your|an?)
""")
_NOT_DONE = Phrases(r"""
not|never|unable|failed|tried|attempted|started|begun|will|would|once|if|when|until|yet|partly|partially|half|almost
nearly|except|but|some of|looked|asked|wanted|needed|planned|noted|received
""")
# "It can be returned, as it has been delivered" reports no return.
_ASIDE = re.compile(r", which [^,]*,?|\b(?:as (?:it|they)|because|since) [^,]*")
_SHORTFALL = Phrases(r"not|only|still|yet|fail\w*|revert\w*|rolled back|undid|remain\w*")
_ONLY_DONE = Phrases(r"^(?:all |that is |it is )?(?:done|finished)$")
_SECRET = Phrases(r"pass(?:word|phrase|code)|pin|secret|token|api key|cvv|(?:security|verification|one-time) code")
_THANKS = Phrases(r"^(?:thanks?|thank you|bye|goodbye|hello|hi)")
_PROPOSAL = Phrases(r"^(?:shall|should) (?:i|we) (?!proceed|go ahead|continue)\w+")
_OPEN_QUESTION = Phrases(r"^(?:which|what|where|when|who|how (?:many|much|long|often))")
_DEFERRAL = Phrases(r"""
let me|i will|i (?:would )?need|not sure|do not know|can not (?:tell|say|find)|unable|(?:one|a) moment|please provide
hang on|hold on|to be decided|still open|have to check|looking into
""")
_YES_OR_NO = Phrases(r"^(?:yes|no|yep|nope|sure|certainly|unfortunately|of course)")


def is_labelled(atom: Atom) -> bool:
    """A question that is written down as open outlasts the next reply."""
    label = cues.LABEL.match(atom.text)
    return bool(label and cues.LABEL_KINDS["question"].match(label[1]))


def assertions(text: str) -> Iterator[str]:
    for unit in islice(units(text), _SENTENCES_READ):
        sentence = text[unit.start : unit.end]
        if not unit.is_quoted and len(sentence) <= LONGEST_SENTENCE and not sentence.endswith("?"):
            yield sentence


def what_is_done(sentence: str) -> str:
    """The part of a sentence that reports something done, if any. What follows "but" may be about something else."""
    report, _, rest = _ASIDE.sub("", sentence).partition(", but ")
    words = plain(report)
    is_done = _DONE.occur_in(words) and not _NOT_DONE.occur_in(words) and not _SHORTFALL.occur_in(plain(rest))
    return report if is_done else ""


def says_only_done(sentence: str) -> bool:
    return _ONLY_DONE.occur_in(plain(sentence))


def finishes(report: str, task: Atom) -> bool:
    """Whether what `what_is_done` found is about this task, and about all of it."""
    wanted, said = claim_of(task.text), claim_of(report)
    if not wanted.ids <= said.ids:
        return False
    if any(said.values.get(sort, values) != values for sort, values in wanted.values.items()):
        return False
    reported = {token.key for token in tokenize(report)}
    action, thing, is_single = _action(task.text)
    if action in reported and is_single and thing <= reported:
        return True
    if not _covers(said, wanted, _TASK_SHARE if action else 1) or not thing <= reported:
        return False
    return not action or bool(reported & {action, concept("done")}) or _ONLY_DONE.occur_in(plain(report).split()[0])


def _action(task: str) -> tuple[str, set[str], bool]:
    """What is to be done, the words of the thing that it is done to, and whether that is all that is asked."""
    tokens = tokenize(task)
    for at, token in enumerate(tokens):
        if token.key and token.key not in _preliminaries() and token.key in _verbs():
            after = dropwhile(lambda each: each.word in _DETERMINERS, tokens[at + 1 :])
            phrase = takewhile(lambda each: each.word not in lexicon.FUNCTION_WORDS and each.word.isalnum(), after)
            thing = set(keys_of(" ".join(each.word for each in phrase)))
            rest = {each.word for each in tokens[at + 1 :]}
            is_single = rest.isdisjoint(("and", "all", "every", "everything", "each", "then"))
            return token.key, thing, is_single and bool(thing or claim_of(task).keys <= {token.key, *_preliminaries()})
    return "", set(), False


@cache
def _verbs() -> frozenset[str]:
    return frozenset(map(concept, lexicon.VERBS))


@cache
def _preliminaries() -> frozenset[str]:
    return frozenset(map(concept, _PRELIMINARIES.split()))


def defers(text: str) -> bool:
    """Whether a reply only asks for time."""
    return len(text) <= _LONGEST_ANSWER and _DEFERRAL.occur_in(plain(text))


def gives_secret(text: str, question: Atom) -> bool:
    """Nothing gives a bare password away but the question that it answers."""
    return len(text.split()) == 1 and _SECRET.occur_in(plain(question.text))


def bare_reply(text: str, statements: list[str], question: Atom) -> str:
    """The part of a reply that may be a short answer: all of it, or an opening sentence that no statement holds."""
    if not statements:
        return text
    opening = next((text[unit.start : unit.end] for unit in units(text)), "")
    is_taken = any(said in opening or opening in said for said in statements)
    # "No. Use the other one" qualifies its own answer, and "Sure. Here it is" gives none.
    return "" if is_taken or gives_secret(opening, question) or _YES_OR_NO.occur_in(plain(opening)) else opening


def short_answer(text: str, question: Atom) -> Kind | None:
    """What a reply such as "Frankfurt." is, which says nothing without its question."""
    words, asked = plain(text), plain(question.text)
    if not words or len(text) > _LONGEST_ANSWER or "?" in text or defers(text) or _THANKS.occur_in(words):
        return None
    if _PROPOSAL.occur_in(asked) and (_YES_OR_NO.occur_in(words) or keys_of(text) & keys_of(asked)):
        return "decision"
    return "fact" if _OPEN_QUESTION.occur_in(asked) and keys_of(text) and not _YES_OR_NO.occur_in(words) else None


def answers(sentence: str, question: Atom, *, is_next: bool) -> bool:
    """`is_next` means that the sentence opens the reply to the question."""
    words = plain(sentence)
    if _DEFERRAL.occur_in(words):
        return False
    said = claim_of(sentence)
    # "It listens on 8080" need not repeat the question.
    is_direct = bool(said.values or said.ids) and len(sentence) <= _LONGEST_ANSWER
    if is_next and (_YES_OR_NO.occur_in(words) or (is_direct and _OPEN_QUESTION.occur_in(plain(question.text)))):
        return True
    return _covers(said, claim_of(question.text), _QUESTION_SHARE)


def _covers(said: Claim, wanted: Claim, share: float) -> bool:
    keys = wanted.keys - keys_of("open question help")
    return bool(keys) and len(keys & said.keys) >= share * len(keys)
