from integrations.openai.client_support import Messages
from integrations.openai.guarded_loop import GuardedLoop, collected  # noqa: F401


class TestMessages(GuardedLoop):
    api = Messages()
