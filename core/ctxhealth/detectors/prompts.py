"""What a change to the system prompt took out of it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from ctxhealth.model.message import Message
from ctxhealth.text.atoms import sentences
from ctxhealth.text.masking import mask
from ctxhealth.text.summaries import announces_summary

# A whole prompt that gives way to less than this share of its length was more likely overwritten than exchanged.
EXCHANGED_SHARE = 0.5
# What is not in the opening of the first request has to last for this many before it counts as part of the prompt.
SETTLED_REQUESTS = 3
_MOST_EDITED = 4
_NUMBER = re.compile(r"\d+")


class Gap(NamedTuple):
    """Sentences that stood together and are gone: cut out, replaced as a template's slot is, or overwritten."""

    sentences: list[str]
    how: Literal["cut", "replaced", "overwritten"]
    instead: list[str]


class PromptHistory:
    def __init__(self) -> None:
        # By their wording without numbers, since a clock or a counter is the same sentence at every step.
        self._sentences: dict[str, str] = {}
        self._settled_at: dict[str, int] = {}
        self.new_sentences: list[str] = []

    @property
    def is_empty(self) -> bool:
        return not self._sentences

    def update(self, request: Iterable[Message], number: int) -> list[Gap]:
        """Take in the prompt of a conversation's request, counted from 0."""
        before, settled = self._sentences, self._settled_at
        self._sentences, self._settled_at = {}, {}
        is_opening = number == 0
        for message in request:
            is_opening = is_opening and message.role == "system"
            if message.role == "system" and not announces_summary(text := mask(message.text)):
                for start, end in sentences(text):
                    sentence = " ".join(text[start:end].split())
                    self._sentences[key := _NUMBER.sub("0", sentence)] = sentence
                    self._settled_at[key] = settled.get(key, 0 if is_opening else number + SETTLED_REQUESTS)

        self.new_sentences = [sentence for key, sentence in self._sentences.items() if key not in before]
        old, new, gaps = list(before), list(self._sentences), []
        for _, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            if gone := [before[key] for key in old[start:end] if key not in self._sentences and settled[key] <= number]:
                instead = [self._sentences[key] for key in new[new_start:new_end] if key not in before]
                came = sum(map(len, instead))
                overwritten = before.keys().isdisjoint(new) and came < EXCHANGED_SHARE * sum(map(len, gone))
                # A long stretch of new text is a slot's filling, and no edit of a rule.
                edits = instead if len(instead) <= _MOST_EDITED >= len(gone) else []
                gaps.append(Gap(gone, "cut" if not came else "overwritten" if overwritten else "replaced", edits))
        return gaps
