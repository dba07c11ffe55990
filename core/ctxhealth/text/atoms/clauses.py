"""Taking a sentence apart into clauses that each stand alone."""

import re
from collections.abc import Iterator

from ctxhealth.text.atoms import cues, rule_cues
from ctxhealth.text.atoms.distribution import NEGATIVE_HEAD
from ctxhealth.text.atoms.kinds import classify, is_imperative, plain

# Enough of what follows a joint to see how it starts.
_LOOKAHEAD = 120

_JOINT = re.compile(
    r"; |\s?—\s?| [-\u2013]{1,2} |: | \(|\)[,.]? "
    r"|,? (?:and then|and|but|so|though|although|however|because|since|then),? |, ",
    re.I,
)
_ALWAYS_PARTS = re.compile(r"[;—\u2013)]| -|because")
_NEW_SUBJECT = re.compile(r"(?:i|we|you|it|they|he|she|that is|there|this is|please|let us)\b")
_OWN_VERB = re.compile(
    r"(?:(?!that |which |who |or |and )[\w'./-]+ ){1,5}(?:is|are|must|should|has|needs?|stays?|can)\b"
)
_EMBEDDING = re.compile(r"\b(?:if|when|whenever|unless|until|whether|sure|ensure)\b")


def split(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The spans of the independent clauses in `text[start:end]`."""
    for joint in _JOINT.finditer(text, start, end):
        if joint.start() > start and _parts(text[start : joint.start()], joint[0], text[joint.end() : end]):
            yield start, joint.start()
            start = joint.end()
    yield start, end


def _opens_condition(joint: str, right: str) -> bool:
    return joint != ", " and right.startswith(("if ", "when", "before ")) and ", " in right


def _parts(before: str, joint: str, after: str) -> bool:
    left, right = plain(before), plain(after[:_LOOKAHEAD])
    if opener := cues.OPENER.match(left):
        left = left[opener.end() :]
    if not left:
        return False
    if _ALWAYS_PARTS.search(joint):
        return ")" not in joint or "(" not in before
    if (cues.CONDITION.match(left) and "," not in left) or cues.STANDING.pattern.fullmatch(left):
        return False
    if "but" in joint and rule_cues.EXPECTATION.search(f"{left} but {right}"):
        return False
    if opener := cues.OPENER.match(right):
        right = right[opener.end() :]
    if cues.GOVERNING_LEAD_IN.match(left) and (" " not in left or ":" in joint):
        return False
    if rule_cues.PROHIBITION.match(right) or rule_cues.INSISTENCE.match(right) or rule_cues.NO_SUCH.match(right):
        # "Use tabs, never spaces" is one choice.
        return not right.startswith(
            ("not ", "only for", "only if", "only when", "only after", "no matter", "no exception")
        )
    if ":" in joint and cues.DECISION.search(left):
        return False
    if "(" in joint:
        return classify(after.partition(")")[0]) is not None
    if "and" in joint and "," not in joint and _EMBEDDING.search(left):
        return False
    if (
        _NEW_SUBJECT.match(right)
        or cues.STANDING.match(right)
        or _opens_condition(joint, right)
        or rule_cues.STATED_LIMIT.match(right)
    ):
        return True
    if is_imperative(right):
        if NEGATIVE_HEAD.search(before) and joint == ", " and re.search(r"\bn?or\b", after):
            return False
        return (
            " " in left
            and " " in right
            and not (rule_cues.OBLIGATION.search(left) and not NEGATIVE_HEAD.search(before))
        )
    return bool(_OWN_VERB.match(right)) and (classify(before) is not None or bool(rule_cues.DESCRIBES.search(left)))
