"""What users may tune."""

from __future__ import annotations

import math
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
                _require_number(each.name, value, least=1 if each.name == "context_window" else 0)
        prices = (self.input_price, self.output_price, self.cached_price, self.cache_write_price)
        if None in prices[:2] and any(price is not None for price in prices):
            raise InputError("give both input_price and output_price", "ModelSpec")


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """Thresholds and overrides. Each threshold is where a warning is raised; twice as much is critical."""

    # Twice is an ordinary retry or a second look.
    loop_repeats: int = 3
    # Agents that go on to succeed often meet one error three times on the way.
    error_repeats: int = 4
    # Tools whose job is to be called until something changes.
    polling_tools: Collection[str] = ()
    models: Mapping[str, ModelSpec] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        _require_number("loop_repeats", self.loop_repeats, least=2)
        _require_number("error_repeats", self.error_repeats, least=2)
        _require_names("polling_tools", self.polling_tools)
        if not isinstance(self.models, Mapping) or not all(isinstance(x, ModelSpec) for x in self.models.values()):
            raise InputError("expected a mapping from model names to ModelSpec", "models")


def settings_or_default(settings: Settings | None) -> Settings:
    if not isinstance(settings, Settings | None):
        raise InputError(f"expected Settings, got {type(settings).__name__}", "settings")
    return settings or Settings()


def _require_names(name: str, value: object) -> None:
    if isinstance(value, str) or not isinstance(value, Collection) or not all(isinstance(x, str) for x in value):
        raise InputError(f"expected a list of names, got {value!r}", name)


def _require_number(name: str, value: object, *, least: float) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value < math.inf:
        raise InputError(f"expected a number of at least {least}, got {value!r}", name)
