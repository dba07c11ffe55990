from integrations.openai import client_support as support


class TestChat(support.ClientScenarios):
    api = support.Chat()


class TestResponses(support.ClientScenarios):
    api = support.Responses()
