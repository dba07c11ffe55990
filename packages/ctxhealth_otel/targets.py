"""Where the environment says that spans go. Nowhere, unless `CTXHEALTH_EXPORT` names a target."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from ctxhealth.model.errors import InputError

SWITCH = "CTXHEALTH_EXPORT"
_YES, _NO = ("1", "true", "yes", "on"), ("", "0", "false", "no", "off", "none")


@dataclass(frozen=True, slots=True, kw_only=True)
class Target:
    """`attributes` go on every span. The address and the headers may hold credentials."""

    name: str
    content: bool
    endpoint: str = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    attributes: tuple[tuple[str, str], ...] = ()


def wanted(env: Mapping[str, str]) -> list[str]:
    names = dict.fromkeys(name.strip().lower() for name in env.get(SWITCH, "").split(","))
    return [name for name in names if name not in _NO]


def target_named(name: str, env: Mapping[str, str]) -> Target | None:
    """None if the tool's own switch is off."""
    if name not in ("otlp", "langfuse"):
        raise InputError("expected otlp, langfuse, or both with a comma between", SWITCH)
    if _get(env, "OTEL_SDK_DISABLED").lower() == "true":
        return None
    content = _get(env, "CTXHEALTH_EXPORT_CONTENT").lower() in _YES
    return _collector(env, content) if name == "otlp" else _langfuse(env, content)


def _collector(env: Mapping[str, str], content: bool) -> Target:
    if _get(env, "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL") == "grpc":
        cause = "ctxhealth sends OTLP over HTTP; set it to http/protobuf, with an endpoint to match"
        raise InputError(cause, "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL")
    base = _get(env, "OTEL_EXPORTER_OTLP_ENDPOINT") or "http://localhost:4318"
    endpoint = _get(env, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or f"{base.rstrip('/')}/v1/traces"
    return Target(name="otlp", content=content, endpoint=_checked(endpoint, "OTEL_EXPORTER_OTLP_ENDPOINT"))


def _langfuse(env: Mapping[str, str], content: bool) -> Target | None:
    if (_get(env, "LANGFUSE_TRACING_ENABLED").lower() or "true") in _NO:
        return None
    keys = {name: _get(env, name) for name in ("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")}
    if missing := [name for name, key in keys.items() if not key]:
        raise InputError("must be set to export to Langfuse", " and ".join(missing))
    base = _get(env, "LANGFUSE_BASE_URL", "LANGFUSE_HOST") or "https://cloud.langfuse.com"
    # The SDK adds these to whatever it is given, and they hold another backend's key.
    foreign = _get(env, "OTEL_EXPORTER_OTLP_TRACES_HEADERS", "OTEL_EXPORTER_OTLP_HEADERS").split(",")
    headers = {unquote(pair.partition("=")[0]).strip().lower(): "" for pair in foreign if "=" in pair}
    headers["authorization"] = f"Basic {base64.b64encode(':'.join(keys.values()).encode(errors='replace')).decode()}"
    headers["x-langfuse-ingestion-version"] = "4"
    labels = {"langfuse.environment": "LANGFUSE_TRACING_ENVIRONMENT", "langfuse.release": "LANGFUSE_RELEASE"}
    return Target(
        name="langfuse",
        content=content,
        endpoint=_checked(f"{base.rstrip('/')}/api/public/otel/v1/traces", "LANGFUSE_BASE_URL"),
        headers=tuple(headers.items()),
        attributes=tuple((label, _get(env, name)) for label, name in labels.items() if _get(env, name)),
    )


def _get(env: Mapping[str, str], *names: str) -> str:
    return next(filter(None, (env.get(name, "").strip() for name in names)), "")


def _checked(endpoint: str, place: str) -> str:
    try:
        parts = urlsplit(endpoint)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return endpoint
    except ValueError:
        pass
    raise InputError("expected an http:// or https:// address", place)
