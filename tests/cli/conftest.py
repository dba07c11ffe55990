import io
import sys
from typing import NamedTuple

import pytest

from ctxhealth_cli.main import main


class Done(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys, vocabularies):
    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["ctxhealth", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as exit:
            main()
        return Done(exit.value.code, *capsys.readouterr())

    return run
