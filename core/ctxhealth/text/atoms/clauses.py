"""Taking a sentence apart into clauses that each stand alone."""

from collections.abc import Iterator
from itertools import islice

from ctxhealth.text.atoms import cues, lookalikes, rule_cues
from ctxhealth.text.atoms.distribution import NEGATIVE_HEAD
from ctxhealth.text.atoms.kinds import classify, is_imperative, plain
from ctxhealth.text.atoms.patterns import Cue, Phrases

# Enough of what follows a joint to see how it starts.
_LOOKAHEAD = 120
# A sentence with more commas and conjunctions than this is a list of data, and each costs time to weigh.
_JOINTS = 16

JOINT = Cue(
    r"(?=[ ,;:)—])(?:; | ?— ?| [-\u2013]{1,2} |: | \(|\)[,.]? "
    r"|,? (?:and then|and|but|so|though|although|however|because|since|then),? |, )"
)
_STRONG_JOINT = Cue(r"[;—\u2013)]| -|because")
_ALTERNATIVE = Cue(r" n?or ")
_NEW_CLAUSE = Phrases(r"^(?:i|we|you|it|they|he|she|that is|there|this is|please|let us|from now on|going forward)")
_OWN_VERB = Phrases(r"^(?:(?!that |which |who |or |and )<word>){1,5}(?:is|are|must|should|has|needs?|stays?|can)")
_EMBEDDING = Phrases(r"if|when|whenever|unless|until|whether|sure|ensure")
# These narrow the clause before them: "use tabs, not spaces" is one choice.
_QUALIFIER = Phrases(r"^(?:not|only (?:for|if|when|after)|no (?:matter|exceptions?))")


def split(text: str, start: int) -> Iterator[tuple[int, int]]:
    """The spans of the independent clauses in `text[start:]`."""
    for joint in islice(JOINT.pattern.finditer(text, start), _JOINTS):
        if joint.start() > start and _parts(text[start : joint.start()], joint[0].lower(), text[joint.end() :]):
            yield start, joint.start()
            start = joint.end()
    yield start, len(text)


def _without_opener(text: str) -> str:
    opener = cues.OPENER.match(text)
    return text[opener.end() :] if opener else text


def _parts(before: str, joint: str, after: str) -> bool:
    left = _without_opener(plain(before))
    if not left:
        return False
    if _STRONG_JOINT.search(joint):
        return ")" not in joint or "(" not in before
    right = _without_opener(plain(after[:_LOOKAHEAD]))
    if _is_unfinished(left, joint, right):
        return False
    if any(cue.occur_in(right) for cue in (rule_cues.PROHIBITION, rule_cues.INSISTENCE, rule_cues.NO_SUCH)):
        return not _QUALIFIER.occur_in(right)
    if "(" in joint:
        return classify(after.partition(")")[0]) is not None
    if joint == " and " and _EMBEDDING.occur_in(left):
        return False
    opens_condition = joint != ", " and right.startswith(("if ", "when", "before ")) and ", " in right
    if opens_condition or _NEW_CLAUSE.occur_in(right) or rule_cues.STATED_LIMIT.occur_in(right):
        return True
    if is_imperative(right):
        if NEGATIVE_HEAD.search(before):
            return not (joint == ", " and _ALTERNATIVE.search(after)) and " " in right and not _lacks_object(left)
        return " " in left and " " in right and not rule_cues.OBLIGATION.occur_in(left)
    return _OWN_VERB.occur_in(right) and (lookalikes.DESCRIPTION.occur_in(left) or classify(before) is not None)


def _is_unfinished(left: str, joint: str, right: str) -> bool:
    if ("," not in left and cues.CONDITION.occur_in(left)) or cues.STANDING_OPENER.pattern.fullmatch(left):
        return True
    if (" " not in left or ":" in joint) and cues.GOVERNING_LEAD_IN.match(left):
        return True
    if "but" in joint and lookalikes.DISAPPOINTMENT.occur_in(f"{left} but {right}"):
        return True
    return (":" in joint and cues.DECISION.occur_in(left)) or left.endswith(("is decided", "is settled"))


def _lacks_object(left: str) -> bool:
    """Whether a ban has got no further than its verb, as in "never copy" before "and paste code"."""
    return left.split()[-2:-1] in (["not"], ["never"])
