import pytest


@pytest.fixture(autouse=True)
def _no_upload():
    """The SDK's own exporter is taken out before anything is traced."""
    from agents import set_trace_processors

    set_trace_processors([])
    yield
    set_trace_processors([])


@pytest.fixture(params=["chat", "responses"])
def api(request):
    return request.param
