"""What the name of a variable, field or header says of its value."""

from __future__ import annotations

import re
from enum import Enum, auto
from functools import lru_cache

MAX_NAME = 64  # Longer than any variable or header name in ordinary use.


class Named(Enum):
    """What a name says of its value."""

    PASSWORD = auto()  # Any literal is a secret.
    KEY = auto()  # Any literal without spaces is.
    VAGUE = auto()  # Only a random-looking one is.
    HEADER = auto()  # It holds secrets in a syntax of its own.


_NAME_SUFFIX = r"(?:_(?:\d+|value|string|str|base|b|plain|raw|prod|production|live|dev|staging|test|old|new))*$"
# Most names end otherwise, and are dismissed without a search.
_NAME_ENDINGS = (
    *("word", "wd", "phrase", "code", "pass", "key", "token", "secret"),
    *("auth", "authorization", "cookie", "credential", "credentials"),
)
_NAMES = (
    (
        None,
        r"(?:^|_)(?:page|paging|pagination|next|prev|previous|continuation|continue|cursor|sync|delta|resume"
        r"|resumption|scroll|start|starting|end|cancel|cancellation|progress|idempotency|public|pub|publishable|site"
        r"|cache|primary|foreign|partition|sort|row|object|routing|dedup|lookup|hash|host|gpg|s_3)_?(?:token|key)$"
        r"|^oldpwd$|(?:^|_)(?:is|has|use|show|hide|require|ask|forgot)_[a-z]+$",
    ),
    (Named.PASSWORD, r"pass_?(?:word|wd|phrase|code)$|pwd$|(?:db|pg|ssh|smtp|mail|ftp|user|admin|root|auth)_?pass$"),
    (
        Named.KEY,
        r"(?:api|access|secret|private|account|auth|master|signing|encryption|subscription|license|role)_?key$"
        r"|(?:api|access|auth|refresh|bearer|session|security|private|secret|bot)_?token$|secret$",
    ),
    (Named.HEADER, r"(?:^|_)(?:authorization|cookie)$"),
    (Named.VAGUE, r"token$|_key$|(?:^|_)(?:pass|auth|credentials?)$"),
)


@lru_cache(maxsize=1024)
def classify_name(name: str) -> Named | None:
    """What a variable, field or header called `name` holds. Its last word decides: `token_count` holds no token."""
    words = "_".join(pieces_of(name[-MAX_NAME:])).lower()
    words = re.sub(_NAME_SUFFIX, "", words)
    if not words.endswith(_NAME_ENDINGS):
        return None
    if name.isupper() and words.endswith("_pass"):
        return Named.PASSWORD
    return next((named for named, pattern in _NAMES if re.search(pattern, words)), None)


def name_ending_at(text: str, end: int) -> str:
    before = text[max(0, end - MAX_NAME) : end]
    name = re.split(r"[^\w-]", before[::-1], maxsplit=1, flags=re.ASCII)[0][::-1]
    follows_escape = before.removesuffix(name).endswith("\\") and name.startswith(("n", "r", "t"))
    return name[1:] if follows_escape else name


def classify_phrase(name: str, match: re.Match[str]) -> Named | None:
    """In a sentence, the word before is part of the name: "API key", "page token"."""
    before = name_ending_at(match.string, max(0, match.end("name") - len(name) - 1))
    return classify_name(f"{before} {name}")


def pieces_of(text: str) -> list[str]:
    return re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", text)
