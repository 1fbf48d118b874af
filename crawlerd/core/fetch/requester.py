"""The polite request. Every request of a crawl is made by `Requester.send`, whoever asks for it.

A request passes these checks in order: the address policy, robots.txt, the rule about links that act, and its
host's gate. Which URLs belong to the crawl at all is for the caller to say.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from crawlerd.core.fetch.client import PoliteClient
from crawlerd.core.fetch.commit_buffer import CommitBuffer
from crawlerd.core.fetch.host import LiveHost
from crawlerd.core.fetch.host_queues import HostQueues
from crawlerd.core.fetch.limits import RequestSlot
from crawlerd.core.fetch.robots_cache import MustWait, Refused, RemoteHosts, RobotsCache, Verdict
from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.base import FetchError, Request, Response, Trouble
from crawlerd.plugins.protocols.coding import CodingError, decode
from crawlerd.plugins.protocols.cookies import CookieJar
from crawlerd.plugins.protocols.download import Download, Spool
from crawlerd.plugins.protocols.issuers import MAX_DOWNLOAD_BYTES, MissingIssuer
from crawlerd.plugins.protocols.responses import redirect_target, status_text
from crawlerd.plugins.urls.actions import ACTS, acts, carries_secret
from crawlerd.plugins.urls.normalise import resolve, without_userinfo
from crawlerd.plugins.urls.parts import host_of, origin_of
from crawlerd.store.crawldb import Host

_ROBOTS_POLL_S = 0.02
_MAX_CERTIFICATE_REDIRECTS = 5


@dataclass(slots=True)
class Terms:
    """How a request is to be made."""

    slot: RequestSlot  # The caller holds this slot. It is lent to others during any wait.
    host: LiveHost  # The caller has claimed the URL's host.
    is_named: bool = False  # The operator asked for this very URL, so it is requested even if it acts.
    asked_at: float = 0.0  # A copy of robots.txt from before this time may allow the URL, but not ban it.
    has_queue: bool = False  # The caller waits in its host's queue, so it gets ASK_AGAIN in place of a wait.
    first_attempt: bool = False  # Only a URL's first failure counts towards its host's back-off.
    within_visit: bool = False  # The request follows another of the same visit, without the plain delay.
    is_wanted: Callable[[], bool] = lambda: True  # This is asked when the waits at the gates are over.
    spool: Spool | None = None  # With no spool, the body stays in memory.


class Exchange(NamedTuple):
    """A request as it was sent, and its response."""

    request: Request
    response: Response
    elapsed_s: float

    def discard(self) -> None:
        if (spooled := self.request.download.spooled) is not None:
            spooled.close()


class Requester:
    """Owns the robots.txt cache. For the event loop only."""

    def __init__(
        self,
        context: Context,
        client: PoliteClient,
        queues: HostQueues,
        commit_buffer: CommitBuffer,
        stored_host: Callable[[str], Awaitable[Host]],
        remote: RemoteHosts | None = None,
    ) -> None:
        self.sessions: dict[str, CookieJar] = {}  # Each request to one of these origins carries its session.
        self.robots_cache = RobotsCache(
            context, client, queues, commit_buffer, stored_host, self._send_for_robots, remote
        )
        self._settings = context.settings
        self._client = client
        self._queues = queues
        self._remote = remote

    async def send(self, request: Request, terms: Terms) -> Exchange:
        """Make one request, and follow no redirect. Raises Refused, FetchError or SpoolError."""
        return await self._send_to(await self.check(request, terms), request, terms)

    async def check(self, request: Request, terms: Terms) -> tuple[str, ...]:
        """The addresses that the request may dial. Raises Refused unless it may be made."""
        while True:
            addresses = await self.robots_cache.clear(terms.slot, terms.host, request.url, terms.asked_at)
            if addresses is not None:
                break
            if terms.has_queue:
                raise Refused(Verdict.ASK_AGAIN, "its robots.txt comes first")
            if terms.host.is_fetching_robots:
                async with terms.slot.lent():
                    await asyncio.sleep(_ROBOTS_POLL_S)
        terms.host.url_allowed()
        if not terms.is_named and self._would_act(request):
            raise Refused(Verdict.ACTS, ACTS)
        return addresses

    async def get(self, slot: RequestSlot, request: Request) -> Response:
        """As `send`, for a URL whose host the caller has not claimed. The host may be another shard's."""
        if self._remote is None or not self._remote.covers(request.url):
            async with self.claimed(request.url) as host:
                # The fetch of a robots.txt may be waiting for this very request, which is for its certificate.
                if not host.is_fetching_robots:
                    return (await self.send(request, Terms(slot, host))).response
        if self._would_act(request):
            raise Refused(Verdict.ACTS, ACTS)
        try:
            return await self.robots_cache.get_if_allowed(slot, request.url, request.cookies)
        except MustWait as wait:
            raise Refused(Verdict.DOWN, wait.reason) from None

    @asynccontextmanager
    async def claimed(self, url: str) -> AsyncIterator[LiveHost]:
        """Claim the URL's host out of turn, with its stored waits."""
        host = self._queues.claim(host_of(url).removesuffix("."))
        try:
            await self.robots_cache.load(host)
            yield host
        finally:
            self._queues.release(host)

    def identifies(self, url: str) -> bool:
        """Whether the URL's origin has credentials or a session."""
        return self._client.identifies(url) or origin_of(url) in self.sessions

    def _would_act(self, request: Request) -> bool:
        """Whether the request might act in the name of a user."""
        url = request.url
        is_identified = (not request.anonymous and self.identifies(url)) or carries_secret(url)
        if not is_identified or not acts(url):
            return False
        site = self._settings.site_for(url)
        return site is None or not site.follow_actions

    async def _send_to(self, addresses: tuple[str, ...], request: Request, terms: Terms) -> Exchange:
        """The request is repeated if the server has closed a kept-alive connection, or left out a certificate."""
        hang_up: FetchError | None = None
        while True:
            try:
                exchange = await self._send_once(addresses, request, terms)
            except MissingIssuer as missing:
                async with terms.slot.lent():  # Many visits may wait for one download, which needs a slot.
                    await missing.mend(self._get_certificate)
            except FetchError as error:
                if error.trouble is not Trouble.HUNG_UP or hang_up or request.method != "GET":
                    raise
                hang_up = error
            else:
                if exchange is not None:
                    return exchange
                raise hang_up or Refused(
                    Verdict.ASK_AGAIN, "its host is paused, or asks for a wait of over a minute"
                )

    async def _send_once(self, addresses: tuple[str, ...], request: Request, terms: Terms) -> Exchange | None:
        request = replace(request, addresses=addresses, download=Download(terms.spool))
        if self.sessions and request.cookies is None:
            request.cookies = self.sessions.get(origin_of(request.url))

        def is_wanted() -> bool:
            return not terms.host.is_paused and terms.is_wanted()

        try:
            answer = await self._client.fetch(
                terms.slot, terms.host, request, terms.first_attempt, is_wanted, terms.within_visit
            )
        finally:
            await request.download.close()
        return None if answer is None else Exchange(request, *answer)

    async def _send_for_robots(
        self, slot: RequestSlot, host: LiveHost, request: Request, is_wanted: Callable[[], bool]
    ) -> Response | None:
        """A request for robots.txt, or for where that redirects, passes every check but robots.txt itself."""
        if self._would_act(request):
            return Response(404, {}, b"")  # A link that acts leads to no robots.txt.
        addresses = await self._client.addresses(request.url)
        try:
            exchange = await self._send_to(addresses, request, Terms(slot, host, is_wanted=is_wanted))
        except Refused:
            return None
        return exchange.response

    async def _get_certificate(self, url: str) -> bytes:
        """Raises FetchError."""
        try:
            url = without_userinfo(resolve(url))
            async with self._client.slots.slot() as slot:
                for _ in range(_MAX_CERTIFICATE_REDIRECTS + 1):
                    if not url.startswith(("http://", "https://")):
                        raise ValueError("it redirects to no web address")
                    response = await self.get(slot, Request(url, (), MAX_DOWNLOAD_BYTES + 1))
                    if not 300 <= response.status < 400:
                        return _certificate_in(response)
                    url = redirect_target(url, response)
            raise ValueError("its redirects do not end")
        except (ValueError, CodingError, Refused) as error:
            raise FetchError(Trouble.MISCONFIGURED, str(error)) from None


def _certificate_in(response: Response) -> bytes:
    if response.status != 200:
        raise ValueError(status_text(response.status))
    body = decode(response.body, response.headers.get("content-encoding", ""), MAX_DOWNLOAD_BYTES)
    if len(body) > MAX_DOWNLOAD_BYTES:
        raise ValueError(f"it is larger than {MAX_DOWNLOAD_BYTES // 1024} KiB")
    return body
