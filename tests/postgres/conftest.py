import pytest

from cli.conftest import cli  # noqa: F401
from postgres.machines import Network


@pytest.fixture
def network(postgres, store, monkeypatch):
    """The default store is reached through it."""
    relay = Network(postgres.port)
    relay.url = postgres.url(store.rpartition("/")[2], port=relay.port)
    monkeypatch.setenv("CTXHEALTH_STORE", relay.url)
    yield relay
    relay.close()
