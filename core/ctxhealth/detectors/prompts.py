"""What a change to the system prompt took out of it."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

from ctxhealth.model.message import Message
from ctxhealth.text.atoms import sentences
from ctxhealth.text.masking import mask
from ctxhealth.text.summaries import announces_summary

# Text that gives way to at least this share of its length was replaced, as a template's slot is, and not cut.
REPLACED_SHARE = 0.5
# What came later than the first request has to last for this many before it counts as part of the prompt.
SETTLED_REQUESTS = 3


class Gap(NamedTuple):
    """Sentences that stood together and are gone."""

    sentences: list[str]
    replaced: bool


class PromptHistory:
    def __init__(self) -> None:
        self._sentences: list[str] = []
        self._settled_at: dict[str, int] = {}

    @property
    def is_empty(self) -> bool:
        return not self._sentences

    def update(self, request: Iterable[Message], number: int) -> list[Gap]:
        """Take in the prompt of a conversation's request, counted from 0."""
        texts = [mask(each.text) for each in request if each.role == "system" and not announces_summary(each.text)]
        old = self._sentences
        new = self._sentences = [" ".join(text[start:end].split()) for text in texts for start, end in sentences(text)]
        settled, due = self._settled_at, number + SETTLED_REQUESTS if number else 0
        self._settled_at = {sentence: settled.get(sentence, due) for sentence in new}
        gaps = []
        for action, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            gone = [each for each in old[start:end] if each not in self._settled_at and settled[each] <= number]
            if action in ("delete", "replace") and gone:
                came = sum(len(each) for each in new[new_start:new_end] if each not in settled)
                gaps.append(Gap(gone, replaced=came >= REPLACED_SHARE * sum(map(len, gone))))
        return gaps
