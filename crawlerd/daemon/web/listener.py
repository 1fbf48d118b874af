"""The sockets on `web.listen` and `web.search_listen`, kept in step with the settings.

Each address has a server of its own, so a connection to one is never judged by another's settings.
"""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from aiohttp import web

from crawlerd.daemon.control_socket import Metrics
from crawlerd.daemon.web.history import History
from crawlerd.daemon.web.server import Server, host_and_port
from crawlerd.model.errors import CrawlerdError
from crawlerd.operations.base import Call
from crawlerd.settings.schema import Web

log = logging.getLogger(__name__)


class _Routes(Protocol):
    settings: Web

    async def answer(self, request: web.BaseRequest) -> web.Response: ...


@dataclass
class _Serving:
    routes: _Routes
    server: Server
    address: tuple[str, int]  # With the port that it got, if it asked for 0.


class _Port:
    """Serves one kind of routes on the address that the setting `web.KEY` gives."""

    def __init__(self, key: str, what: str, make_routes: Callable[[Web], _Routes]) -> None:
        self._key = key
        self._what = what
        self._make_routes = make_routes
        self._serving: _Serving | None = None

    @property
    def url(self) -> str | None:
        return f"http://{host_and_port(self._serving.address)}/" if self._serving else None

    async def apply(self, settings: Web) -> None:
        """Raises, and goes on as before, if it cannot listen on the new address."""
        old = self._serving
        address = settings.address(self._key)
        if address is None:
            await self.aclose()
        elif old and address in (old.address, old.routes.settings.address(self._key)):
            old.routes.settings = settings
        elif old and address[1] == old.address[1]:  # The old socket may be what holds the port.
            await self.aclose()
            try:
                await self._move(settings, address)
            except CrawlerdError:
                await self._move(old.routes.settings, old.address)
                raise
        else:
            await self._move(settings, address)

    async def _move(self, settings: Web, address: tuple[str, int]) -> None:
        routes = self._make_routes(settings)
        server = Server(routes.answer)
        address = await server.listen(address, f"web.{self._key}")
        await self.aclose()
        self._serving = _Serving(routes, server, address)
        log.info("%s is at %s", self._what, self.url)

    async def aclose(self) -> None:
        serving = self._serving
        self._serving = None
        if serving:
            await serving.server.aclose()


class Listener:
    """Owns the web servers and the dashboard's history. Only the daemon's event loop may call it.

    The routes are imported late, because a daemon with no web page need not load Jinja.
    """

    def __init__(self, call: Call, metrics: Metrics, directory: Path | None = None) -> None:
        self._directory = directory
        self._call = call
        self._metrics = metrics
        self._history = History()
        self._recording: asyncio.Task[None] | None = None
        self._settings = Web()
        self._page = _Port("listen", "the web page", self._page_routes)
        self._search = _Port("search_listen", "public search", self._search_routes)

    @property
    def url(self) -> str | None:
        return self._page.url

    @property
    def search_url(self) -> str | None:
        return self._search.url

    async def apply(self, settings: Web) -> None:
        """Raises, and goes on as before, if it cannot listen on a new address."""
        await self._page.apply(settings)
        try:
            await self._search.apply(settings)
        except CrawlerdError:
            await self._page.apply(self._settings)
            raise
        self._settings = settings
        if self.url:
            self._recording = self._recording or asyncio.create_task(self._history.record(self._call))
        elif self._recording:
            self._recording.cancel()
            self._recording = None

    async def aclose(self) -> None:
        await self.apply(Web())

    def _page_routes(self, settings: Web) -> _Routes:
        from crawlerd.daemon.web.routes import Routes

        return Routes(settings, self._call, self._metrics, self._history, self._directory)

    def _search_routes(self, settings: Web) -> _Routes:
        from crawlerd.daemon.web.public import PublicRoutes

        return PublicRoutes(settings, self._call)
