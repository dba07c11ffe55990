"""How a framework adapter introduces itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata


@dataclass(frozen=True, slots=True, kw_only=True)
class Adapter:
    """`distribution` is what must be installed, and `usage` the line that a user adds.

    Where the framework has a global hook, `start()` calls `attach` once `module` has been imported, with keyword
    options for a `Monitor`; it returns what undoes it. `wrap` takes a client and those options, and returns the
    client watched, or None if it is not its kind.
    """

    name: str
    distribution: str
    usage: str
    module: str | None = None
    attach: Callable[..., Callable[[], object]] | None = None
    wrap: Callable[..., object] | None = None

    def installed_version(self) -> str | None:
        # Asks the metadata, since a user's own folder of the same name would fool an import.
        try:
            return metadata.version(self.distribution)
        except metadata.PackageNotFoundError:
            return None
