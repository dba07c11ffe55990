"""Whether two statements say the same."""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise

from ctxhealth.handover.atoms import Atom
from ctxhealth.handover.claims import claim
from ctxhealth.handover.supersession import Similarity
from ctxhealth.text.atoms import cues, lexicon, matching
from ctxhealth.text.atoms.meaning import read
from ctxhealth.text.atoms.tokens import stemmed

# An embedder puts a rule close to its opposite, so it only ever confirms what the words already suggest.
_SAME = 0.85
_IGNORED = frozenset({"the", "a", "an", "please", "do", "ever", "just", "really", "again", "kindly"})
_EQUAL = {"never": "not"}


@lru_cache(maxsize=4096)
def wording(text: str) -> str:
    """The same for two texts that differ only in label, courtesy, case, articles, contractions and inflection."""
    label = cues.LABEL.match(text)
    if label and (cues.NEUTRAL_LABEL.match(label[1]) or label[1].lower() in cues.LABEL_KINDS):
        text = text[label.end() :]
    opener = cues.OPENER.match(text)
    words = stemmed(text[opener.end() :] if opener else text)
    kept = [_EQUAL.get(word, stem) for word, stem in words if word not in _IGNORED and word not in ",;:—"]
    signs = [sign for sign in text if sign in "+=*&|^~"] + [x for x in text.split() if x[0] == "-" and len(x) > 1]
    return " ".join(kept + signs) or text


def is_paraphrase(new: Atom, old: Atom, similarity: Similarity) -> bool:
    now, then = claim(new), claim(old)
    if new.kind != old.kind or (now.values, now.ids, now.is_ban) != (then.values, then.ids, then.is_ban):
        return False
    one, other = read(now.text), read(then.text)
    if not (matching.keeps(one, other, as_order=False) and matching.keeps(other, one, as_order=False)):
        return False
    if now.keys != then.keys or _relations(now.text) != _relations(then.text):
        return False
    return similarity(now.text, then.text) >= _SAME


def _relations(text: str) -> list[str]:
    """What tells "from Oslo to Rome" from "from Rome to Oslo"."""
    words = [word for word, _ in stemmed(text) if word not in _IGNORED]
    return [f"{word} {after}" for word, after in pairwise(words) if word in lexicon.PREPOSITIONS]
