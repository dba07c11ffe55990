"""What users may tune."""

from __future__ import annotations

import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields

from ctxhealth.model.errors import InputError


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelSpec:
    """Overrides what is known of a model. Prices are US dollars per million tokens.

    Give `input_price` and `output_price` together; the two cache prices default to `input_price`.
    """

    input_price: float | None = None
    output_price: float | None = None
    cached_price: float | None = None
    cache_write_price: float | None = None
    context_window: int | None = None

    def __post_init__(self) -> None:
        for each in fields(self):
            if (value := getattr(self, each.name)) is not None:
                require_number(each.name, value, least=1 if each.name == "context_window" else 0)
        prices = (self.input_price, self.output_price, self.cached_price, self.cache_write_price)
        if None in prices[:2] and any(price is not None for price in prices):
            raise InputError("give both input_price and output_price", "ModelSpec")


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """Thresholds and overrides. Where none are given, those under `[tool.ctxhealth]` in pyproject.toml apply."""

    # Twice is an ordinary retry or a second look.
    loop_repeats: int = 3
    # Agents that go on to succeed often meet one error three times on the way.
    error_repeats: int = 4
    # Leaves room for the error of an estimate, and for one more ordinary result.
    overflow_share: float = 0.9
    # About ten pages.
    oversized_tokens: int = 5_000
    # Beyond this share, one cause of waste crowds out the work.
    waste_share: float = 0.25
    # Some cents at common prices; less is not worth a person's look.
    cache_break_tokens: int = 20_000
    # Tools whose job is to be called until something changes.
    polling_tools: Collection[str] = ()
    # Kinds of finding that are never raised.
    silence: Collection[str] = ()
    models: Mapping[str, ModelSpec] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        for name in ("loop_repeats", "error_repeats", "oversized_tokens", "cache_break_tokens"):
            require_number(name, getattr(self, name), least=2)
        for name in ("overflow_share", "waste_share"):
            require_number(name, getattr(self, name), least=0.01, most=1)
        for name in ("polling_tools", "silence"):
            _require_names(name, getattr(self, name))
            object.__setattr__(self, name, frozenset(getattr(self, name)))
        if not isinstance(self.models, Mapping) or not all(isinstance(x, ModelSpec) for x in self.models.values()):
            raise InputError("expected a mapping from model names to ModelSpec", "models")


def _require_names(name: str, value: object) -> None:
    if isinstance(value, str) or not isinstance(value, Collection) or not all(isinstance(x, str) for x in value):
        raise InputError(f"expected a list of names, got {value!r}", name)


def require_number(name: str, value: object, *, least: float, most: float = sys.maxsize) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
        wanted = f"of at least {least}" if most == sys.maxsize else f"from {least} to {most}"
        raise InputError(f"expected a number {wanted}, got {value!r}", name)
