"""A client for the model that an option names."""

from __future__ import annotations

import importlib
import os

from ctxhealth.model.errors import InputError


def client_for(model: str, option: str = "--model") -> object:
    """Anthropic's client for a Claude model, and OpenAI's for any other, set up by their own environment variables.

    A Claude model goes to OPENAI_BASE_URL if only that is set, since gateways offer it there.
    """
    has_anthropic = _any_set("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    if model.lower().startswith("claude") and (has_anthropic or not _any_set("OPENAI_BASE_URL")):
        if not has_anthropic:
            raise InputError(f"calling {model} needs ANTHROPIC_API_KEY", option)
        return _made("anthropic", "Anthropic", model, option)
    if not _any_set("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        raise InputError(f"calling {model} needs OPENAI_API_KEY, or OPENAI_BASE_URL for another server", option)
    # A local server wants no key, but the client insists on one.
    return _made("openai", "OpenAI", model, option, api_key=os.environ.get("OPENAI_API_KEY") or "unused")


def _any_set(*names: str) -> bool:
    return any(map(os.environ.get, names))


def _made(package: str, kind: str, model: str, option: str, **options: str) -> object:
    try:
        sdk = importlib.import_module(package)
    except ImportError:
        raise InputError(f"calling {model} needs its SDK: pip install {package}", option) from None
    return getattr(sdk, kind)(**options)
