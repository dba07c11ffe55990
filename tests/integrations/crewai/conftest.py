import tempfile
import warnings

import pytest

# CrewAI makes folders for its own data as it is imported, before any fixture can run.
_HOME = tempfile.TemporaryDirectory(prefix="crewai-home-")


def _environment(home):
    return {"HOME": str(home), "XDG_DATA_HOME": str(home), "CREWAI_STORAGE_DIR": f"{home}/crewai"}


with pytest.MonkeyPatch.context() as patch:
    for name, value in _environment(_HOME.name).items():
        patch.setenv(name, value)
    import crewai  # noqa: F401


def pytest_unconfigure():
    _HOME.cleanup()


@pytest.fixture(autouse=True)
def _private_home(tmp_path, monkeypatch):
    for name, value in _environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    # CrewAI reads its own deprecated fields on every kickoff.
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="crewai")


@pytest.fixture
def no_waiting(monkeypatch):
    """CrewAI waits for seconds between its own retries of a rate limit."""
    monkeypatch.setattr("crewai.llms.retry.get_retry_delay_seconds", lambda *args, **kwargs: 0)
