"""A chat server for the tests, on this machine."""

import contextlib
import http.server
import json
import threading


def completion(text, finish_reason="stop", **more):
    message = {"role": "assistant", "content": text}
    return 200, {"choices": [{"message": message, "finish_reason": finish_reason, **more}]}


@contextlib.contextmanager
def chat_server(answer):
    """Yield a URL and a list of the requests. `answer` maps a prompt to a status and a body."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(200, {"data": [{"id": "/models/big.gguf"}]})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append({**body, "headers": {x.lower(): y for x, y in self.headers.items()}})
            self.reply(*answer(body["messages"][-1]["content"]))

        def reply(self, status, body):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After", "0.01")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()
