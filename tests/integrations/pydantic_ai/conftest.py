import warnings

import pytest
from pydantic_ai.exceptions import DeprecatedModelWarning


@pytest.fixture(autouse=True)
def _any_model_will_do():
    warnings.simplefilter("ignore", DeprecatedModelWarning)
