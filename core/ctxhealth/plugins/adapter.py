"""How a framework adapter introduces itself."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import metadata


@dataclass(frozen=True, slots=True, kw_only=True)
class Adapter:
    """`distribution` is what must be installed, and `usage` the line that a user adds."""

    name: str
    distribution: str
    usage: str

    def installed_version(self) -> str | None:
        # Asks the metadata, since a user's own folder of the same name would fool an import.
        try:
            return metadata.version(self.distribution)
        except metadata.PackageNotFoundError:
            return None
