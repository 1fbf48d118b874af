"""An HTTP server on one address, which slow and idle connections cannot use up."""

import asyncio
import errno
import logging
import socket
from collections.abc import Awaitable, Callable, Mapping

from aiohttp import web

from crawlerd.model.errors import CrawlerdError

Handler = Callable[[web.BaseRequest], Awaitable[web.Response]]
MAX_CONNECTIONS = 1000
IDLE_S = 30.0  # The time that a client has to read an answer and to send its next request.
_MAX_LINE_BYTES = 32_768  # Room for two long URLs, percent-encoded.
_ADVICE = {
    errno.EADDRINUSE: "the port is in use; stop the program that has it, or choose another",
    errno.EADDRNOTAVAIL: "this machine has no such address",
    errno.EACCES: "this user may not use that port; choose one above 1023",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",  # A crawled site must not learn this address, or the query.
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-DNS-Prefetch-Control": "off",
    "X-Robots-Tag": "noindex, nofollow",
    "Cache-Control": "no-store",
    "Server": "crawlerd",
}


class Server(web.Server):
    """Cancels a handler whose client has gone. With too many connections, it drops the one that is idle longest."""

    def __init__(self, answer: Handler) -> None:
        super().__init__(
            self._handle,
            handler_cancellation=True,
            access_log=None,
            logger=logging.Logger("web", logging.CRITICAL),  # A client's garbage is answered, not logged.
            max_line_size=_MAX_LINE_BYTES,
            max_headers=128,
            auto_decompress=False,
        )
        self._answer = answer
        self._runner = web.ServerRunner(self, shutdown_timeout=0.3)
        self._transports: dict[web.RequestHandler, asyncio.Transport] = {}
        self._idle: dict[web.RequestHandler, asyncio.TimerHandle] = {}

    async def listen(self, address: tuple[str, int], key: str) -> tuple[str, int]:
        """Returns the address, with the port that it got if it asked for 0. `key` names the setting."""
        host = address[0]
        try:
            bound = socket.create_server(address, family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            cause = _ADVICE.get(error.errno or 0, error.strerror)
            raise CrawlerdError(f"{key}: cannot listen on {host_and_port(address)}: {cause}") from None
        await self._runner.setup()
        await web.SockSite(self._runner, bound).start()
        return host, bound.getsockname()[1]

    async def aclose(self) -> None:
        await self._runner.cleanup()

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._transports[handler] = transport
        self._begin_idle(handler)
        if len(self._transports) > MAX_CONNECTIONS:
            self._drop(next(iter(self._idle)))

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self._drop(handler)

    def _begin_idle(self, connection: web.RequestHandler) -> None:
        if connection in self._transports:
            self._idle[connection] = asyncio.get_running_loop().call_later(IDLE_S, self._drop, connection)

    def _end_idle(self, connection: web.RequestHandler) -> None:
        if timer := self._idle.pop(connection, None):
            timer.cancel()

    def _drop(self, connection: web.RequestHandler) -> None:
        self._end_idle(connection)
        if transport := self._transports.pop(connection, None):
            transport.abort()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        self._end_idle(request.protocol)
        try:
            response = await self._answer(request)
        except web.HTTPException as refusal:
            response = web.Response(status=refusal.status, body=refusal.body, headers=refusal.headers)
        finally:
            self._begin_idle(request.protocol)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response


def handler_for(request: web.BaseRequest, handlers: Mapping[str, Handler]) -> Handler:
    """`handlers` are by path. Raises the refusal if none takes the request."""
    if request.path not in handlers:
        raw_path = request.rel_url.raw_path
        path = raw_path.rstrip("/")
        if path not in handlers:
            raise web.HTTPNotFound
        # A page's relative links would break under the slash. The redirect is relative, to keep a proxy's prefix.
        location = "../" * (len(raw_path) - len(path)) + path.removeprefix("/")
        query = request.rel_url.raw_query_string
        raise web.HTTPPermanentRedirect(f"{location}?{query}" if query else location)
    if request.method not in ("GET", "HEAD"):
        raise web.HTTPMethodNotAllowed(request.method, ["GET", "HEAD"])
    return handlers[request.path]


def host_and_port(address: tuple[str, int]) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
