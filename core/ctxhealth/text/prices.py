"""What a call cost and how much a model can read: the user's overrides first, then genai-prices."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from ctxhealth.model.settings import ModelSpec
from ctxhealth.model.step import Step, Usage

# Other makers serve their models through these providers' clients, so the client says little about the price.
_BORROWED_CLIENTS = {"openai", "anthropic"}


class _Listing(NamedTuple):
    name: str
    provider: str
    context_window: int | None


@dataclass(frozen=True, slots=True)
class ModelFacts:
    """What is known about one model. What is not known is None."""

    override: ModelSpec
    listing: _Listing | None

    @property
    def context_window(self) -> int | None:
        return self.override.context_window or (self.listing.context_window if self.listing else None)

    def cost(self, usage: Usage, at: datetime | None = None) -> float | None:
        """US dollars, at the prices in force at the time given."""
        if usage.input_tokens is None or usage.output_tokens is None:
            return None
        read, written = usage.cached_tokens or 0, usage.cache_write_tokens or 0
        fresh = usage.input_tokens - read - written
        if fresh < 0:
            return None
        spec = self.override
        if spec.input_price is not None and spec.output_price is not None:
            return (
                fresh * spec.input_price
                + read * (spec.input_price if spec.cached_price is None else spec.cached_price)
                + written * (spec.input_price if spec.cache_write_price is None else spec.cache_write_price)
                + usage.output_tokens * spec.output_price
            ) / 1e6
        if self.listing is None:
            return None

        import genai_prices

        billed = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            cache_read_tokens=read,
            cache_write_tokens=written,
            output_tokens=usage.output_tokens,
        )
        name, provider, _ = self.listing
        return float(
            genai_prices.calc_price(billed, name, provider_id=provider, genai_request_timestamp=at).total_price
        )


def model_facts(*names: str | None, provider: str | None = None, overrides: Mapping[str, ModelSpec]) -> ModelFacts:
    """Look a model up by each of its names in turn, such as the one that answered and the one that was asked for."""
    given = [name for name in names if name]
    override = next((overrides[name] for name in given if name in overrides), ModelSpec())
    return ModelFacts(override, next(filter(None, (_find_listing(name, provider) for name in given)), None))


def load_prices() -> None:
    """The first look-up reads the price list, which takes some tenths of a second."""
    _find_listing("gpt-4o", None)


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 else f"${amount:.4f}" if amount >= 0.001 or not amount else f"${amount:.6f}"


def priced(step: Step, answered_by: str | None, provider: str | None, overrides: Mapping[str, ModelSpec]) -> Step:
    """A finished step with its cost and window, under the name of the model that answered."""
    facts = model_facts(answered_by, step.model, provider=provider, overrides=overrides)
    cost = facts.cost(step.usage, step.started_at)
    return replace(step, model=answered_by or step.model, cost_usd=cost, context_window=facts.context_window)


@functools.lru_cache(maxsize=1024)
def _find_listing(model: str, provider: str | None) -> _Listing | None:
    import genai_prices

    for name, seller in _readings(model, provider):
        try:
            found = genai_prices.calc_price(genai_prices.Usage(input_tokens=0), name, provider_id=seller)
        except LookupError:
            continue
        # With no seller known, a loose match is likely a self-hosted relative of the listed model.
        if seller or provider is None or name.lower().startswith(found.model.id):
            return _Listing(name, found.provider.id, found.model.context_window)
    return None


def _readings(model: str, provider: str | None) -> Iterator[tuple[str, str | None]]:
    model = model.removeprefix("models/")
    yield model, provider
    if provider in _BORROWED_CLIENTS:
        yield model, None
    for separator in ":/":
        prefix, found, name = model.partition(separator)
        if found and (provider is None or provider in _BORROWED_CLIENTS):
            yield name, prefix
