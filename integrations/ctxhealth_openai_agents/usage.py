"""Token counts, without the zeros that the SDK puts where a server reported nothing."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlsplit

from agents.tracing import GenerationSpanData, ResponseSpanData

from ctxhealth.formats.plain import fields_of
from ctxhealth.model.recent import Recent

# Far more models than one process talks to.
_MAX_MODELS = 256


def usage_from(usage: object) -> dict[str, Any] | None:
    """Where the server is not known, no zero can be trusted."""
    counts = usage if isinstance(usage, dict) else getattr(usage, "__dict__", {})
    totals = {key: counts.get(key) or None for key in ("input_tokens", "output_tokens")}
    details = {key: count for key, count in fields_of(counts.get("input_tokens_details")).items() if count}
    return totals | {"input_tokens_details": details} if any(totals.values()) else None


class UsageReader:
    """A zero for cached tokens counts only from a server that is known to report them."""

    def __init__(self) -> None:
        self._reporting: Recent[tuple[str, str | None], bool] = Recent(_MAX_MODELS)

    def read(self, data: GenerationSpanData | ResponseSpanData) -> object:
        counts = data.usage or {}
        # No request has zero tokens.
        if not counts.get("input_tokens") and not counts.get("output_tokens"):
            return None
        if isinstance(data, ResponseSpanData) and (original := fields_of(data.response).get("usage")):
            return original
        details: dict[str, Any] = {
            key: count for key, count in fields_of(counts.get("input_tokens_details")).items() if count
        }
        if isinstance(data, GenerationSpanData) and self._reports_cache(data, now="cached_tokens" in details):
            details.setdefault("cached_tokens", 0)
        totals = {key: counts.get(key) or None for key in ("input_tokens", "output_tokens")}
        return totals | {"input_tokens_details": details}

    def _reports_cache(self, data: GenerationSpanData, *, now: bool) -> bool:
        url = str((data.model_config or {}).get("base_url") or "")
        if now:
            self._reporting.put((url, data.model), True)
        return bool(self._reporting.get((url, data.model))) or urlsplit(url).hostname == "api.openai.com"
