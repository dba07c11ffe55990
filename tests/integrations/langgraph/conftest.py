import shutil

import pytest

from ctxhealth.sessions.stores import open_for_reading


@pytest.fixture(autouse=True)
def _discard_store(store):
    """Each store that is left costs a fold, in a process of its own, when pytest exits."""
    yield
    open_for_reading(store)
    shutil.rmtree(store, ignore_errors=True)
