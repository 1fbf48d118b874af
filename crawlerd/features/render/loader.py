"""One request for a page in the browser, under the same rules as any other request of the crawl."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from msgspec import Struct

from crawlerd.core.fetch.client import THROTTLING
from crawlerd.core.fetch.limits import RequestSlots
from crawlerd.core.fetch.requester import Terms
from crawlerd.core.fetch.robots_cache import Refused, Verdict
from crawlerd.core.fetch.visitor import Visitor
from crawlerd.features.render.headers import for_browser
from crawlerd.features.render.wire import Resource
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.reasons import Reason
from crawlerd.model.records import CrawlDatum, Result
from crawlerd.plugins.protocols.base import FetchError, Request, Response, Trouble
from crawlerd.plugins.protocols.coding import CodingError, decode
from crawlerd.plugins.protocols.cookies import CookieJar
from crawlerd.plugins.protocols.responses import status_text


class Wanted(Struct, frozen=True):
    url: str
    headers: dict[str, str]
    anonymous: bool
    within_visit: bool  # The page's visit has made a request to this host already.
    posted: bytes | None = None  # The body of a POST.


class Loaded(Struct):
    resource: Resource | None = None
    problem: str = ""  # Why the page has not got what it asked for. An error response is also passed on.
    may_pass: bool = False  # Whether the problem may be gone at another try.
    lacks_session: bool = False  # Its origin needs a session and has none, so the page would show a refusal.
    cause: Reason = Reason.OTHER  # ACTS if the request was held back because it seems to act.


class RemoteLoader(NamedTuple):
    """For the hosts that another process fetches from. Only that process can keep to their delays."""

    is_local: Callable[[str], bool]  # Of a URL.
    load: Callable[[Wanted], Awaitable[Loaded]]  # Runs `Loader.load` in the process that has the URL's host.


class Loader:
    """It keeps no state. For the event loop only."""

    def __init__(
        self, max_bytes: int, slots: RequestSlots, visitor: Visitor, remote: RemoteLoader | None = None
    ) -> None:
        self._max_bytes = max_bytes
        self._slots = slots
        self._visitor = visitor
        self._remote = remote

    async def load(
        self, wanted: Wanted, cookies: CookieJar | None = None, on_request: Callable[[], None] = lambda: None
    ) -> Loaded:
        """No redirect is followed. `on_request` is called when the waits for politeness are over.

        With no `cookies` of a page, the request is a visit of its own.
        """
        if self._remote is not None and not self._remote.is_local(wanted.url):
            try:
                return await self._remote.load(wanted)
            except CrawlerdError:
                return Loaded(problem="the shard of its host does not answer", may_pass=True)

        def is_wanted() -> bool:
            on_request()
            return True

        request = Request(
            wanted.url, (), self._max_bytes, wanted.headers, anonymous=wanted.anonymous, cookies=cookies
        )
        if wanted.posted is not None:
            request.method = "POST"
            request.body = wanted.posted
        try:
            async with self._visitor.requester.claimed(wanted.url) as host, self._slots.slot() as slot:
                terms = Terms(slot, host, within_visit=wanted.within_visit, is_wanted=is_wanted)
                exchange, rejection = await self._visitor.get(request, terms, CrawlDatum())
        except Refused as refused:
            may_pass = refused.verdict in (Verdict.DOWN, Verdict.ASK_AGAIN)
            lacks_session = refused.verdict is Verdict.NO_SESSION
            cause = Reason.ACTS if refused.verdict is Verdict.ACTS else Reason.OTHER
            return Loaded(problem=str(refused), may_pass=may_pass, lacks_session=lacks_session, cause=cause)
        except FetchError as error:
            return Loaded(problem=str(error), may_pass=error.trouble is not Trouble.FORBIDDEN)
        # The page's scripts deal with a true refusal.
        if rejection is not None and rejection.result is not Result.DENIED:
            return Loaded(problem=rejection.reason, lacks_session=True)
        return await asyncio.to_thread(self._decoded, exchange.response)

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
