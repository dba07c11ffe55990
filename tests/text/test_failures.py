import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxhealth.text.failures import failure_in

TRACEBACK = "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n    x()\nKeyError: 'port'"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Error: the disk is full", "disk is full"),
        ("[ERROR] the disk is full", "disk is full"),
        ("Error executing tool save: the disk is full", "disk is full"),
        ("fatal: not a git repository", "git repository"),
        ("ValueError: the port is out of range", "port"),
        ("HTTP 503 Service Unavailable", "503"),
        ("404 Not Found", "404"),
        ("The request was refused by the gateway.", "refused"),
        ("ls: cannot access 'x': No such file or directory", "No such file"),
        ("Starting up\n" * 200 + TRACEBACK, "KeyError"),
        ("TypeError: x is not a function\n    at main (/app/index.js:3:9)", "TypeError"),
        ("make: *** no rule\nExit code: 2", "no rule"),
        ("Process exited with code 137", "137"),
        ("The record is locked by another user.", "locked"),
        ("Timeout after 3000 ms", "Timeout"),
        ("<error>quota</error>", "quota"),
        ("<html><head><title>502 Bad Gateway</title></head></html>", "502"),
        ('{"status": "NOT_FOUND"}', "NOT_FOUND"),
        ('{"message": "Too Many Requests", "request_id": "x"}', "Too Many"),
        ('{"error": {"message": "quota reached"}}', "quota reached"),
        ('{"ok": false, "reason": "quota reached"}', "quota reached"),
        ("{'success': False, 'message': 'quota reached'}", "quota reached"),
        ('{"status": "failed", "detail": "quota reached"}', "quota reached"),
        ('{"statusCode": 429, "body": "slow down"}', "slow down"),
        ('{"errors": [{"message": "bad field"}], "data": null}', "bad field"),
        ('{"isError": true, "content": [{"type": "text", "text": "no browser"}]}', "no browser"),
        ('{"exit_code": 2, "stdout": "", "stderr": "no rule"}', "no rule"),
    ],
)
def test_failures(text, words):
    assert words in failure_in(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Saved.",
        "Blocked the sender.",
        "Timeout set to 30s",
        "Uploaded error.log",
        "errors: 0, warnings: 2",
        "12 passed, 0 failed",
        "No errors found.",
        "Error handling in Rust\n\n" + "A chapter on results and panics. " * 30,
        "import sys\n\ntry:\n    run()\nexcept OSError:\n    sys.exit('error: failed')",
        "12:    raise ValueError('invalid port')",
        "Exit code: 0\nerror: this line is from the log that was asked for",
        "Exit code: 1",
        "Bug 12\n" + TRACEBACK + "\n\nThe report above is from last week. " + "It was fixed since. " * 30,
        '{"error": null, "rows": 3}',
        '{"errors": [], "rows": 3}',
        '{"success": true, "message": "the failed job was removed"}',
        '{"id": 7, "status": "failed", "owner": "ops", "size": 3, "queue": "night"}',
        '[{"level": "error", "text": "disk full"}]',
    ],
)
def test_successes(text):
    assert failure_in(text) is None


@given(st.text(alphabet="{}[]'\":, \\\nError1exit code"))
def test_any_text_gets_an_answer(text):
    assert failure_in(text) != ""
