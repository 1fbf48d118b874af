"""JSON over HTTP to an index server. No message holds a credential, and no redirect is followed."""

import http.client
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import msgspec

from crawlerd.model.errors import CrawlerdError, UsageError, describe
from crawlerd.plugins.protocols.certificates import verifying_context
from crawlerd.plugins.protocols.credentials import basic
from crawlerd.settings.schema import MIB, IndexServer
from crawlerd.settings.secrets import is_withheld

_CONNECT_TIMEOUT_S = 5.0
_MAX_ANSWER_BYTES = 64 * MIB
_MAX_REASON_CHARS = 400


class ServerError(CrawlerdError):
    """Nothing can be written for now."""


@dataclass(frozen=True)
class Answer:
    status: int
    json: dict[str, Any]  # Empty if the body is not a JSON object.

    @property
    def ok(self) -> bool:
        return self.status in (200, 201) and bool(self.json)

    @property
    def reason(self) -> str:
        return reason_in(self.json.get("error")) or f"HTTP {self.status}"


def reason_in(error: Any) -> str:
    """Solr's or OpenSearch's error object, as one line."""
    parts = []
    while isinstance(error, dict):
        parts.append(str(error.get("msg") or error.get("reason") or error.get("type") or ""))
        error = error.get("caused_by")
    return " ".join(": ".join(filter(None, [*parts, str(error or "")])).split())[:_MAX_REASON_CHARS]


class Server:
    """Owns one connection, which is opened at the first request.

    Only the writer's index thread may call it, except that any thread may call `interrupt`.
    """

    def __init__(self, key: str, settings: IndexServer, ca_file: str | None, example: str) -> None:
        """`key` names the table of settings, and `ca_file` is used if that has none."""
        self.key = key
        self.example = example
        self._timeout_s = settings.timeout_s
        secrets = (settings.url, settings.username, settings.password, settings.bearer)
        self._lacks_secret = any(map(is_withheld, secrets))
        try:
            parts = urlsplit(settings.url or "")
            self._host = (parts.hostname or "").encode("idna").decode()
            self._port = parts.port
            self._path = quote(parts.path.rstrip("/"), safe="/%+:")
            plain = not (parts.query or parts.fragment or "@" in parts.path or " " in self._host)
            if not (parts.scheme in ("http", "https") and self._host and self._path and plain):
                raise ValueError
        except ValueError:  # The URL is not repeated: it may hold a password.
            problem = "it must be" if settings.url else "this writer needs it,"
            raise UsageError(f"{key}.url: {problem} like {example}") from None
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{self._path}"
        self._headers = {"Accept": "application/json", "User-Agent": "crawlerd"}
        if settings.bearer:
            self._headers["Authorization"] = f"Bearer {settings.bearer}"
        elif user := settings.username or unquote(parts.username or ""):
            self._headers["Authorization"] = basic(user, settings.password or unquote(parts.password or ""))
        self._tls = None
        if parts.scheme == "https":
            self._tls = verifying_context(
                f"{key}.ca_file" if settings.ca_file else "fetch.ca_file", settings.ca_file or ca_file
            )
        self._connection: http.client.HTTPConnection | None = None
        self._interrupted = False

    def ask(
        self,
        method: str,
        path: str,
        body: Any = None,
        content_type: str = "application/json",
        timeout_s: float = 0.0,
    ) -> Answer:
        """Make one request. `timeout_s` can only lengthen the timeout that the settings give.

        An answer about the request itself, such as 400 or 404, is returned. A failure that any request
        would meet (no connection, credentials, a redirect, overload) raises ServerError.
        """
        if self._lacks_secret:
            raise self.error(f"a backup has left out the secret of {self.key}; give it again")
        data = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        timeout_s = max(timeout_s, self._timeout_s)
        try:
            status, raw = self._exchange(method, path, data, content_type, timeout_s)
        except (OSError, http.client.HTTPException) as error:
            self.close()
            raise self.error(self._cause(error)) from None
        try:
            answer = Answer(status, msgspec.json.decode(raw, type=dict[str, Any]))
        except (msgspec.DecodeError, UnicodeError):
            answer = Answer(status, {})
        if status == 401:
            verb = "refuses the" if "Authorization" in self._headers else "needs"
            raise self.error(
                f"it {verb} credentials (HTTP 401); see {self.key}.username and {self.key}.password"
            )
        if 300 <= status < 400:
            raise self.error(f"it redirects (HTTP {status}); give the final address in {self.key}.url")
        if status in (403, 429) or status >= 500:
            raise self.refusal(answer)
        return answer

    def need(self, method: str, path: str, body: Any = None, **options: Any) -> dict[str, Any]:
        """Like `ask`, but any answer other than success raises."""
        answer = self.ask(method, path, body, **options)
        if not answer.ok:
            raise self.refusal(answer)
        return answer.json

    def error(self, problem: str) -> ServerError:
        return ServerError(f"{self.url}: {problem}")

    def refusal(self, answer: Answer) -> ServerError:
        detail = reason_in(answer.json.get("error"))
        return self.error(f"it answered HTTP {answer.status}" + (f": {detail}" if detail else ""))

    def wrong_url(self, expected: str, answer: Answer) -> ServerError:
        return self.error(
            f"no {expected} is there ({answer.reason}); {self.key}.url must be like {self.example}"
        )

    def _exchange(
        self, method: str, path: str, data: bytes | None, content_type: str, timeout_s: float
    ) -> tuple[int, bytes]:
        while True:
            reused = self._connection is not None and self._connection.sock is not None
            connection = self._connection if self._connection and reused else self._connect()
            if self._interrupted:
                raise ConnectionAbortedError("the crawl is stopping")
            connection.sock.settimeout(timeout_s)
            try:
                # A server may refuse a large request and hang up before it has read it all.
                with suppress(BrokenPipeError, ConnectionResetError):
                    connection.request(
                        method, self._path + path, data, self._headers | {"Content-Type": content_type}
                    )
                response = connection.getresponse()
                raw = response.read(_MAX_ANSWER_BYTES)
            except (ConnectionError, ssl.SSLEOFError, http.client.ResponseNotReady):
                self.close()
                if not reused or self._interrupted:
                    raise
                continue  # The server had closed an idle connection. Every request here may be repeated.
            if response.status >= 400 or not response.isclosed():
                self.close()
            return response.status, raw

    def _connect(self) -> http.client.HTTPConnection:
        timeout_s = min(_CONNECT_TIMEOUT_S, self._timeout_s)
        connection: http.client.HTTPConnection
        if self._tls:
            connection = http.client.HTTPSConnection(
                self._host, self._port or 443, timeout=timeout_s, context=self._tls
            )
        else:
            connection = http.client.HTTPConnection(self._host, self._port or 80, timeout=timeout_s)
        self._connection = connection
        connection.connect()
        return connection

    def _cause(self, error: Exception) -> str:
        match error:
            case ssl.SSLCertVerificationError():
                return f"certificate not trusted: {error.verify_message} (for a private CA, set {self.key}.ca_file)"
            case ssl.SSLError():
                return f"TLS failed ({error.reason}); should {self.key}.url start with http://?"
            case socket.gaierror():
                return f"the host name does not resolve; check {self.key}.url"
            case ConnectionRefusedError():
                return f"connection refused; the server is down, or {self.key}.url is wrong"
            case TimeoutError():
                return f"no answer in time ({self.key}.timeout_s)"
            case ConnectionError() | http.client.BadStatusLine():
                hint = "" if self._tls else ", or wants https://"
                return f"it hung up without an HTTP answer; the server is stopping{hint}"
            case _:
                return describe(error)

    def interrupt(self) -> None:
        """End the request in progress, and refuse all later ones."""
        self._interrupted = True
        if (connection := self._connection) and (channel := connection.sock):
            with suppress(OSError):
                socket.socket.shutdown(channel, socket.SHUT_RDWR)

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None
