"""The guard's scenarios, for a hand-written tool loop."""

import copy

from pydantic import TypeAdapter

import ctxhealth
from guard_scenarios import GuardScenarios
from integrations.openai.client_support import user


def schema_of(tool):
    kinds = {name: kind for name, kind in tool.__annotations__.items() if name != "return"}
    return {"type": "object", "properties": {name: TypeAdapter(kind).json_schema() for name, kind in kinds.items()}}


class Loop:
    def __init__(self, api, task, tools, stream=False, edit=None, model=None):
        self.api, self.task, self.tools, self.stream, self.edit = api, task, tools, stream, edit
        self.named = {"model": model} if model else {}
        # Each is a reply and its one result, which comes last.
        self.exchanges = []

    def request(self):
        opening, exchanges = self.task, self.exchanges
        if len(exchanges) >= 3 and self.edit == "forget":
            opening, exchanges = "Carry on.", exchanges[-2:]
        elif len(exchanges) >= 3 and self.edit == "orphan":
            exchanges = [exchanges[0][-1:], *exchanges[1:]]
        history = [user(opening), *(item for exchange in exchanges for item in exchange)]
        self.given = self.api.request(history, self.tools, stream=self.stream) | self.named
        for tool, offered in zip(self.tools, self.given["tools"], strict=True):
            fields = offered.get("function", offered)
            fields["parameters" if "parameters" in fields else "input_schema"] = schema_of(tool)
        self.before = copy.deepcopy(self.given)
        return self.given

    def goes_on(self, response):
        assert self.given == self.before
        if more := self.api.follow(response, self.tools):
            self.exchanges.append(more)
        return bool(more)


def play(api, client, loop):
    while True:
        if loop.stream:
            with api.resource(client).stream(**loop.request()) as events:
                response = getattr(events, api.final)()
        else:
            response = api.resource(client).create(**loop.request())
        if not loop.goes_on(response):
            return api.text(response)


class GuardedLoop(GuardScenarios):
    """Sync clients are wrapped, and async ones are under `start`."""

    def run(self, server, task, tools, guard, **options):
        with ctxhealth.wrap(self.api.client(server), guard=guard) as client:
            return play(self.api, client, Loop(self.api, task, tools, **options))

    async def arun(self, server, task, tools, guard, **options):
        api, loop = self.api, Loop(self.api, task, tools, **options)
        ctxhealth.start(guard=guard)
        try:
            async with api.client(server, asynchronous=True) as client:
                while True:
                    if loop.stream:
                        async with api.resource(client).stream(**loop.request()) as events:
                            response = await getattr(events, api.final)()
                    else:
                        response = await api.resource(client).create(**loop.request())
                    if not loop.goes_on(response):
                        return api.text(response)
        finally:
            ctxhealth.stop()
