from langchain_core.embeddings import Embeddings

from ctxhealth.text.relevance import Ranker
from embedding_server import by_topic


class Topics(Embeddings):
    def embed_documents(self, texts):
        return by_topic(texts)

    def embed_query(self, text):
        return by_topic([text])[0]


def test_langchain_embeddings_serve_as_an_embedder():
    assert Ranker(["invoice", "weather"], embedder=Topics()).scores("umbrella").index(1.0) == 1
