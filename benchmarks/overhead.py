"""What the LangChain handler costs its caller on a long conversation: `python benchmarks/overhead.py`.

Three equal conversations grow side by side through `model.invoke`: under the handler, under one that takes a `deepcopy`
of the messages, and under one that does nothing. A call's time is its wall time less what the model slept, and its
cost is that less the no-op's time in the same round. Exits 1 if the handler's median cost is over a tenth of the
copy's. A `deepcopy` in a tight loop, which has warm caches and so runs faster, is printed for comparison.
"""

import copy
import itertools
import os
import statistics
import sys
import tempfile
import time
import timeit
import uuid

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult

import ctxhealth
from ctxhealth_langchain import ContextHealthHandler

MESSAGES = 400
LATENCY_SECONDS = 0.05
BOUND = 0.1
CONVERSATIONS = 5
# After its first call, a conversation makes this many, growing through MESSAGES at the halfway point.
CALLS = 31
ORDERS = itertools.cycle(itertools.permutations(range(3)))
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": f"The {name} operation on one page of the archive.",
            "parameters": {"type": "object", "properties": {"page": {"type": "integer"}}, "required": ["page"]},
        },
    }
    for name in ("read", "index", "label", "move", "restore")
]


class SleepingModel(BaseChatModel):
    slept: float = 0.0

    @property
    def _llm_type(self) -> str:
        return "sleeping"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs) -> ChatResult:
        began = time.perf_counter()
        time.sleep(LATENCY_SECONDS)
        self.slept = time.perf_counter() - began
        reply = ask_for(len(messages))
        reply.usage_metadata = {"input_tokens": 30_000, "output_tokens": 20, "total_tokens": 30_020}
        return ChatResult(generations=[ChatGeneration(message=reply)])


class NoOpHandler(BaseCallbackHandler):
    run_inline = True

    def on_chat_model_start(self, serialized, messages, **kwargs) -> None:
        """Without this, LangChain would render the messages as text, and make this arm look slow."""


class CopyingHandler(NoOpHandler):
    def on_chat_model_start(self, serialized, messages, **kwargs) -> None:
        copy.deepcopy(messages)


def ask_for(page: int) -> AIMessage:
    return AIMessage("", tool_calls=[{"name": "read", "args": {"page": page}, "id": uuid.uuid4().hex}])


def exchange(reply: AIMessage) -> list:
    (call,) = reply.tool_calls
    text = f"Page {call['args']['page']} of the archive. " * 20
    return [reply, ToolMessage(text, tool_call_id=call["id"])]


def conversation(length: int) -> list:
    messages = [SystemMessage("You keep an archive."), HumanMessage("Read the archive.")]
    while len(messages) < length:
        messages += exchange(ask_for(len(messages)))
    return messages


def call_ms(model: SleepingModel, messages: list, handler: BaseCallbackHandler) -> float:
    began = time.perf_counter()
    reply = model.invoke(messages, {"callbacks": [handler]}, tools=TOOLS)
    elapsed = time.perf_counter() - began - model.slept
    messages += exchange(reply)
    return elapsed * 1000


def rounds(handler: ContextHealthHandler, length: int, count: int) -> list[tuple[float, float]]:
    """The handler's cost and the copy's in each round of new conversations. The arms take every order in turn."""
    model = SleepingModel()
    arms = [(conversation(length), each) for each in (NoOpHandler(), handler, CopyingHandler())]
    costs = []
    for order in itertools.islice(ORDERS, count):
        times = {arm: call_ms(model, *arms[arm]) for arm in order}
        costs.append((times[1] - times[0], times[2] - times[0]))
    return costs


def background_ms() -> float:
    return (time.process_time() - time.thread_time()) * 1000


def main(store: str) -> int:
    handler = ContextHealthHandler(store=store)
    rounds(handler, 10, 3)  # Imports and the store's creation happen once in a process.
    firsts, later = [], []
    for _ in range(CONVERSATIONS):
        ctxhealth.flush(store=store)
        firsts += rounds(handler, MESSAGES, 1)
    ctxhealth.flush(store=store)
    before = background_ms()
    for _ in range(CONVERSATIONS):
        later += rounds(handler, MESSAGES - CALLS - 1, CALLS + 1)[1:]
    ctxhealth.flush(store=store)
    background = (background_ms() - before) / (CONVERSATIONS * (CALLS + 1))

    made = 3 + CONVERSATIONS * (CALLS + 2)
    (recorded,) = ctxhealth.sql("SELECT count(*) FROM steps WHERE error IS NULL", store=store).fetchone()
    if recorded != made:
        sys.exit(f"only {recorded} of {made} calls were recorded")

    costs, copies = zip(*later, strict=True)
    cost, copied, first = map(statistics.median, (costs, copies, [cost for cost, _ in firsts]))
    messages = conversation(MESSAGES)
    warm = statistics.median(timeit.repeat(lambda: copy.deepcopy(messages), number=1, repeat=31)) * 1000
    low, _, high = statistics.quantiles(costs)
    print(f"{MESSAGES} messages, {LATENCY_SECONDS * 1000:.0f} ms of model latency, {len(costs)} rounds")
    print(f"deepcopy of the messages     {copied:6.2f} ms")
    print(f"handler, a later call        {cost:6.2f} ms  {cost / copied:.3f} of deepcopy (bound {BOUND})")
    print(f"  quartiles {low:.2f} and {high:.2f} ms, mean {statistics.mean(costs):.2f} ms")
    print(f"handler, a first call        {first:6.2f} ms  {first / copied:.3f} of deepcopy")
    print(f"deepcopy in a tight loop     {warm:6.2f} ms  a later call is {cost / warm:.3f} of this")
    print(f"other threads' CPU, per call {background:6.2f} ms")
    return 0 if cost <= BOUND * copied else 1


if __name__ == "__main__":
    os.environ["LANGSMITH_TRACING"] = "false"
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(folder))
