from integrations.openai.client_support import Messages
from integrations.openai.guarded_loop import GuardedLoop


class TestMessages(GuardedLoop):
    api = Messages()
