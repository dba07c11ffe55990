import shutil

import pytest

from store.recording import commit


@pytest.fixture(autouse=True)
def _no_store_outlives_its_test(tmp_path):
    """A later `flush()` covers every store that the process has used, including those that were broken on purpose."""
    yield
    commit()
    shutil.rmtree(tmp_path, ignore_errors=True)
