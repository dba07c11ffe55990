"""What changed between two contexts, and what that cost."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ctxhealth.formats.conversation import Conversation, read
from ctxhealth.model.detector import Placed
from ctxhealth.model.errors import InputError
from ctxhealth.model.finding import Finding, worst_per_episode
from ctxhealth.model.history import History
from ctxhealth.model.message import Message
from ctxhealth.model.settings import Settings
from ctxhealth.model.step import Step
from ctxhealth.sessions.analyzer import Analyzer
from ctxhealth.sessions.configuration import resolve_settings
from ctxhealth.sessions.drift import drift_score, pair_edits
from ctxhealth.sessions.episodes import settle
from ctxhealth.sessions.scanning import checked_model, counter_for
from ctxhealth.sessions.transcripts import as_given, first_step
from ctxhealth.text.quoting import quote
from ctxhealth.text.vocabulary import TokenizerChoice

_LISTED = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Difference:
    """One message, on the side or sides that hold it. An index is into the list as given, and None outside it."""

    before: Message | None = None
    after: Message | None = None
    before_index: int | None = None
    after_index: int | None = None

    def to_dict(self) -> dict[str, Any]:
        sides = {"before": self.before and self.before.to_dict(), "after": self.after and self.after.to_dict()}
        return {"before_index": self.before_index, "after_index": self.after_index} | sides

    def __str__(self) -> str:
        old, new = (message.verbatim if message else "" for message in (self.before, self.after))
        index = self.after_index if self.after else self.before_index
        place = "" if index is None else f"[{index}] "
        if not (self.before and self.after):
            return f"{'+' if self.after else '-'} {place}{quote(old or new, 100)}"
        old, new = next(
            (pair for pair in zip(old.split("\n"), new.split("\n"), strict=False) if pair[0] != pair[1]), (old, new)
        )
        return f"~ {place}{quote(old, 60)} => {quote(new, 60)}"


@dataclass(frozen=True, kw_only=True)
class ContextDiff:
    """`findings` are those that `after` raises and `before` did not. A message that only moved is in no list."""

    added: Sequence[Difference] = field(repr=False)
    removed: Sequence[Difference] = field(repr=False)
    changed: Sequence[Difference] = field(repr=False)
    findings: Sequence[Finding] = field(repr=False)
    tokens_before: int
    tokens_after: int
    tokenizer: str
    drift_score: int

    @property
    def token_change(self) -> int:
        return self.tokens_after - self.tokens_before

    @property
    def summary(self) -> str:
        kinds = ", ".join(dict.fromkeys(f"{each.severity} {each.kind}" for each in worst_per_episode(self.findings)))
        return (
            f"Drift {self.drift_score}/100: {len(self.added)} added, {len(self.removed)} removed, "
            f"{len(self.changed)} changed; {self.tokens_before:,} to {self.tokens_after:,} tokens "
            f"({self.token_change:+,}, {self.tokenizer}); {kinds or 'no findings'}."
        )

    def to_dict(self) -> dict[str, Any]:
        figures = ("drift_score", "summary", "tokens_before", "tokens_after", "token_change", "tokenizer")
        lists = {
            name: [each.to_dict() for each in getattr(self, name)]
            for name in ("added", "removed", "changed", "findings")
        }
        return {name: getattr(self, name) for name in figures} | lists

    def __str__(self) -> str:
        lines = [self.summary]
        for differences in (self.removed, self.changed, self.added):
            lines += map(str, differences[:_LISTED])
            lines += [f"  and {len(differences) - _LISTED:,} more"] * (len(differences) > _LISTED)
        return "\n".join([*lines, *map(str, worst_per_episode(self.findings))])


def context_diff(
    before: object,
    after: object,
    *,
    model: str | None = None,
    tokenizer: TokenizerChoice | None = None,
    settings: Settings | None = None,
) -> ContextDiff:
    """Compare two lists of messages or request bodies, in any formats, as steps 0 and 1 of one conversation."""
    settings, model = resolve_settings(settings), checked_model(model)
    old, new = _read("before", before, model), _read("after", after, model)
    analyzer = Analyzer(settings, shared_history=True)
    first = first_step(old, settings)
    if old.messages and old.messages[-1].role == "assistant":
        first = replace(first, request=History(old.messages[:-1]), reply=old.messages[-1])
    opened: Step = analyzer.request(replace(first, reply=None), sent=False)[0].step
    analyzer.reply(replace(opened, reply=first.reply))
    analyzer.take_notices()
    change, _ = analyzer.request(replace(first_step(new, settings), number=1), sent=False, follows=True)
    findings = [replace(as_given(each, new.positions), step=1) for each in settle(analyzer.take_notices())]

    edits = pair_edits(change.removed, change.added)
    old_paired, new_paired = {edit.before.at for edit in edits}, {edit.after.at for edit in edits}
    removed = [each for each in change.removed if each.at not in old_paired]
    added = [each for each in change.added if each.at not in new_paired]
    # With nothing of the old context left, all of the new one stands in for it.
    is_replaced = len(change.removed) == len(old.messages) > 0
    inserted = added if is_replaced else [each for each in change.inserted if each.at not in new_paired]
    counter = counter_for(tokenizer, new.model)
    return ContextDiff(
        added=[Difference(**_side("after", each, new)) for each in added],
        removed=[Difference(**_side("before", each, old)) for each in removed],
        changed=[Difference(**_side("before", a, old), **_side("after", b, new)) for a, b in edits],
        findings=findings,
        tokens_before=counter.request(old.messages, old.tools),
        tokens_after=counter.request(new.messages, new.tools),
        tokenizer=counter.name,
        drift_score=drift_score(old.messages, edits, removed, inserted, findings),
    )


def _read(side: str, data: object, model: str | None) -> Conversation:
    try:
        conversation = read(data)
    except InputError as error:
        raise error.within(side) from None
    return replace(conversation, model=model or conversation.model)


def _side(name: str, placed: Placed, conversation: Conversation) -> dict[str, Any]:
    return {name: placed.message, f"{name}_index": conversation.positions[placed.at]}
