from integrations.openai import client_support as support


class TestMessages(support.ClientScenarios):
    api = support.Messages()
