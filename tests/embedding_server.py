"""An embeddings endpoint in OpenAI's wire format, on the loopback interface, with a scripted model behind it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

TOPICS = [("rain", "umbrella", "weather"), ("invoice", "money", "bill")]


def by_topic(texts):
    """The scripted model: a dimension for each topic, and one for everything else."""
    return [[*(float(any(word in text for word in topic)) for topic in TOPICS), 0.1] for text in texts]


@contextmanager
def embedding_server(status=200):
    """Yields the base URL and the request bodies received. Answers come in reverse, which their indexes allow."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(asked := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            rows = [{"index": at, "embedding": row} for at, row in enumerate(by_topic(asked["input"]))]
            answer = {"data": rows[::-1]} if status == 200 else {"error": {"message": f"refused {asked['input']}"}}
            body = json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()
