"""A scripted model behind the providers' real wire formats, so that SDKs and frameworks run unmocked.

    with Loopback([Reply(calls=[Call("add", {"a": 1, "b": 2})]), "It is 3."]) as server:
        client = openai.OpenAI(base_url=server.openai_url, api_key="unused")
        ...
    assert server.requests[1].tool_results == ["3"]

Nothing here imports ctxhealth: what the server received is the independent check on what was recorded.
"""

from loopback.request import Request, count_tokens
from loopback.script import Call, Failure, Reply, Usage
from loopback.server import Loopback

__all__ = ["Call", "Failure", "Loopback", "Reply", "Request", "Usage", "count_tokens"]
