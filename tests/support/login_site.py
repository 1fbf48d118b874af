"""A small application behind a login form, whose ways a test can choose."""

import secrets
import threading
from contextlib import closing, contextmanager
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from crawlerd.plugins.protocols.coding import MAX_DECODED_BYTES, decode
from crawlerd.store.level import open_level
from tests.support.web import Reply, html, redirect

PASSWORD = "open sesame & é"
FORM = """<meta charset=utf-8><form action=/search><input name=q></form>
<form method=post action=/register><input name=user><input type=password name=password>
<input type=password name=again></form>
<form method=post action={action} {attributes}><input type=hidden name=token value={token}><input name=user>
<input type=password name=password><input type=checkbox name=remember>
<button name=go value=in>Enter</button><button name=forgot value=1>I forgot</button></form>"""
# The ways in which sites answer a stranger.
REFUSALS = {
    "redirect": redirect("/login?next=here", 302),
    "401": Reply("refused", 401),
    "403": Reply("refused", 403),
    "form": Reply("refused" + FORM.format(action="/session", attributes="", token="none")),
    "link": Reply(html("refused", [("/login?next=here", "this way")])),
    "refresh": Reply(html("refused", head='<meta http-equiv=refresh content="0; url=/login">')),
    "404": Reply("refused", 404),
    "elsewhere": redirect("/welcome", 302),
}


class LoginSite:
    def __init__(self):
        self.origin = ""
        self.pages = {"/": html("home", [f"/{n}" for n in range(4)])}
        self.pages |= {f"/{n}": html(f"private word{n}") for n in range(4)}
        self.public = {"/robots.txt": Reply(status=404), "/sitemap.xml": Reply(status=404)}
        self.refusal = REFUSALS["redirect"]
        self.wrong_password = None  # The reply to one, if that is not the form again.
        self.after_login = redirect("/", 303)
        self.footer = '<a href="/logout">Log out</a>'
        self.action = "/session"
        self.form_attributes = ""
        self.asks_name_first = False
        self.beside_name = ""  # More of that first form.
        self.ends_sessions_at = []  # Paths. Each entry works once.
        self.sessions = set()
        self.log = []  # The method and path of each request.
        self.posted = []  # The fields of each form.
        self._tokens = {}

    def url(self, path="/"):
        return self.origin + path

    def credentials(self, password=PASSWORD, **entry):
        fields = {"user": "crawler", "password": password}
        return [{"origin": self.origin, "login": {"url": "/login", "fields": fields}} | entry]

    def answer(self, method, path, headers, body):
        self.log.append((method, path))
        cookie = (headers["cookie"] or "").removeprefix("id=")
        if path in self.ends_sessions_at:
            self.ends_sessions_at.remove(path)
            self.sessions.clear()
        if path in self.public:
            return self.public[path]
        if self.asks_name_first and path.startswith("/login"):
            return Reply(f"<form method=post action=/name><input name=user>{self.beside_name}</form>")
        if path == "/name" and b"user=crawler" in body.split(b"&"):
            return self._form()
        if method == "POST":
            return self._sign_in(cookie, headers, body)
        if path.startswith("/login"):
            return self._form()
        if cookie not in self.sessions:
            return self.refusal
        page = self.pages.get(path, Reply("missing", 404))
        return Reply(page + self.footer) if isinstance(page, str) else page

    def _form(self):
        cookie = secrets.token_hex()
        token = self._tokens[cookie] = secrets.token_hex()
        form = FORM.format(action=self.action, attributes=self.form_attributes, token=token)
        if self.asks_name_first:
            form = form.replace("<input name=user>", "")
        return Reply(form, headers={"Set-Cookie": f"id={cookie}; Path=/"})

    def _sign_in(self, cookie, headers, body):
        if headers["content-type"].startswith("multipart/"):
            parts = message_from_bytes(f"Content-Type: {headers['content-type']}\r\n\r\n".encode() + body)
            fields = {
                part.get_param("name", header="content-disposition"): part.get_payload(decode=True).decode()
                for part in parts.get_payload()
            }
        else:
            fields = dict(parse_qsl(body.decode(), keep_blank_values=True))
        self.posted.append(fields)
        expected = {"token": self._tokens.get(cookie), "user": "crawler", "password": PASSWORD, "go": "in"}
        if self.asks_name_first:
            del expected["user"]
        if fields != expected or headers["origin"] != self.origin:
            return self.wrong_password or self._form()
        session = secrets.token_hex()
        self.sessions.add(session)
        reply = self.after_login
        return Reply(reply.body, reply.status, reply.headers | {"Set-Cookie": f"id={session}; Path=/"})


@contextmanager
def serving_login_site():
    site = LoginSite()
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers["content-length"] or 0))
            with lock:
                reply = site.answer(self.command, self.path, self.headers, body)
            self.wfile.write(reply.encode().replace(b"\r\n", b"\r\nConnection: close\r\n", 1))

        def do_POST(self):
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        site.origin = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            server.shutdown()


def everything_in(directory):
    """The bytes of all files in a crawl directory, unpacked."""
    found = []
    for path in directory.rglob("*"):
        if path.is_file():
            coding = {".gz": "gzip", ".zst": "zstd"}.get(path.suffix, "")
            found.append(decode(path.read_bytes(), coding, MAX_DECODED_BYTES))
    for folder in directory.rglob("crawldb"):
        with closing(open_level(folder, create=False)) as level:
            found += [key + value for key, value in level]
    return b"\n".join(found)
