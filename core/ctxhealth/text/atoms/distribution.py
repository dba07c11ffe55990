"""Making a prohibition stand alone: one for each item of its list, with its pronoun spelt out."""

import re

from ctxhealth.text.atoms import lexicon
from ctxhealth.text.atoms.kinds import is_imperative
from ctxhealth.text.atoms.patterns import Cue

# Items longer than this are clauses in their own right, not a list of things.
_ITEM_WORDS = 6
# A longer list is better reported once than item by item.
_ITEMS = 12

# After one of these, "email" or "order" is part of a noun.
_COMPOUND_HEADS = ("address", "number", "detail", "history", "id", "notes", "script")

NEGATIVE_HEAD = Cue(
    r"\b(?:(?:do|does|did|must|should|may|can|shall|are|is|rather|prefer|sure|try|careful|please|to) ?n[o'\u2019]?t"
    r"|can['\u2019]t|never|avoid|refrain from|allergic to|(?:steer clear|stay out) of|(?:stay|keep) away from|hands off"
    r"|(?:circumstances|account) (?:should|may|must) you|^no|^nothing)\b"
    r"(?: (?:ever|want(?: you)?(?= to)|(?:want|use)(?= any)|allowed|permitted|to|be)\b)*+:? "
)
_NEITHER = Cue(r"\b(must|should|may|shall) neither\b")
_LIST_JOINT = Cue(r",? (?:or|nor|and) |, ")
_LABELLED_LIST = Cue(r"((?:do not|don['\u2019]t|never) (?!ever)\w+|avoid): (.+)")
_OUTER_JOINT = Cue(r"(?:,? (?:or|and) |, )(?![^(]{0,80}\))")
_CONJUNCTION = Cue(r" (?:or|nor|and) ")
_SHARED_TAIL = Cue(
    r",? (?:without|unless|until|before|after|if|when|while|except|during|under any|at any|in any|for any)\b"
)
# In these, "and" or "or" joins something other than two banned things.
_NOT_A_LIST = Cue(r"\(|\b(?:between|both|mix|combine|confuse|than|that|which|who|like|such as|whether|or (?:so|not))\b")
_BANNED_SUBJECTS = Cue(
    r"(?P<head>(?:please )?(?:leave|keep) )?(?P<items>[^,]{1,80}(?:, [^,]{1,40}){0,8}?)(?P<tail> (?:alone|untouched"
    r"|unchanged|intact|as they are|are (?:both |all )?(?:\w+ly )?(?:off[ -]limits|out of|not allowed|forbidden|banned"
    r"|prohibited|frozen|confidential)|(?:must|should|may) ?(?:not|n't|never) be)\b.*)"
)
_OBJECT_PRONOUN = Cue(r"(?<=\w )(?:it|them)(?=$| (?:alone|as|to|with|without|until|unless|any|under|in|at|for)\b)")
_THING = r"(?:(?:the|my|our|an?|this|that|these|those|some) (?:[\w./'-]+ ){0,3}?[\w./'-]+|\S*\w[./_]\S*|`[^`]+`)"
_TOPIC = Cue(
    rf"(?P<subject>{_THING}) (?:is|are|was|were|has|have|belongs?|contains?|holds?|comes?)\b",
    rf"(?:(?:i|we) have|there(?:'s| is| are)|here(?:'s| is| are)|as for|about) (?P<object>{_THING})"
    r"(?:$|,| (?:in|on|at|that|which|with|from|for)\b)",
)


def resolve(clause: str, previous: str) -> str:
    """After "The cache is shared", "never clear it" is "never clear the cache"."""
    pronoun = _OBJECT_PRONOUN.search(clause)
    topic = pronoun and _TOPIC.match(previous)
    if not pronoun or not topic or any(word in lexicon.DETERMINERS for word in clause[: pronoun.start()].split()):
        return clause
    first, *rest = (topic["subject"] or topic["object"]).split()
    if rest:
        first = "the" if first.lower() in ("a", "an", "some") else first.lower()
    return f"{clause[: pronoun.start()]}{' '.join([first, *rest])}{clause[pronoun.end() :]}"


def distribute(clause: str) -> list[str]:
    """One prohibition for each item: "Never X or Y without Z" is "Never X without Z" and "Never Y without Z"."""
    if clause.count(",") > _ITEMS:
        return [clause]
    if listed := _LABELLED_LIST.match(clause):
        return [f"{listed[1]} {item}" for item in _OUTER_JOINT.pattern.split(listed[2]) if item] or [clause]
    if not _CONJUNCTION.search(clause):
        return [clause]
    return _over_subjects(clause) or _over_complements(_NEITHER.pattern.sub(r"\1 not", clause)) or [clause]


def _over_subjects(clause: str) -> list[str]:
    match = _BANNED_SUBJECTS.match(clause)
    if not match or not _CONJUNCTION.search(match["items"]) or _NOT_A_LIST.search(match["items"]):
        return []
    items = _LIST_JOINT.pattern.split(match["items"])
    if not all(0 < len(item.split()) <= _ITEM_WORDS for item in items):
        return []
    plural = re.sub(r"^ are (?:both|all) ", " are ", match["tail"])
    singular = plural.replace(" are ", " is ", 1) if plural.startswith(" are ") else plural.replace("they are", "it is")
    return [f"{match['head'] or ''}{item}{plural if item.endswith('s') else singular}" for item in items]


def _over_complements(clause: str) -> list[str]:
    head = NEGATIVE_HEAD.search(clause)
    if not head:
        return []
    tail = _SHARED_TAIL.pattern.search(clause, head.end())
    stop = tail.start() if tail else len(clause)
    body = clause[head.end() : stop]
    if not _CONJUNCTION.search(body) or _NOT_A_LIST.search(body) or '"' in body:
        return []
    items = [item.split() for item in _LIST_JOINT.pattern.split(body)]
    if not all(items) or len(items) > _ITEMS:
        return []
    if _takes_nouns(head[0].lower()):
        items = items if all(len(item) <= _ITEM_WORDS for item in items) else []
    else:
        items = _complete(items)
    return [f"{clause[: head.end()]}{' '.join(item)}{clause[stop:]}" for item in items]


def _takes_nouns(head: str) -> bool:
    return head.startswith(("no ", "nothing", "avoid", "allergic", "hands")) or head.endswith(
        (" be ", " of ", " from ", " want ", " use ")
    )


def _complete(items: list[list[str]]) -> list[list[str]]:
    """Give each item the verb or the object that it shares with its neighbours; nothing if that is unclear."""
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
        if len(completed[index]) == 1 and completed[index][0].lower() not in lexicon.INTRANSITIVE_VERBS:
            completed[index] = completed[index] + completed[index + 1][1:]
    return completed


def _starts_action(item: list[str]) -> bool:
    first = item[0].lower()
    if first in lexicon.NOUN_VERBS:
        if len(item) == 1 or item[1].lower().startswith(_COMPOUND_HEADS):
            return False
        return first not in lexicon.MODIFYING_NOUNS or item[1].lower() in lexicon.FUNCTION_WORDS or item[1].istitle()
    return first in lexicon.VERBS or (len(item) > 1 and is_imperative(" ".join(item).lower()))


def _object_start(previous: list[str], item: list[str]) -> int:
    """Where the phrase that `item` replaces begins: "push to | main", or "touch | the schema"."""
    prepositions = [index for index, word in enumerate(previous) if index and word.lower() in lexicon.PREPOSITIONS]
    if not prepositions:
        return 1
    return prepositions[-1] + (item[0].lower() not in lexicon.PREPOSITIONS)
