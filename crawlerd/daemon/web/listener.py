"""The socket on `web.listen`, kept in step with the settings.

Each address has a server of its own, so a connection to one is never judged by another's settings.
"""

import asyncio
import errno
import logging
import socket
from dataclasses import dataclass
from typing import TYPE_CHECKING

from aiohttp import web

from crawlerd.daemon.control_socket import Metrics
from crawlerd.daemon.web.history import History
from crawlerd.model.errors import CrawlerdError
from crawlerd.operations.base import Call
from crawlerd.settings.schema import Web

if TYPE_CHECKING:
    from crawlerd.daemon.web.routes import Routes

log = logging.getLogger(__name__)
_MAX_LINE_BYTES = 32_768  # Room for two long URLs, percent-encoded.
_ADVICE = {
    errno.EADDRINUSE: "the port is in use; stop the program that has it, or choose another",
    errno.EADDRNOTAVAIL: "this machine has no such address",
    errno.EACCES: "this user may not use that port; choose one above 1023",
}


@dataclass
class _Server:
    routes: "Routes"
    runner: web.AppRunner
    address: tuple[str, int]  # With the port that it got, if it asked for 0.


class Listener:
    """Owns the web server and the dashboard's history. Only the daemon's event loop may call it."""

    def __init__(self, call: Call, metrics: Metrics) -> None:
        self._call = call
        self._metrics = metrics
        self._history = History()
        self._server: _Server | None = None
        self._recording: asyncio.Task[None] | None = None

    @property
    def url(self) -> str | None:
        if self._server is None:
            return None
        host, port = self._server.address
        return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"

    async def apply(self, settings: Web) -> None:
        """Raises, and goes on as before, if it cannot listen on the new address."""
        old = self._server
        address = settings.address()
        if address is None:
            await self.aclose()
            return
        if old and address in (old.address, old.routes.settings.address()):
            old.routes.settings = settings
            return
        if old and address[1] == old.address[1]:  # The old socket may be what holds the port.
            self._server = None
            await old.runner.cleanup()
            try:
                self._server = await self._serve(settings, address)
            except CrawlerdError:
                self._server = await self._serve(old.routes.settings, old.address)
                raise
        else:
            self._server = await self._serve(settings, address)
            if old:
                await old.runner.cleanup()
        self._recording = self._recording or asyncio.create_task(self._history.record(self._call))
        log.info("the web page is at %s", self.url)

    async def aclose(self) -> None:
        server = self._server
        recording = self._recording
        self._server = self._recording = None
        if recording:
            recording.cancel()
        if server:
            await server.runner.cleanup()

    async def _serve(self, settings: Web, address: tuple[str, int]) -> _Server:
        from crawlerd.daemon.web.routes import Routes  # A daemon with no web page need not load Jinja.

        routes = Routes(settings, self._call, self._metrics, self._history)
        try:
            bound = socket.create_server(
                address, family=socket.AF_INET6 if ":" in address[0] else socket.AF_INET
            )
        except OSError as error:
            cause = _ADVICE.get(error.errno or 0, error.strerror)
            raise CrawlerdError(f"web.listen: cannot listen on {settings.listen}: {cause}") from None
        runner = web.AppRunner(
            routes.application(),
            access_log=None,
            logger=logging.Logger("web", logging.CRITICAL),  # A client's garbage is answered, not logged.
            shutdown_timeout=0.3,
            keepalive_timeout=30,
            max_line_size=_MAX_LINE_BYTES,
            auto_decompress=False,
        )
        await runner.setup()
        await web.SockSite(runner, bound).start()
        return _Server(routes, runner, (address[0], bound.getsockname()[1]))
