"""The terms by which texts are matched: stems of words, parts of identifiers, and pairs of unspaced characters."""

from __future__ import annotations

import re
import string
import unicodedata
from itertools import chain

from ctxhealth.text.atoms.lexicon import FUNCTION_WORDS, IRREGULAR_FORMS

# Longer than any word, so it is a hash or encoded data, which is matched whole.
_LONGEST_WORD = 64
_SPACED = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts with no spaces between words, or none before particles.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_ACCENT = re.compile("[\u0300-\u036f]")
# Indic vowel signs are marks, which `\w` leaves out.
_RUN = re.compile(f"([{_UNSPACED}]+)|((?:[^\\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)")
_HUMP = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# What an apostrophe leaves behind.
_IGNORED = FUNCTION_WORDS | {"s", "t", "d", "m", "ll", "re", "ve"}


class Terms(dict[bytes, tuple[str, ...]]):
    """Finds terms, working each distinct word out once. The stemmer keeps state, so threads must not share one."""

    def __init__(self) -> None:
        import Stemmer

        self._stem = Stemmer.Stemmer("english", 0).stemWord

    def of(self, text: str) -> tuple[str, ...]:
        words = text.encode("utf-8", "replace").translate(_SPACED).split()
        return tuple(chain.from_iterable(map(self.__getitem__, words)))

    def __missing__(self, word: bytes) -> tuple[str, ...]:
        text = word.decode()
        terms = self[word] = tuple(self._of_word(text) if word.isascii() else self._of_any_script(text))
        return terms

    def _of_word(self, word: str) -> list[str]:
        whole = word.lower()
        if len(word) > _LONGEST_WORD or word.isdigit():
            return [whole]
        parts = [part.lower() for part in _HUMP.findall(word)] if word.isascii() else []
        # "YouTube" must match "youtube", as "getUser" must match "user".
        forms = [whole, *parts] if len(parts) > 1 else [whole]
        return [self._stem(IRREGULAR_FORMS.get(form, form)) for form in forms if form not in _IGNORED]

    def _of_any_script(self, text: str) -> list[str]:
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
        terms: list[str] = []
        for unspaced, word in _RUN.findall(text):
            if word:
                terms += self._of_word(word)
            else:
                terms += [unspaced[at : at + 2] for at in range(max(1, len(unspaced) - 1))]
        return terms
