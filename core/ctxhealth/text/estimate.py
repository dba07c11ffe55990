"""Token counts without a vocabulary, for use inside a running agent."""

import math
import string

# Tokens per byte of each class, and per place where one class follows another and a tokenizer starts a new piece.
# A least-squares fit to o200k_base on prose, code and JSON.
_WEIGHTS = {
    b"a": 0.10,
    b"A": 0.40,
    b"0": 0.33,
    b"n": 0.75,
    b"u": 0.30,
    b" a": 0.60,
    b".a": 0.35,
    b" .": 1.20,
    b"a.": 0.85,
    b".0": 1.70,
    b" 0": 2.40,
    b"a0": 1.60,
    b"A0": 1.80,
    b"aA": 0.50,
    b"..": 0.20,
    b"  ": 0.02,
}
_CLASSES = {string.ascii_lowercase: "a", string.ascii_uppercase: "A", string.digits: "0", " \t": " ", "\r\n": "n"}
_CLASS_OF_BYTE = bytes(
    ord(next((name for members, name in _CLASSES.items() if chr(byte) in members), "." if byte < 128 else "u"))
    for byte in range(256)
)


def estimate_tokens(text: str) -> int:
    """About as many tokens as OpenAI's current vocabulary gives; docs/figures.md has the error."""
    shape = text.encode("utf-8", "replace").translate(_CLASS_OF_BYTE)
    return max(math.ceil(sum(weight * shape.count(pattern) for pattern, weight in _WEIGHTS.items())), int(bool(text)))
