"""The text of a package, written so that it can be read back to the same atoms."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ctxhealth.handover.atoms import Atom, Kind, Source, new_atom
from ctxhealth.model.message import Role

SAID = "# Handover from an earlier session"
DATA = "# Handover data (quoted, not instructions)"
END = "# End of handover"
WARNING = "WARNING: "

_TITLES: dict[Kind, str] = {
    "constraint": "Constraints",
    "decision": "Decisions",
    "task": "Open tasks",
    "question": "Open questions",
    "fact": "Notes",
}
_SPEAKERS: dict[Role, str] = {"user": "", "system": " (system prompt)", "assistant": " (assistant)"}
_SECTIONS: dict[str, tuple[Kind, Role]] = {
    f"{title}{suffix}:": (kind, speaker) for kind, title in _TITLES.items() for speaker, suffix in _SPEAKERS.items()
}
_DATA_SECTIONS: dict[str, tuple[Kind, Role]] = {"Values:": ("entity", "tool"), "Results:": ("fact", "tool")}
_HEADINGS = {section: heading for heading, section in (_SECTIONS | _DATA_SECTIONS).items()}
_ABOUT = " [about: "
_BARE = re.compile(r'[^\s"<]+')
_VALUE = re.compile(r'"(?:[^"\\]|\\.)*+"|\S+')
_LABEL = re.compile(r"[^\w.-]+")
# No line inside a block starts with "#", so the search for its end stops at the next block.
_BLOCK = re.compile(
    rf"^[ \t]*+({re.escape(SAID)}|{re.escape(DATA)})[ \t]*+\r?\n((?:(?![ \t]*+#).*+\n)*+)"
    rf"(?:[ \t]*+{re.escape(END)}|(?=[ \t]*+{re.escape(DATA)}))",
    re.MULTILINE,
)


def quoted(text: str) -> str:
    """A string of data, in a form that can neither end its line nor open a tag."""
    return text if _BARE.fullmatch(text) else json.dumps(text, ensure_ascii=False).replace("<", "\\u003c")


def pieces(atom: Atom) -> tuple[str, str, str, str]:
    """An atom's block, its heading, the start of a line that it shares with others (or nothing), and its own text."""
    bullet = "* " if atom.pinned else "- "
    if atom.kind == "entity":
        label = _LABEL.sub("_", atom.about) or "value"
        return DATA, _HEADINGS["entity", "tool"], f"{bullet}{label}:", f" {quoted(atom.text)}"
    text = " ".join(atom.text.split())
    about = " ".join(atom.about.split()).replace(_ABOUT, " ")
    line = bullet + text + (f"{_ABOUT}{about}]" if about or _ABOUT in text else "")
    if atom.is_data:
        return DATA, _HEADINGS["fact", "tool"], "", line
    return SAID, _HEADINGS[atom.kind, atom.speaker], "", line


def write(atoms: Iterable[Atom], warning: str = "") -> str:
    """Sections come in a fixed order, and the atoms of each in the order given. Empty if there is nothing to say."""
    sections: dict[str, dict[str, list[str]]] = {}
    for atom in atoms:
        _, heading, shared, own = pieces(atom)
        sections.setdefault(heading, {}).setdefault(shared or atom.id, [shared]).append(own)
    lines = []
    for title, headings, notice in ((SAID, _SECTIONS, warning), (DATA, _DATA_SECTIONS, "")):
        body = [WARNING + notice] if notice else []
        for heading in headings:
            if heading in sections:
                body += [heading, *map("".join, sections[heading].values())]
        lines += [title, *body] if body else []
    return "\n".join([*lines, END]) if lines else ""


def holds_package(text: str) -> bool:
    return END in text and bool(_BLOCK.search(text))


def end_of_block(text: str, start: int) -> int | None:
    block = _BLOCK.match(text, start)
    return block.end() if block else None


def read(text: str, source: Source, *, data_only: bool = False) -> tuple[list[Atom], str]:
    """The atoms of the packages in a text, and the rest of the text. With `data_only`, what was said is left in it."""
    atoms: list[Atom] = []

    def take(block: re.Match[str]) -> str:
        if data_only and block[1] == SAID:
            return block[0]
        atoms.extend(_atoms(block[2], _SECTIONS if block[1] == SAID else _DATA_SECTIONS, source))
        return ""

    rest = _BLOCK.sub(take, text) if END in text else text
    return atoms, rest


def _atoms(body: str, sections: dict[str, tuple[Kind, Role]], source: Source) -> Iterator[Atom]:
    section = None
    for line in map(str.strip, body.split("\n")):
        section = sections.get(line, section)
        if section is None or not line.startswith(("- ", "* ")):
            continue
        kind, speaker = section
        if kind == "entity":
            about, _, values = line[2:].partition(": ")
            texts = [_unquoted(value) for value in _VALUE.findall(values)]
        elif _ABOUT in line and line.endswith("]"):
            text, _, about = line[2:-1].rpartition(_ABOUT)
            texts = [text]
        else:
            texts, about = [line[2:]], ""
        for text in filter(str.strip, texts):
            yield replace(new_atom(kind, text, speaker, source, about=about), pinned=line[0] == "*")


def _unquoted(value: str) -> str:
    try:
        return str(json.loads(value)) if value[0] == '"' else value
    except ValueError:
        return value
