"""Removing what changes between two runs of the same thing. Offsets, cursors and counts are left alone."""

import re

_VOLATILE = re.compile(
    # A date alone is usually data; a time of day to the second is usually a clock.
    r"(?:\b\d{4}-\d\d-\d\d[T ]|\b)\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
    r"|\b\d+(?:\.\d+)? ?(?:[nµum]?s|secs?|seconds?|milliseconds?)\b"
    r"|\b(?:(?:x-)?(?:request|req|trace|span|correlation|ray|invocation)[ _-]?id|timestamp|ts|nonce|pid"
    r"|(?:elapsed|duration|latency|took)(?:_?(?:ms|s|time|seconds))?|(?:response|execution|query)_?time(?:_?ms)?|time_?ms)"
    r"\b[\\\"']{0,3}\s?[:= ]\s?[\\\"']{0,3}[\w.:+-]*\d[\w.:+-]*"
    r"|\breq[_-](?=[a-z]*\d)\w{6,}|\bat 0x[0-9a-f]{6,}",
    re.IGNORECASE,
)


def steady(text: str) -> str:
    """The text without timestamps, durations and request ids."""
    return _VOLATILE.sub("~", text)
