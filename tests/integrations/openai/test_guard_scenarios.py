from integrations.openai.client_support import Chat, Responses
from integrations.openai.guarded_loop import GuardedLoop


class TestChat(GuardedLoop):
    api = Chat()


class TestResponses(GuardedLoop):
    api = Responses()
