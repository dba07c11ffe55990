import os

import pytest

from cli.conftest import cli  # noqa: F401
from ctxhealth import flush


@pytest.fixture
def receiver(monkeypatch):
    """Both targets point here before either is switched on, so that nothing can go anywhere else."""
    if not os.environ.get("CI"):
        pytest.importorskip("opentelemetry.exporter.otlp.proto.http", reason="pip install 'ctxhealth[otel]'")
    from otlp_receiver import Receiver

    for name in [name for name in os.environ if name.startswith(("OTEL_", "LANGFUSE_"))]:
        monkeypatch.delenv(name)
    with Receiver() as receiver:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
        monkeypatch.setenv("LANGFUSE_BASE_URL", receiver.url)
        monkeypatch.setenv("CTXHEALTH_EXPORT", "otlp")
        yield receiver
        receiver.open.set()
        flush()


@pytest.fixture
def with_content(receiver, monkeypatch):
    monkeypatch.setenv("CTXHEALTH_EXPORT_CONTENT", "true")
