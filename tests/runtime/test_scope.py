import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxhealth import InputError, Monitor, get_session_id, session
from runtime.support import HELLO, greet, rows


def test_a_scope_gathers_runs_and_gives_them_its_agent_and_tags():
    with session("ticket", agent="desk", tags={"team": "blue"}) as entered:
        greet(Monitor(), "a thread")
        greet(Monitor())
        assert entered == get_session_id() == "ticket"
    assert rows("SELECT session_id, agent, steps, tags FROM sessions") == [("ticket", "desk", 2, ["team=blue"])]


def test_scopes_nest_and_end_on_an_error():
    with session("outer"):
        with pytest.raises(KeyError), session("inner"):
            raise KeyError
        assert get_session_id() == "outer"
    assert greet(Monitor(), "after") == "after"


def test_scopes_that_generators_leave_out_of_order_all_end():
    def inside(name):
        with session(name):
            yield

    def interleave():
        first, second = inside("first"), inside("second")
        next(first), next(second)
        first.close()
        during = get_session_id()
        second.close()
        return during, greet(Monitor(), "after")

    assert contextvars.copy_context().run(interleave) == ("second", "after")


def test_the_id_is_the_latest_runs_and_none_in_a_new_thread():
    latest = greet(Monitor())
    assert get_session_id() == latest
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(get_session_id).result() is None


def test_the_id_outlasts_an_event_loop_and_a_copied_context():
    async def main():
        return greet(Monitor())

    assert asyncio.run(main()) == get_session_id()
    assert contextvars.copy_context().run(greet, Monitor()) == get_session_id()


def test_tasks_stay_apart():
    monitor = Monitor()

    async def work(name, together):
        async with session(name):
            await together.wait()
            greet(monitor)
        await together.wait()
        return get_session_id()

    async def main():
        together = asyncio.Barrier(3)
        return await asyncio.gather(*(work(name, together) for name in "abc"))

    assert asyncio.run(main()) == list("abc")
    assert rows("SELECT session_id, steps FROM sessions ORDER BY 1") == [("a", 1), ("b", 1), ("c", 1)]


def test_threads_stay_apart():
    monitor, together = Monitor(), threading.Barrier(3)

    def work(name):
        with session(name), monitor.run() as run:
            together.wait(30)
            run.model_call(HELLO).returned(name)
        together.wait(30)
        return get_session_id()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, "abc")) == list("abc")
    assert rows("SELECT session_id, content FROM messages WHERE is_reply ORDER BY 1") == [(n, n) for n in "abc"]


@pytest.mark.parametrize("options", [{"session_id": ""}, {"session_id": ["a"]}, {"agent": 3}, {"tags": 3}])
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        session(**options)
