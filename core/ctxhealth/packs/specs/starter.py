"""A first guess at a pack for a folder: which of its files matter, and how much."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from ctxhealth.model.errors import InputError, LoadError
from ctxhealth.packs.references import Reference
from ctxhealth.packs.specs.folders import files_under
from ctxhealth.text.encoding import well_formed

# Over a quarter of a million tokens: data or generated code, which nobody means to send.
MAX_FILE_BYTES = 1_000_000
_LEFT_OUT = {
    "may hold credentials": (
        *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials"),
        *("*.pem", "*.key", "id_rsa*", "id_ecdsa*", "id_ed25519*", "*.tfstate", "credentials", "credentials.json"),
    ),
    "is generated": ("*.lock", "*-lock.json", "*-lock.yaml", "go.sum", "*.min.js", "*.min.css", "*.map", "*.svg"),
}
_GUIDES = ("readme", "agents", "claude", "contributing", "architecture")
_PROSE = ("", ".md", ".mdx", ".rst", ".txt", ".adoc")
_SETTINGS = (".toml", ".yaml", ".yml", ".json", ".ini", ".cfg", ".xml", ".csv", ".tsv", ".jsonl", ".log")
_OWN_OUTPUT = re.compile(r'\{\s[^{\[]{0,200}"schema": "ctxhealth\.')
_TEST = re.compile(r"(?:^|/)(?:tests?|__tests__)/|(?:^|/)test_[^/]*$|[._](?:test|spec)\.[^/.]+$")


@dataclass(frozen=True, slots=True)
class Found:
    """A file's text, or else why it is `left_out`. `path` is from the folder, with forward slashes."""

    path: str
    text: str = ""
    left_out: str = ""

    @property
    def options(self) -> dict[str, Any]:
        """Only the guides are stable: the rest is chosen by the task, and would break a cached prefix."""
        path = PurePosixPath(self.path.lower())
        if path.suffix in _PROSE and path.stem in _GUIDES and len(path.parts) == 1:
            return {"kind": "document", "priority": 70, "cache_policy": "stable", "shorten": "truncate"}
        if _TEST.search(str(path)):
            return {"kind": "test", "priority": 40}
        if path.suffix in _SETTINGS or not path.suffix:
            return {"kind": "data", "priority": 40}
        return {"kind": "document" if path.suffix in _PROSE else "code", "priority": 50}


def survey(folder: Path, *, ignore: Iterable[str] = (), skip: Iterable[Path] = ()) -> Iterator[Found]:
    """Every file that git would not ignore, but for those in `skip`."""
    skipped, top = {each.resolve() for each in skip}, folder.resolve()
    for path, error in files_under(folder, ignore=ignore):
        below = path.relative_to(folder)
        if top / below in skipped:
            continue
        if error:
            yield Found(below.as_posix(), left_out=error.strerror or "cannot be listed")
        else:
            yield _read(below.as_posix(), folder)


def _read(path: str, folder: Path) -> Found:
    if well_formed(path) != path:
        return Found(well_formed(path), left_out="its name is not UTF-8")
    name = path.rpartition("/")[2].lower()
    for reason, patterns in _LEFT_OUT.items():
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            return Found(path, left_out=f"it {reason}")
    try:
        text = Reference.file(path, root=folder, max_bytes=MAX_FILE_BYTES).load()
    except LoadError as error:
        return Found(path, left_out=error.cause)
    if _OWN_OUTPUT.match(text):
        return Found(path, left_out="it is a pack's own output")
    return Found(path, text) if text.strip() else Found(path, left_out="it is empty")


def spec_text(spec: dict[str, Any], suffix: str) -> str:
    """A spec of plain values, a policy and items, in the language that a file's ending stands for."""
    if suffix in (".yaml", ".yml"):
        import yaml

        return yaml.safe_dump(spec, sort_keys=False, allow_unicode=True, width=120)
    if suffix == ".json":
        return json.dumps(spec, indent=2, ensure_ascii=False) + "\n"
    if suffix != ".toml":
        raise InputError("expected a name that ends in one of: .yaml, .yml, .toml, .json")
    tables = [("", spec), ("\n[policy]\n", spec["policy"]), *(("\n[[items]]\n", item) for item in spec["items"])]
    return "".join(header + "".join(_toml_lines(table)) for header, table in tables)


def _toml_lines(table: dict[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        if not isinstance(value, dict | list):
            yield f"{key} = {json.dumps(value, ensure_ascii=False)}\n".replace("\x7f", r"\u007f")
