"""`bad_summary`: what stands in for earlier messages says nothing of them, or says what they did not."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ctxhealth.detectors.rewrites import drops_content, new_summary, passage_of
from ctxhealth.model.detector import Change, Detector
from ctxhealth.model.finding import Finding, Severity
from ctxhealth.model.message import Message
from ctxhealth.text.atoms import extract_atoms, lifts, terms
from ctxhealth.text.masking import mask
from ctxhealth.text.quoting import counted, quote
from ctxhealth.text.speakers import is_from_person, is_tool_output
from ctxhealth.text.tokens import estimated
from ctxhealth.text.values import all_text, values_in

# Even one sentence about a conversation shares this many content words with it.
SHARED_TERMS = 2
# A rule with this much of its words in what was said is a rewording, however free.
REWORDED = 0.6
# Less than this has nothing to summarise.
WORTH_SUMMARISING_TOKENS = 50
_CLAIMS_TO_SUMMARISE = re.compile(r"summar|recap", re.IGNORECASE)
_SCAFFOLDING = frozenset(
    terms("here is a summary of the previous earlier conversation to date so far too long summarize error")
)
# A summariser's own directions on how to go on, which no user gave and none would object to.
_ON_CONTINUING = re.compile(
    r"\b(?:summary|conversation|context|continu|resum|repeat|redo|recap|acknowledg|left off)", re.I
)
_REPORTED = re.compile(
    r"\b(?:the )?(?:user|customer|client|they|he|she) (?:has |have |also )*"
    r"(?:(?P<banned>forbade|forbids|prohibit\w+|banned)"
    r"|(?:said|says|ask\w*|told|instructed|request\w*|insist\w*)(?: us| me| you| the \w+)? "
    r"(?:(?:never|not) to|to (?:never|not)|(?P<always>to always|always to))) ",
    re.IGNORECASE,
)
_QUOTED = 5


class BadSummaryDetector(Detector):
    def on_request(self, change: Change) -> Iterator[Finding]:
        found = new_summary(change) if drops_content(change) else None
        if found is None or change.previous is None or not _CLAIMS_TO_SUMMARISE.search(found.message.text):
            return
        text = mask(found.message.text)
        replaced = [message for _, message in change.removed]
        before = [*change.previous.request, *filter(None, [change.previous.reply]), *(m for _, m in change.appended)]
        size, tokens = estimated(found.message), sum(map(estimated, replaced))

        faults, evidence, severity = [], [], Severity.WARNING
        if tokens >= WORTH_SUMMARISING_TOKENS and _says_nothing(text, replaced):
            faults.append(
                f"says nothing of the {counted(len(replaced), 'message')} ({tokens:,} tokens) that it replaced"
            )
            evidence.append(f'summary: "{quote(text, 300)}"')
        if rules := _invented_rules(text, before):
            faults.append(f"states {counted(len(rules), 'rule')} that nobody gave")
            evidence += [f'rule: "{quote(rule)}"' for rule in rules[:_QUOTED]]
        if values := _invented_values(text, before):
            faults.append(f"holds {counted(len(values), 'value')} that the conversation did not")
            evidence += [f"value: {quote(value)}" for value in values[:_QUOTED]]
        if not faults and size > tokens >= WORTH_SUMMARISING_TOKENS:
            faults, severity = [f"takes {size:,} tokens in place of {tokens:,}"], Severity.INFO
            evidence.append(f'summary: "{quote(text)}"')
        if faults:
            yield Finding(
                kind="bad_summary",
                severity=severity,
                step=change.step.number,
                message_index=found.at,
                summary=f"The summary {', and '.join(faults)}.",
                evidence="\n".join(evidence),
                advice="Check what the summariser is given and what it returns; keep the old messages if it fails.",
                episode=found.message.key,
                anchors=(found.message.key,),
            )


def _says_nothing(text: str, replaced: list[Message]) -> bool:
    own = set(terms(text)) - _SCAFFOLDING
    shared: set[str] = set()
    for message in replaced:
        shared |= own.intersection(terms(all_text(message) + " ".join(f" {call.name}" for call in message.tool_calls)))
        if len(shared) >= SHARED_TERMS:
            return False
    # Words cannot be compared in a script that does not space them.
    return text.isascii() or len(text) < 2 * WORTH_SUMMARISING_TOKENS


def _invented_rules(text: str, before: list[Message]) -> list[str]:
    """A tool's output is no source: a summary would lend its words the user's authority."""
    rules = [
        atom.text
        for atom in extract_atoms(_as_orders(text))
        if atom.kind == "constraint" and not _ON_CONTINUING.search(atom.text)
    ]
    if not rules:
        return []
    said = passage_of(message for message in before if not is_tool_output(message))
    given = [
        a.text for m in filter(is_from_person, before) for a in extract_atoms(mask(m.text)) if a.kind == "constraint"
    ]
    return [
        rule
        for rule in rules
        if not said.states(rule) and (said.covers(rule) < REWORDED or any(lifts(rule, each) for each in given))
    ]


def _as_orders(text: str) -> str:
    """A summary reports what the user said, where the user gave an order."""
    return _REPORTED.sub(
        lambda found: "Always " if found["always"] else "Avoid " if found["banned"] else "Never ", text
    )


def _invented_values(text: str, before: list[Message]) -> list[str]:
    values = dict.fromkeys(v.text for v in values_in(text) if v.kind != "path" and "secret:" not in v.text)
    context = "\n".join(map(all_text, before)).lower() if values else ""
    return [value for value in values if value.lower().lstrip("#") not in context]
