"""The pytest plugin. pytest loads it in every project that has ctxhealth installed, so it imports nothing of ours."""

from __future__ import annotations

import re
import zlib
from collections import Counter
from typing import TYPE_CHECKING, Protocol

import pytest

if TYPE_CHECKING:
    from ctxhealth.packs.compiled import CompiledPack

MAX_STEM = 100  # Leaves room for the folders within Windows' 260 characters.


class Golden(Protocol):
    def __call__(self, pack: CompiledPack, *, name: str = "") -> None: ...


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("ctxhealth").addoption(
        "--ctxhealth-update", action="store_true", help="Write the golden snapshots of packs afresh."
    )


@pytest.fixture
def golden_pack(request: pytest.FixtureRequest) -> Golden:
    """Call it with a compiled pack, to compare that with goldens/MODULE/TEST.json beside the test's file."""
    from ctxhealth.testing.golden import assert_golden

    classes = [node.name for node in request.node.listchain() if isinstance(node, pytest.Class)]
    calls: Counter[str] = Counter()

    def check(pack: CompiledPack, *, name: str = "") -> None:
        __tracebackhide__ = True
        calls[name] += 1
        parts = [*classes, request.node.name, name, f"{calls[name]}" if calls[name] > 1 else ""]
        stem = _stem(".".join(filter(None, parts)))
        path = request.path.parent / "goldens" / request.path.stem / f"{stem}.json"
        assert_golden(pack, path, update=request.config.getoption("ctxhealth_update"))

    return check


def _stem(name: str) -> str:
    """A name that every file system takes. One that had to change gets a hash, so that no two become the same."""
    safe = re.sub(r"[^A-Za-z0-9_.-]+", "-", name)[:MAX_STEM].rstrip("-")
    return name if safe == name else f"{safe}-{zlib.crc32(name.encode(errors='backslashreplace')):08x}"
