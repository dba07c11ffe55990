import asyncio

import pytest
from langgraph.checkpoint.conformance import checkpointer_test, validate

from ctxhealth_langgraph import ContextHealthSaver

BASE = {"put": 17, "put_writes": 10, "get_tuple": 10, "list": 16, "delete_thread": 5}
OPTIONAL = {"copy_thread": 8, "prune": 8, "delete_for_runs": 7}


@pytest.mark.every_store
def test_every_base_and_optional_test_runs_and_passes():
    @checkpointer_test(name="ContextHealthSaver")
    async def saver():
        yield ContextHealthSaver()

    report = asyncio.run(validate(saver))
    assert [failure for result in report.results.values() for failure in result.failures] == []
    assert {name: result.tests_passed for name, result in report.results.items()} == BASE | OPTIONAL
    assert report.passed_all_base()
