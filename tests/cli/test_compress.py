import json

import pytest

from ctxhealth import compress
from long_runs import FORMATS, items, request, turns

BODY = request("openai-chat", turns(4))


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "run.json"
    path.write_text(json.dumps(BODY), "utf-16")
    return path


@pytest.mark.parametrize("format", FORMATS)
def test_a_pipe_gets_the_shape_that_went_in_and_nothing_else(cli, format):
    body = request(format, turns(4))
    code, out, err = cli("compress", "-", "--max-tokens", 700, stdin=json.dumps(body).encode())
    assert (code, json.loads(out), "% saved" in err) == (0, compress(body, max_tokens=700).body, True)
    out = cli("compress", "-", "--max-tokens", 700, stdin=json.dumps(items(body)).encode()).out
    assert json.loads(out) == compress(items(body), max_tokens=700).messages


def test_a_file_gets_the_result_and_the_screen_the_report(cli, saved, tmp_path):
    target = tmp_path / "small.json"
    code, out, _ = cli("compress", saved, "--max-tokens", 700, "-o", target, "--json", "--model", "gpt-4")
    report = json.loads(out)
    assert (code, report["tokenizer"], report["tokens_after"] <= 700, "body" in report) == (
        0,
        "cl100k_base",
        True,
        False,
    )
    with_body = json.loads(cli("compress", saved, "--max-tokens", 700, "--json", "--model", "gpt-4").out)
    assert with_body == {**report, "body": json.loads(target.read_bytes())}


def test_any_text_survives_the_file(cli, tmp_path):
    messages, target = [{"role": "user", "content": "雪 \ud83d \x1b[2J"}], tmp_path / "out.json"
    code, out, _ = cli("compress", "-", "-o", target, stdin=json.dumps(messages).encode())
    assert (code, json.loads(target.read_text("utf-8")), "tokens" in out) == (0, messages, True)


def test_a_cap_that_cannot_be_kept_fails_the_gate_and_writes_nothing(cli, saved, tmp_path):
    target = tmp_path / "small.json"
    code, out, err = cli("compress", saved, "--max-tokens", 20, "-o", target, "--json")
    assert (code, target.exists(), json.loads(out)["needed"] > 20) == (1, False, True)
    assert f"{saved}: what has to stay takes" in err
    held = json.dumps({"previous_response_id": "resp_1", "input": "Go on."}).encode()
    code, out, err = cli("compress", "-", "--max-tokens", 900, stdin=held)
    assert (code, out, "the provider holds" in err) == (1, "", True)


def test_the_input_is_never_the_output(cli, saved, tmp_path):
    content, link = saved.read_bytes(), tmp_path / "link.json"
    link.hardlink_to(saved)
    for target in (saved, link):
        code, _, err = cli("compress", saved, "--max-tokens", 700, "-o", target)
        assert (code, "is the input" in err, saved.read_bytes()) == (2, True, content)


@pytest.mark.parametrize(
    ("stdin", "options", "complaint"),
    [
        (b"[7]", (), "stdin: messages[0]"),
        (b"[]", (), "stdin: holds no messages"),
        (b"[]\n[]", (), "several transcripts"),
        (None, ("--max-tokens", 0), "--max-tokens: expected"),
        (None, ("--tokenizer", "nope"), "tokenizer: unknown name"),
        (None, ("-o", "no/such/folder.json"), "no/such/folder.json: No such file"),
    ],
)
def test_bad_input_gets_one_line(cli, stdin, options, complaint):
    code, out, err = cli("compress", "-", *options, stdin=stdin or json.dumps(BODY).encode())
    assert (code, out, complaint in err, err.count("\n")) == (2, "", True, 1)
