"""Whether a later text finishes a task or answers a question."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from ctxhealth.handover.atoms import Atom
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

_DONE = Phrases(r"""
(?:has|have)(?: now| just| already| \w+ly)* been(?: \w+ly)? (?:\w+ed|sent|done|made|paid|written|built|set|run)
^(?:done\W+)?(?:i|we)(?: have)?(?: now| just| already| \w+ly)* (?:\w+ed|sent|made|paid
    |wrote|written|built|set|ran|bought)
(?:is|are|was|were)(?: now| all| \w+ly)* (?:done|complete|finished|fixed|ready|resolved|sorted|booked|cancell?ed|sent)
(?:is|are) now \w+ed|^(?:done|finished|completed|fixed|resolved)
""")
_NOT_DONE = Phrases(r"""
not|never|unable|failed|tried|attempted|started|begun|will|would|once|if|when|until|yet|partly|partially|half|almost
nearly|except|but|some of|looked|asked|wanted|needed|planned|noted|received
""")
_DEFERRAL = Phrases(r"""
let me|i will|i (?:would )?need|not sure|do not know|can not (?:tell|say|find)|unable|(?:one|a) moment|please provide
to be decided|still open|have to check|looking into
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


def reports_done(sentence: str) -> bool:
    words = plain(sentence)
    return _DONE.occur_in(words) and not _NOT_DONE.occur_in(words)


def finishes(report: str, task: Atom) -> bool:
    """Whether a sentence that `reports_done` is about this task, and about all of it."""
    wanted, said = claim_of(task.text), claim_of(report)
    if not wanted.ids <= said.ids or not _covers(said, wanted, _TASK_SHARE):
        return False
    if any(said.values.get(sort, values) != values for sort, values in wanted.values.items()):
        return False
    tokens = tokenize(report)
    verb = next((token for token in tokenize(task.text) if token.word in lexicon.VERBS and keys_of(token.word)), None)
    return verb is None or any(token.key in (verb.key, concept("done")) for token in tokens)


def answers(sentence: str, question: Atom, *, is_next: bool) -> bool:
    """`is_next` means that the sentence opens the reply to the question."""
    words = plain(sentence)
    if _DEFERRAL.occur_in(words):
        return False
    return (is_next and _YES_OR_NO.occur_in(words)) or _covers(
        claim_of(sentence), claim_of(question.text), _QUESTION_SHARE
    )


def _covers(said: Claim, wanted: Claim, share: float) -> bool:
    keys = wanted.keys - keys_of("open question help")
    return bool(keys) and len(keys & said.keys) >= share * len(keys)
