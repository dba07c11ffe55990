import json

import pytest

from transcripts import run, system, work

BEFORE = [system("Never restart the database."), *run(*work(2))]


@pytest.fixture
def before(tmp_path):
    path = tmp_path / "before.json"
    path.write_text(json.dumps({"messages": BEFORE}), "utf-16")
    return path


def test_diff_and_its_gate(cli, before):
    after = json.dumps(BEFORE[1:]).encode()
    code, out, _ = cli("diff", before, "-", "--fail-on", "critical", stdin=after)
    assert (code, "- [0] system: Never restart" in out, "critical lost_instruction" in out) == (1, True, True)
    code, out, _ = cli("diff", before, before, "--json", "--fail-on", "info")
    assert (code, json.loads(out)["drift_score"], json.loads(out)["tokenizer"]) == (0, 0, "o200k_base")


@pytest.mark.parametrize(
    ("after", "complaint"),
    [(b"", "stdin: is empty"), (b"[7]", "stdin: messages[0]"), (b"[]\n[]", "several transcripts")],
)
def test_bad_input_names_the_file(cli, before, after, complaint):
    code, _, err = cli("diff", before, "-", stdin=after)
    assert (code, complaint in err) == (2, True)
