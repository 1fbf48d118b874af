"""A webhook's receiver on loopback, which verifies each request with the library."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from tests.support.servers import free_port


def secret_of(letter):
    return "whsec_" + base64.b64encode(letter.encode() * 32).decode()


class Receiver:
    """`answer` takes an event, and gives a status, or a status and headers."""

    def __init__(self):
        self.secret = secret_of("a")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/t0ken?key=t0ken"
        self.answer = lambda event: 204
        self.attempts = []
        self.accepted = []
        self._server = None

    def settings(self, **more):
        return {"url": self.url, "secret": self.secret} | more

    def start(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                message = Webhook(receiver.secret).verify(body, dict(self.headers))
                event = message["data"] | {"type": message["type"], "id": self.headers["webhook-id"]}
                receiver.attempts.append(event)
                answer = receiver.answer(event)
                status, headers = answer if isinstance(answer, tuple) else (answer, {})
                if status < 300:
                    receiver.accepted.append(event)
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def take(self):
        """The events accepted since the last call, by URL and then in the order of their coming."""
        events, self.accepted = self.accepted, []
        return sorted(events, key=lambda event: event["url"])
