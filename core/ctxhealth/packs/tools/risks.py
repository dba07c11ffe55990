"""What harm a tool could do, as far as its definition tells."""

from __future__ import annotations

from ctxhealth.formats.plain import fields_of
from ctxhealth.model.parts import ToolCall
from ctxhealth.model.step import Tool
from ctxhealth.text.actions import only_reads, words_of

DELETES, RUNS_CODE, DESTRUCTIVE = "deletes", "runs code", "is marked destructive"
# Verbs that mean the same wherever they stand in a name.
_VERBS = {
    DELETES: "delete remove destroy purge wipe erase uninstall rm rmdir unlink",
    "stops processes": "kill terminate shutdown reboot",
    RUNS_CODE: "exec eval",
    "changes access": "revoke chmod chown sudo",
}
# These are also nouns, so they do not count in a name that reads: `get_refund` pays nobody.
_VERBS_OR_NOUNS = {
    DELETES: "drop",
    RUNS_CODE: "shell bash powershell terminal interpreter computer",
    "moves money": "pay payment payout refund withdraw charge purchase buy sell",
    "sends or publishes": "send publish deploy push tweet",
    "changes access": "grant",
}
# A verb and its object, each harmless alone.
_PAIRS = (
    (RUNS_CODE, "run execute evaluate", "command commands cmd code script sql query python javascript js"),
    (RUNS_CODE, "start spawn launch", "process subprocess"),
    (DELETES, "truncate", "table database"),
    ("moves money", "transfer wire", "money funds balance amount bank"),
    ("changes files", "write overwrite edit move rename patch", "file files directory folder"),
    ("changes access", "set add update change reset assign create", "permission permissions role password acl"),
)
# A description opens with what the tool does: a verb, and an object within this many words.
_OPENING_WORDS = 4


def risks_of(tool: Tool) -> tuple[str, ...]:
    """A server's `readOnlyHint` clears nothing, as MCP says not to trust it."""
    words = set(words_of(tool.name))
    reads = only_reads(ToolCall("", tool.name, "{}"))
    risks = [risk for risk, verbs in _VERBS.items() if _any_of(verbs, words)]
    if not reads:
        risks += [risk for risk, verbs in _VERBS_OR_NOUNS.items() if _any_of(verbs, words)]
    risks += _paired(words, words)
    if not risks and not reads:
        risks += _described(tool.description)
    hints = fields_of(tool.raw.get("annotations"))
    if hints.get("destructiveHint") is True and hints.get("readOnlyHint") is not True:
        risks.append(DESTRUCTIVE)
    return tuple(dict.fromkeys(risks))


def _described(description: str) -> list[str]:
    opening = [word for word in words_of(description[:200]) if not word.endswith("ly")]
    verb = {form for word in opening[:1] for form in (word, word.removesuffix("s"), word.removesuffix("es"))}
    # In prose, what is removed is as often a space or a background.
    risks = [risk for risk, verbs in _VERBS.items() if _any_of(verbs, verb - {"remove"})]
    return risks + _paired(verb, set(opening[1 : 1 + _OPENING_WORDS]))


def _paired(verbs: set[str], objects: set[str]) -> list[str]:
    return [risk for risk, acts, things in _PAIRS if _any_of(acts, verbs) and _any_of(things, objects)]


def _any_of(listed: str, words: set[str]) -> bool:
    return not words.isdisjoint(listed.split())
