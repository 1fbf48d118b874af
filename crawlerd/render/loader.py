"""One request for a page in the browser, under the same rules as any other request of the crawl."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Protocol

from msgspec import Struct

from crawlerd.fetch.client import THROTTLING, PoliteClient
from crawlerd.fetch.host import LiveHost
from crawlerd.fetch.host_queues import HostQueues
from crawlerd.fetch.limits import RequestSlot
from crawlerd.fetch.login.logins import Login
from crawlerd.fetch.robots_cache import Clearance, RobotsCache, Verdict
from crawlerd.model import Result
from crawlerd.protocols.base import FetchError, Request, Response, Trouble
from crawlerd.protocols.coding import CodingError, decode
from crawlerd.protocols.issuers import MissingIssuer
from crawlerd.protocols.responses import status_text
from crawlerd.render.headers import for_browser
from crawlerd.render.wire import Resource
from crawlerd.urls.actions import acts, carries_secret
from crawlerd.urls.parts import host_of, origin_of

_ROBOTS_POLL_S = 0.02


class Wanted(Struct, frozen=True):
    url: str
    headers: dict[str, str]
    anonymous: bool
    within_visit: bool  # The page's visit has made a request to this host already.


class Loaded(Struct):
    resource: Resource | None = None
    problem: str = ""  # Why the page has not got what it asked for. An error response is also passed on.
    may_pass: bool = False  # Whether the problem may be gone at another try.
    lacks_session: bool = False  # Its origin has a login that fails, so the page would show a refusal.


class RemoteLoader(Protocol):
    """The hosts that another process fetches from. Only that process can keep to their delays."""

    def covers(self, url: str) -> bool: ...

    async def load(self, wanted: Wanted) -> Loaded:
        """The result of `Loader.load` in that process."""


class Loader:
    """It keeps no state. For the event loop only."""

    def __init__(
        self,
        max_bytes: int,
        queues: HostQueues,
        client: PoliteClient,
        robots_cache: RobotsCache,
        logins: Mapping[str, Login],
        remote: RemoteLoader | None = None,
    ) -> None:
        self._max_bytes = max_bytes
        self._queues = queues
        self._client = client
        self._robots_cache = robots_cache
        self._logins = logins
        self._remote = remote

    async def load(self, wanted: Wanted, on_request: Callable[[], None] = lambda: None) -> Loaded:
        """`on_request` is called when the waits for politeness are over. No redirect is followed."""
        if self._remote is not None and self._remote.covers(wanted.url):
            return await self._remote.load(wanted)
        host = self._queues.claim(host_of(wanted.url))
        try:
            await self._robots_cache.load(host)
            async with self._client.slots.slot() as slot:
                return await self._load(slot, host, wanted, on_request)
        except FetchError as error:
            return Loaded(problem=str(error), may_pass=error.trouble is not Trouble.FORBIDDEN)
        finally:
            self._queues.release(host)

    async def _load(
        self, slot: RequestSlot, host: LiveHost, wanted: Wanted, on_request: Callable[[], None]
    ) -> Loaded:
        url = wanted.url
        is_identified = carries_secret(url) or (not wanted.anonymous and self._client.identifies(url))
        if is_identified and acts(url):
            return Loaded(problem="it looks like a request that acts, such as to sign out or delete")
        login = None if wanted.anonymous else self._logins.get(origin_of(url))
        if login is not None and not login.is_open:
            await login.open(slot, host)
            if not login.is_open:
                return Loaded(problem=host.origin(origin_of(url)).stored.reason, lacks_session=True)
        clearance = await self._clear(slot, host, url)
        if clearance.verdict is not Verdict.ALLOWED:
            return Loaded(problem=clearance.reason, may_pass=clearance.verdict is Verdict.DOWN)

        def is_wanted() -> bool:
            on_request()
            return not host.is_paused

        async def fetch() -> tuple[Request, Response] | None:
            request = Request(
                url, clearance.addresses, self._max_bytes, wanted.headers, anonymous=wanted.anonymous
            )
            answer = await self._client.fetch(slot, host, request, False, is_wanted, wanted.within_visit)
            return None if answer is None else (request, answer[0])

        try:
            answer = await fetch()
        except MissingIssuer as missing:
            await self._robots_cache.fetch_issuer(slot, missing)
            answer = await fetch()
        except FetchError as error:
            if error.trouble is not Trouble.HUNG_UP:
                raise
            answer = await fetch()
        if answer is None:
            return Loaded(problem="its host is paused, or asks for a wait of over a minute", may_pass=True)
        request, response = answer
        rejection = None if login is None else await login.judge(slot, host, request, response)
        if (
            rejection is None or rejection.result is Result.DENIED
        ):  # The page's scripts deal with a true refusal.
            return await asyncio.to_thread(self._decoded, response)
        if rejection.result is None:
            return await self._load(slot, host, wanted, on_request)
        return Loaded(problem=rejection.reason, lacks_session=True)

    async def _clear(self, slot: RequestSlot, host: LiveHost, url: str) -> Clearance:
        while (clearance := await self._robots_cache.clear(slot, host, url)).verdict is Verdict.ASK_AGAIN:
            async with slot.lent():
                await asyncio.sleep(_ROBOTS_POLL_S)  # Another task may be fetching the robots.txt.
        return clearance

    def _decoded(self, response: Response) -> Loaded:
        status = response.status
        is_success = status < 300
        body = b""
        try:
            body = decode(response.body, response.headers.get("content-encoding", ""), self._max_bytes)
        except CodingError as error:
            if is_success:
                return Loaded(problem=str(error))
        if (response.cut and is_success) or len(body) > self._max_bytes:
            return Loaded(problem=f"larger than fetch.max_bytes ({self._max_bytes} bytes)")
        resource = Resource(status, for_browser(response.headers), body)
        if status < 400:
            return Loaded(resource)
        return Loaded(resource, status_text(status), may_pass=status >= 500 or status in THROTTLING)
