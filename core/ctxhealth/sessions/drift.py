"""How far a context has moved from an earlier one, beyond growing."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ctxhealth.model.detector import Placed
from ctxhealth.model.finding import Finding, worst_per_episode
from ctxhealth.model.message import Message
from ctxhealth.sessions.health import POINTS
from ctxhealth.text.tokens import estimated
from ctxhealth.text.values import all_text

# Instructions are short beside tool results, but steer all else, so each kind of speaker has a share whatever its size.
SHARES = {"system": 0.35, "user": 0.35, "work": 0.3}
# Two messages of one role with this much of their words in common are versions of one message.
SAME_MESSAGE = 0.5
# An edit stays near its place, so the search for its other version is bounded.
_CANDIDATES = 16
_REWRITE_KINDS = frozenset({"lost_instruction", "lost_fact", "bad_summary", "broken_tool_pair"})
_WORD = re.compile(r"\w+")


class Edit(NamedTuple):
    before: Placed
    after: Placed


def pair_edits(removed: Sequence[Placed], added: Sequence[Placed]) -> list[Edit]:
    """The removed messages that came back in another version."""
    waiting: dict[object, list[tuple[Placed, set[str]]]] = {}
    for each in added:
        waiting.setdefault(_identity(each.message), []).append((each, _words([each.message])))
    edits = []
    for old in removed:
        words, identity = _words([old.message]), _identity(old.message)
        for at, (new, new_words) in enumerate(waiting.get(identity, [])[:_CANDIDATES]):
            is_shortened = bool(new_words) and len(words & new_words) >= 0.8 * len(new_words)
            is_alike = _overlap(words, new_words) >= SAME_MESSAGE or (is_shortened and new.at == old.at)
            if identity[1] or old.message.role == "system" or is_alike:
                edits.append(Edit(old, waiting[identity].pop(at)[0]))
                break
    return edits


def drift_score(
    before: Sequence[Message],
    edits: Sequence[Edit],
    removed: Sequence[Placed],
    inserted: Sequence[Placed],
    findings: Sequence[Finding],
) -> int:
    """0 to 100: the weighted share of the old context that is gone or changed, raised by what that cost."""
    sizes: Counter[str] = Counter()
    moved: dict[str, float] = dict.fromkeys(SHARES, 0.0)
    for message in before:
        sizes[_speaker(message)] += estimated(message)
    for (_, old), (_, new) in edits:
        moved[_speaker(old)] += estimated(old) * (1 - _overlap(_words([old]), _words([new])))
    summarised = _words(message for _, message in inserted)
    for _, old in removed:
        words = _words([old])
        moved[_speaker(old)] += estimated(old) * (1 - len(words & summarised) / max(len(words), 1))
    if not removed:
        # With nothing to stand in for, what is put among the old messages changes them.
        for _, new in inserted:
            sizes[_speaker(new)] += estimated(new)
            moved[_speaker(new)] += estimated(new)
    kept = 1 - sum(SHARES[who] * moved[who] / size for who, size in sizes.items()) / (
        sum(map(SHARES.__getitem__, sizes)) or 1
    )
    if edits or removed or inserted:
        for finding in worst_per_episode(findings):
            kept *= 1 - POINTS[finding.severity] / 100 * (finding.kind in _REWRITE_KINDS)
    return round(100 * (1 - kept))


def _identity(message: Message) -> tuple[str, tuple[str, ...]]:
    ids = [*(call.id for call in message.tool_calls), *(result.call_id for result in message.tool_results)]
    return message.role, tuple(filter(None, ids[:1]))


def _speaker(message: Message) -> str:
    return message.role if message.role in SHARES else "work"


def _words(messages: Iterable[Message]) -> set[str]:
    return {word for message in messages for word in _WORD.findall(all_text(message).lower())}


def _overlap(a: set[str], b: set[str]) -> float:
    return len(a & b) / len(a | b) if a or b else 1.0
