"""A server's address: what to connect to, what may be shown, and where this machine keeps its files for it."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from ctxhealth.model.digest import digest

_HOST = r"(?:\[[\w:.%]+\]|[\w.%-]*)(?::\d*)?"
# Stricter than libpq, which takes the rest of a password with a bare @ or / for a host, and names that in its errors.
_SHAPE = re.compile(
    rf"(?:(?P<user>[^:@/?]*)(?::(?P<password>[^@/]*))?@)?"
    rf"(?P<place>{_HOST}(?:,{_HOST})*(?:/[^@?]*)?)(?:\?(?P<options>[^@]*))?"
)
# After a wrong separator, this option would pass for part of a name that is shown.
_PASSWORD_OPTION = re.compile(r"password\s*=", re.IGNORECASE)
MALFORMED = "is not a valid address; percent-encode any @, /, % or space in its user, password and options"
# Supabase adds these to some of its addresses, for other clients. libpq would refuse them.
_FOREIGN = ("pgbouncer", "supa")
# The options that say which database is meant, each with the variable that libpq reads in its absence.
_PLACING = {
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "port": "PGPORT",
    "dbname": "PGDATABASE",
    "user": "PGUSER",
    "service": "PGSERVICE",
}


@dataclass(frozen=True, slots=True)
class Url:
    """`whole` is None if it is malformed."""

    shown: str
    whole: str | None = field(repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def parse(cls, text: str) -> Url:
        # The scheme may name a driver, as SQLAlchemy's do.
        rest = text.strip().partition("://")[2]
        if not (parts := _SHAPE.fullmatch(rest)):
            return cls("postgresql://...", None)
        if parts["options"]:
            kept = [each for each in parts["options"].split("&") if each.partition("=")[0] not in _FOREIGN]
            rest = rest[: parts.start("options")] + "&".join(kept)
        options = [(unquote(name), value) for name, value in re.findall(r"([^&=]*)=([^&]*)", parts["options"] or "")]
        placing = "&".join(f"{name}={value}" for name, value in options if name in _PLACING)
        secrets = filter(None, [parts["password"], *(value for name, value in options if "password" in name)])
        user = f"{parts['user']}@" if parts["user"] else ""
        shown = f"postgresql://{user}{parts['place']}{placing and '?'}{placing}"
        if _PASSWORD_OPTION.search(unquote(shown)) or "?password=" in (parts["password"] or ""):
            return cls("postgresql://...", None)
        return cls(
            shown,
            f"postgresql://{rest}",
            tuple(form for each in secrets for form in (each, unquote(each))),
        )

    def masked(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return text

    def local_folder(self) -> Path:
        """One for each database, so that events never go to another. It survives a change of password."""
        state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
        root = os.environ.get("CTXHEALTH_SPOOL") or f"{state}/ctxhealth"
        name = digest([self.shown, *(os.environ.get(variable) for variable in _PLACING.values())])[:16]
        # Unlike Path's, this does not raise for a user who has no home.
        return Path(os.path.expanduser(root), f"postgresql-{name}").absolute()  # noqa: PTH111
