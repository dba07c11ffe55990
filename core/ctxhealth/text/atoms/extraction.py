"""Finding the atoms of a text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from ctxhealth.text.atoms import clauses, cues, lookalikes
from ctxhealth.text.atoms.distribution import distribute, resolve
from ctxhealth.text.atoms.kinds import Kind, Verdict, classify, is_imperative, is_negated, plain
from ctxhealth.text.atoms.splitting import units
from ctxhealth.text.atoms.tokens import Mark, tokenize

# Nobody speaks a longer sentence; a longer line is data. The bound also keeps the cost of a text linear.
LONGEST_SENTENCE = 800

# Effort is counted in characters, a clause costing as much as this many. The budgets hold any text to about a second,
# and the first is some forty pages of prose. A request that follows pasted material is always read.
_CLAUSE_EFFORT = 30
_CLOSE_READING, _SKIMMING, _ENDING = 250_000, 400_000, 4_000

_TRIMMED = " \t\r\n.,;:!*"


@dataclass(frozen=True, slots=True)
class Atom:
    """One thing that was said. `text` stands alone, so it may repeat words from outside `start:end`."""

    kind: Kind
    text: str
    start: int
    end: int
    negated: bool = False


def extract_atoms(text: str) -> list[Atom]:
    """The rules, decisions, tasks, questions and facts of `text`, in order. Code, logs and quotations give none.

    Beyond some thousands of sentences, only the end of the text and sentences with a word such as "never" are read.
    """
    atoms: list[Atom] = []
    known: dict[tuple[str, str, str], list[Atom]] = {}
    sentence = ""
    effort = 0
    for unit in units(text):
        previous, sentence = sentence, text[unit.start : unit.end]
        if unit.is_quoted or len(sentence) > LONGEST_SENTENCE or (" " not in sentence and not unit.lead_in):
            continue
        key = (sentence, unit.lead_in, previous if " it" in sentence or " them" in sentence else "")
        if key not in known:
            is_worth_reading = effort < _CLOSE_READING or (effort < _SKIMMING and cues.STRONG_WORD.search(sentence))
            if not is_worth_reading and unit.end < len(text) - _ENDING:
                continue
            effort += (
                len(sentence) + len(unit.lead_in) + _CLAUSE_EFFORT * (1 + len(clauses.JOINT.pattern.findall(sentence)))
            )
            known[key] = [] if unit.is_heading and _only_leads_in(sentence) else list(_atoms(*key))
        for atom in known[key]:
            atoms.append(Atom(atom.kind, atom.text, unit.start + atom.start, unit.start + atom.end, atom.negated))
    return atoms


def joined(lead_in: str, item: str) -> str:
    """A list item as a sentence of its own: "Never" and "Push to main" give "Never push to main"."""
    if not lead_in or plain(item[:40]).startswith(("do not ", "never ", "no ", "avoid ")):
        return item
    if cues.BANNING_LEAD_IN.match(lead_in):
        head = "Do not" if is_imperative(plain(item[:80])) else "Avoid"
    elif governing := cues.GOVERNING_LEAD_IN.match(lead_in):
        head = lead_in[: governing.start("filler")] if governing["filler"] else lead_in
        head = head.removesuffix(" do") if is_imperative(plain(item[:80])) else head
    else:
        return f"{lead_in}: {item}" if _label_kind(lead_in) else item
    return f"{head} {item[0].lower() + item[1:] if is_imperative(plain(item[:80])) else item}"


def _only_leads_in(line: str) -> bool:
    heading = line.strip("#*_: \t")
    return line[0] == "#" or joined(heading, "x") != "x" or heading.lower().endswith(("following", "rules"))


def _label_kind(label: str) -> Kind | None:
    return next((cast("Kind", kind) for kind, cue in cues.LABEL_KINDS.items() if cue.match(label)), None)


def _atoms(item: str, lead_in: str, previous: str) -> Iterator[Atom]:
    if lookalikes.NOT_PROSE.match(item):
        return
    sentence = joined(lead_in, item)
    added = len(sentence) - len(item)
    # A quotation keeps its place in the text of an atom, but its words are not the speaker's.
    masked = lookalikes.QUOTATION.pattern.sub(lambda quoted: "Q" * len(quoted[0]), sentence)
    start, labelled = _after_label(masked)
    previous_start = None
    for first, last in clauses.split(masked, start):
        first, last = _trim(masked, first, last)
        verdict = _with_label(classify(masked[first:last]), labelled, masked[first:last])
        labelled = None
        clause = " ".join(sentence[first:last].replace("**", "").split())
        if verdict and last > added:
            parts = [clause]
            if verdict.kind == "constraint":
                parts = distribute(resolve(clause, previous.rstrip(_TRIMMED))) if verdict.negated else parts
                if not _names_something(parts[0]):
                    # "She hates purple, so avoid it" needs both halves.
                    parts = [] if previous_start is None else [sentence[previous_start:last]]
            for part in parts:
                yield Atom(verdict.kind, part, max(first - added, 0), last - added, verdict.negated)
        previous, previous_start = clause, None if verdict and verdict.kind == "constraint" else first


def _names_something(clause: str) -> bool:
    """Nobody can tell later whether "don't do that" or "make sure of it" has been kept."""
    return any(token.key and not isinstance(token.key, Mark) for token in tokenize(clause))


def _after_label(sentence: str) -> tuple[int, Kind | None]:
    opener = cues.OPENER.match(sentence)
    label = cues.LABEL.pattern.match(sentence, opener.end() if opener else 0)
    if not label:
        return 0, None
    kind = _label_kind(label[1])
    # "Budget: $500" means nothing without its label.
    if kind and label[1].lower().endswith(("budget", "deadline", "limit", "allergy", "allergies")):
        return 0, kind
    return (label.end(), kind) if kind or cues.NEUTRAL_LABEL.match(label[1]) else (0, None)


def _with_label(verdict: Verdict | None, labelled: Kind | None, clause: str) -> Verdict | None:
    if labelled is None or plain(clause) in ("", "none", "n/a"):
        return verdict
    if verdict and verdict.kind == "constraint" and verdict.negated and labelled != "decision":
        return verdict
    return Verdict(labelled, verdict.negated if verdict else is_negated(plain(clause)))


def _trim(sentence: str, start: int, end: int) -> tuple[int, int]:
    while start < end and sentence[start] in _TRIMMED + "(":
        start += 1
    if opener := cues.OPENER.pattern.match(sentence, start, end):
        start = opener.end()
    while start < end and (
        sentence[end - 1] in _TRIMMED or (sentence[end - 1] == ")" and "(" not in sentence[start:end])
    ):
        end -= 1
    return start, end
