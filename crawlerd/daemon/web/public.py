"""What `web.search_listen` answers: search, and nothing else."""

import asyncio
import logging
from typing import TypeVar

from aiohttp import web

from crawlerd.daemon.control_socket import json_response
from crawlerd.daemon.web.query_queue import Busy, QueryQueue
from crawlerd.daemon.web.search_routes import SEARCH_FILES, SearchRoutes, static_files, status_of
from crawlerd.daemon.web.server import Handler, handler_for
from crawlerd.model.errors import BadQuery, CrawlerdError
from crawlerd.operations.base import Call, Operation, Read
from crawlerd.operations.public import AsPublic
from crawlerd.settings.schema import Web

log = logging.getLogger(__name__)
R = TypeVar("R")
# A query waits a little for an index that is being built, or a shard that restarts.
_TRIES = 6
_RETRY_GAP_S = 0.5
_UNAVAILABLE = "search is not available just now; try again in a moment"


class PublicRoutes:
    """The handlers of one listening address. They run on the daemon's event loop."""

    def __init__(self, settings: Web, call: Call) -> None:
        self.settings = settings
        self._call = call
        self._searches = SearchRoutes(self._read, search_only=True).handlers
        self._handlers = self._searches | static_files(*SEARCH_FILES)
        self._queue = QueryQueue()
        self._logged = ""  # The latest failure, which is not logged again.

    async def answer(self, request: web.BaseRequest) -> web.Response:
        if request.path not in self._searches:
            return await handler_for(request, self._handlers)(request)
        if request.method == "OPTIONS":
            response = web.Response(status=204, headers={"Access-Control-Allow-Headers": "*"})
        else:
            response = await self._in_turn(request, handler_for(request, self._handlers))
        if response.status in (429, 503):
            response.headers["Retry-After"] = "2"
        response.headers["Vary"] = "Origin"
        if allowed := self._allowed(request.headers.get("Origin", "")):
            response.headers["Access-Control-Allow-Origin"] = allowed
            response.headers["Access-Control-Expose-Headers"] = "Retry-After"
        return response

    def _allowed(self, origin: str) -> str | None:
        return next((each for each in self.settings.search_origins if each in ("*", origin)), None)

    async def _in_turn(self, request: web.BaseRequest, handler: Handler) -> web.Response:
        async def answer() -> web.Response:
            try:
                return await handler(request)
            except CrawlerdError as error:
                return _problem(request, str(error), status_of(error))

        try:
            for _ in range(_TRIES - 1):
                response = await self._queue.run(request.remote or "", answer)
                if response.status != 503:
                    return response
                await asyncio.sleep(_RETRY_GAP_S)
            return await self._queue.run(request.remote or "", answer)
        except Busy:
            return _problem(request, "there are too many searches; try again in a moment", 429)

    async def _read(self, operation: Operation[R]) -> R:
        """Only what is wrong with the query is told to the public. Any other error may name a path or a page."""
        assert isinstance(operation, Read)
        try:
            answer: R = await self._call(AsPublic(operation, self.settings.search_private))
        except BadQuery:
            raise
        except Exception as error:
            if str(error) != self._logged:
                self._logged = str(error)
                log.warning("public search failed: %s", error, exc_info=not isinstance(error, CrawlerdError))
            raise CrawlerdError(_UNAVAILABLE) from None
        return answer


def _problem(request: web.BaseRequest, problem: str, status: int) -> web.Response:
    if request.path.endswith(".json"):
        return json_response({"error": problem}, status)
    return web.Response(text=f"{problem}\n", status=status)
