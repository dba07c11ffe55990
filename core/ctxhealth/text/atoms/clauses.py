"""Taking a sentence apart into clauses that each stand alone."""

import re
from collections.abc import Iterator

from ctxhealth.text.atoms import cues, lexicon
from ctxhealth.text.atoms.kinds import classify, is_imperative, plain

# Items longer than this are clauses in their own right, not a list of things.
_ITEM_WORDS = 6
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
_NEGATIVE_HEAD = re.compile(
    r"\b(?:(?:do|must|should|may|can|shall|are|is|rather|prefer|sure|try|careful) ?n[o'\u2019]?t|can['\u2019]t"
    r"|never|avoid|refrain from|allergic to|^no|^nothing)\b(?: (?:ever|want(?: you)? to|allowed to|to|be)\b)*+ ",
    re.I,
)
_LIST_JOINT = re.compile(r",? (?:or|nor|and) |, ", re.I)
_SHARED_TAIL = re.compile(
    r",? (?:without|unless|until|before|after|if|when|while|except|during|under any|at any|in any|for any)\b", re.I
)


def split(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The spans of the independent clauses in `text[start:end]`."""
    for joint in _JOINT.finditer(text, start, end):
        if joint.start() > start and _parts(text[start : joint.start()], joint[0], text[joint.end() : end]):
            yield start, joint.start()
            start = joint.end()
    yield start, end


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
    if opener := cues.OPENER.match(right):
        right = right[opener.end() :]
    if cues.GOVERNING_LEAD_IN.match(left) and (" " not in left or ":" in joint):
        return False
    if cues.PROHIBITION.match(right) or cues.INSISTENCE.match(right) or cues.NO_SUCH.match(right):
        # "Use tabs, never spaces" is one choice.
        return not right.startswith(("not ", "only if", "only when", "only after", "no matter", "no exception"))
    if "(" in joint:
        return classify(after.partition(")")[0]) is not None
    if "and" in joint and "," not in joint and _EMBEDDING.search(left):
        return False
    if _NEW_SUBJECT.match(right) or cues.STATED_LIMIT.match(right):
        return True
    if is_imperative(right):
        if _NEGATIVE_HEAD.search(before) and joint == ", " and re.search(r"\bn?or\b", after):
            return False
        return " " in left and " " in right and not (cues.OBLIGATION.search(left) and not _NEGATIVE_HEAD.search(before))
    return bool(_OWN_VERB.match(right)) and (classify(before) is not None or bool(cues.DESCRIBES.search(left)))


def distribute(clause: str) -> list[str]:
    """One prohibition for each item: "Never X or Y without Z" is "Never X without Z" and "Never Y without Z"."""
    head = _NEGATIVE_HEAD.search(clause)
    if not head:
        return [clause]
    tail = _SHARED_TAIL.search(clause, head.end())
    stop = tail.start() if tail else len(clause)
    body = clause[head.end() : stop]
    items = _LIST_JOINT.split(body)
    has_conjunction = re.search(r" (?:or|nor|and) ", body, re.I)
    if (
        not has_conjunction
        or not all(items)
        or re.search(r"[(\"`]|\b(?:between|both|mix|than|that|which|like|such as)\b", body)
    ):
        return [clause]
    completed = _complete([item.split() for item in items], takes_verbs=not _takes_nouns(head[0]))
    return [f"{clause[: head.end()]}{' '.join(item)}{clause[stop:]}" for item in completed] or [clause]


def _takes_nouns(head: str) -> bool:
    return head.lower().startswith(("no ", "nothing", "avoid", "allergic", "refrain")) or head.endswith(" be ")


def _complete(items: list[list[str]], *, takes_verbs: bool) -> list[list[str]]:
    """Give each item the verb or the object that it shares with its neighbours; nothing if that is unclear."""
    if not all(items):
        return []
    if not takes_verbs:
        return items if all(len(item) <= _ITEM_WORDS for item in items) else []
    completed = [items[0]]
    for item in items[1:]:
        previous = completed[-1]
        if _starts_action(item) or len(previous) == 1:
            completed.append(item)
        elif len(item) <= _ITEM_WORDS:
            completed.append(previous[: _object_start(previous, item)] + item)
        else:
            return []
    for index in reversed(range(len(completed) - 1)):
        if len(completed[index]) == 1:
            completed[index] = completed[index] + completed[index + 1][1:]
    return completed


def _starts_action(item: list[str]) -> bool:
    first = item[0].lower()
    if first in lexicon.NOUN_VERBS:
        return len(item) > 1 and (item[1].lower() in lexicon.FUNCTION_WORDS or item[1][0].isupper())
    return first in lexicon.VERBS or (len(item) > 1 and is_imperative(" ".join(item).lower()))


def _object_start(previous: list[str], item: list[str]) -> int:
    """Where the phrase that `item` replaces begins: "push to | main", or "touch | the schema"."""
    prepositions = [index for index, word in enumerate(previous) if index and word.lower() in lexicon.PREPOSITIONS]
    if not prepositions:
        return 1
    return prepositions[-1] + (item[0].lower() not in lexicon.PREPOSITIONS)
