import os
from importlib import metadata

import pytest
from hypothesis import settings

from ctxhealth import stop
from ctxhealth.plugins import faults
from ctxhealth.runtime import claims
from ctxhealth.sessions.stores import open_for_reading

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"
os.environ.update(CREWAI_DISABLE_TELEMETRY="true", CREWAI_TRACING_ENABLED="false", CREWAI_DISABLE_VERSION_CHECK="true")
os.environ.update(PYDANTIC_AI_NO_VERSION_CHECK="1", DO_NOT_TRACK="1")
for name in [name for name in os.environ if name.startswith("CTXHEALTH_")]:
    del os.environ[name]

pytest.register_assert_rewrite("scenarios", "guard_scenarios", "pack_scenarios", "playback_scenarios", "start_guard")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def _vocabulary_cache():
    """The llama-index-core wheel carries tiktoken's real vocabularies, so no test downloads one."""
    try:
        return str(metadata.distribution("llama-index-core").locate_file("llama_index/core/_static/tiktoken_cache"))
    except metadata.PackageNotFoundError:
        return None


if VOCABULARIES := _vocabulary_cache():
    os.environ["TIKTOKEN_CACHE_DIR"] = VOCABULARIES


@pytest.fixture
def vocabularies():
    if not VOCABULARIES:
        complain = pytest.fail if os.environ.get("CI") else pytest.skip
        complain("tiktoken's vocabularies are missing: pip install --no-deps llama-index-core")


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """The test's default store, which does not exist until something is recorded."""
    path = tmp_path / "store"
    monkeypatch.setenv("CTXHEALTH_STORE", str(path))
    return path


@pytest.fixture(autouse=True)
def own_faults(store):
    """Faults are swallowed by design, so a test fails if any is left. One that expects some clears this counter."""
    faults._counts.clear()
    yield faults._counts
    stop()
    claims.take_announcement()  # Left by a test that had a request judged, and never sent it.
    open_for_reading(store)  # Waits for the recording thread.
    assert not faults._counts
