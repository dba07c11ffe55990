import gzip
import json

import pytest

KEY = "gh" + "p_a8Kq2LmZ7xWv4TbN9cRd1YsE6uHj3PfG5oAi"
EXAMPLE_KEY = "AKIA" + "IOSFODNN7EXAMPLE"
TEXT = f"# settings\nurl = 1\ntoken = '{KEY}'\nowner: kim@kettles.net\nid: {EXAMPLE_KEY}\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def found(done):
    return [(each["path"], each["line"], each["column"], each["severity"]) for each in json.loads(done.out)["findings"]]


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.replace("\n", "\r").encode("utf-8-sig"),
        TEXT.replace("settings", "réglages").encode("cp1252"),
        gzip.compress(TEXT.encode()),
    ],
    ids=["plain", "utf-16", "bom", "cp1252", "gzip"],
)
def test_says_where_and_never_what(cli, tmp_path, content):
    (tmp_path / "a").write_bytes(content)
    as_json, plain = cli("secrets", "a", "--json"), cli("secrets", "-", stdin=content)
    assert found(as_json) == [("a", 3, 10, "critical"), ("a", 4, 8, "warning"), ("a", 5, 5, "info")]
    assert (plain.code, plain.out.splitlines()[-1]) == (0, "Scanned 1 file: 1 critical, 1 warning, 1 info.")
    assert plain.out.startswith("stdin:3:10: critical")
    assert not any(value in as_json.out + plain.out for value in (KEY[6:], "kim@", "kettles"))


@pytest.mark.parametrize(
    ("text", "options", "code"),
    [
        (KEY, ["critical"], 1),
        ("kim@kettles.net", ["critical"], 0),
        ("kim@kettles.net", ["warning"], 1),
        ("kim@kettles.net", ["warning", "--no-personal"], 0),
        (EXAMPLE_KEY, ["warning"], 0),
        (EXAMPLE_KEY, ["info"], 1),
        (f"{KEY}  # ctxhealth: allow", ["info"], 0),
        (f"# ctxhealth: allow\n{KEY}", ["info"], 1),
    ],
)
def test_the_gate(cli, text, options, code):
    assert cli("secrets", "-", "--fail-on", *options, stdin=text.encode()).code == code


def test_a_folder_is_read_as_git_sees_it_but_a_named_file_always(cli, tmp_path):
    (tmp_path / ".gitignore").write_text(".env")
    (tmp_path / ".env").write_text(KEY)
    (tmp_path / "logo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    assert cli("secrets", ".").out == "Scanned 1 file: 0 critical, 0 warnings, 0 info. Skipped 1 binary file.\n"
    for arguments in ([".env"], [".", "--no-gitignore"]):
        assert found(cli("secrets", *arguments, "--json")) == [(".env", 1, 1, "critical")]


def test_a_files_name_stays_text_in_markdown(cli, tmp_path):
    (tmp_path / "a|<b>").write_text(KEY)
    assert r"| a\|\<b\> | 1 | 1 | critical |" in cli("secrets", ".", "--format", "markdown").out


def test_a_key_that_spans_blocks_is_found_once(cli, monkeypatch):
    body = "MIIEowIBAAKCAQEAx7Zq2LmZ7xWv4TbN9cRd1YsE6uHj3PfG5oAia8Kq2LmZ7xWv\n" * 5
    text = "note\n" * 9 + f"-----BEGIN RSA PRIVATE KEY-----\n{body}-----END RSA PRIVATE KEY-----\n" + TEXT
    whole = found(cli("secrets", "-", "--json", stdin=text.encode()))
    monkeypatch.setattr("ctxhealth_cli.secrets.BLOCK_CHARS", 60)
    assert found(cli("secrets", "-", "--json", stdin=text.encode())) == whole
    assert [line for _, line, _, _ in whole] == [10, 19, 20, 21]


def test_what_cannot_be_read_does_not_pass_and_the_rest_is_scanned(cli, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.gz").write_bytes(gzip.compress(TEXT.encode())[:-12])
    done = cli("secrets", "gone", "empty", "cut.gz", "-", stdin=KEY.encode())
    assert (done.code, "1 critical" in done.out) == (2, True)
    assert [line.split(": ")[1] for line in done.err.splitlines()] == ["gone", "empty", "cut.gz"]
