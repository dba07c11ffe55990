"""Addresses are compared as strings here. Nothing is sent."""

import pytest

from ctxhealth import InputError
from ctxhealth_otel.targets import target_named, wanted

KEYS = {"LANGFUSE_PUBLIC_KEY": "pk-lf-1", "LANGFUSE_SECRET_KEY": "sk-lf-2"}


@pytest.mark.parametrize(
    ("name", "env", "endpoint"),
    [
        ("otlp", {}, "http://localhost:4318/v1/traces"),
        ("otlp", {"OTEL_EXPORTER_OTLP_ENDPOINT": "https://a.example/otlp/"}, "https://a.example/otlp/v1/traces"),
        (
            "otlp",
            {
                "OTEL_EXPORTER_OTLP_ENDPOINT": "http://a.example",
                "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://b.example",
            },
            "http://b.example",
        ),
        ("langfuse", KEYS, "https://cloud.langfuse.com/api/public/otel/v1/traces"),
        ("langfuse", KEYS | {"LANGFUSE_HOST": "http://a.example/"}, "http://a.example/api/public/otel/v1/traces"),
        (
            "langfuse",
            KEYS | {"LANGFUSE_HOST": "http://a.example", "LANGFUSE_BASE_URL": "http://b.example"},
            "http://b.example/api/public/otel/v1/traces",
        ),
    ],
)
def test_endpoints(name, env, endpoint):
    target = target_named(name, env)
    assert (target.endpoint, target.content) == (endpoint, False)


def test_only_our_own_switch_turns_export_on():
    assert wanted(KEYS | {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://a.example"}) == []
    assert wanted({"CTXHEALTH_EXPORT": "off"}) == []
    assert wanted({"CTXHEALTH_EXPORT": "OTLP, langfuse,otlp"}) == ["otlp", "langfuse"]


def test_each_tools_own_switch_turns_it_off():
    assert target_named("otlp", {"OTEL_SDK_DISABLED": "TRUE"}) is None
    assert target_named("langfuse", KEYS | {"LANGFUSE_TRACING_ENABLED": "False"}) is None


@pytest.mark.parametrize(
    ("name", "env", "said"),
    [
        ("jaeger", {}, "CTXHEALTH_EXPORT: expected otlp"),
        ("langfuse", {"LANGFUSE_PUBLIC_KEY": "pk"}, "^LANGFUSE_SECRET_KEY: must be set"),
        ("otlp", {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "over HTTP"),
        ("otlp", {"OTEL_EXPORTER_OTLP_ENDPOINT": "me:hunter2@a.example"}, "expected an http"),
        ("otlp", {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://me:hunter2@a.example:port"}, "expected an http"),
    ],
)
def test_mistakes_are_named_without_their_values(name, env, said):
    with pytest.raises(InputError, match=said) as raised:
        target_named(name, env)
    assert "hunter2" not in str(raised.value)
