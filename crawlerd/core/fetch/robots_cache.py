"""Fetching and applying robots.txt (RFC 9309). Its request is also the probe of a server that seems down.

Under `obey_robots_txt = false` the file is still fetched, for its Crawl-delay and its sitemaps.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from enum import Enum, auto
from typing import Protocol

from crawlerd.core.fetch.client import PoliteClient
from crawlerd.core.fetch.commit_buffer import CommitBuffer
from crawlerd.core.fetch.host import LiveHost, OriginState
from crawlerd.core.fetch.host_queues import HostQueues
from crawlerd.core.fetch.limits import RequestSlot
from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.base import FetchError, Request, Response, Trouble
from crawlerd.plugins.protocols.coding import CodingError, decode
from crawlerd.plugins.protocols.cookies import CookieJar
from crawlerd.plugins.protocols.responses import redirect_target
from crawlerd.plugins.protocols.robots import MAX_BYTES, Robots, parse_robots
from crawlerd.plugins.urls.parts import host_of, origin_of
from crawlerd.store.crawldb import Host

log = logging.getLogger(__name__)
_MAX_REDIRECTS = 5
_PAUSED_HOST_WAIT_S = 120.0
_QUICK_TO_PARSE_BYTES = 2000  # A smaller robots.txt takes less time than the trip to a thread.


class MustWait(Exception):
    """A robots.txt cannot be requested now, through no fault of its site."""

    def __init__(self, wait_s: float, reason: str) -> None:
        super().__init__(reason)
        self.wait_s = wait_s
        self.reason = reason


class RemoteHosts(Protocol):
    """The hosts that another process fetches from. Only that process can keep to their delays."""

    def covers(self, url: str) -> bool: ...

    async def get(self, url: str) -> Response | Robots:
        """The result of `RobotsCache.get` in that process. Raises FetchError or MustWait."""


class Verdict(Enum):
    """Why a request is not made."""

    DISALLOWED = auto()  # By robots.txt.
    FORBIDDEN = auto()  # By the address policy.
    ACTS = auto()  # It might act in the name of a user.
    DOWN = auto()  # The robots.txt cannot be had for now, and without it nothing is allowed.
    NO_SESSION = auto()  # Its origin needs a session, and none can be opened.
    ASK_AGAIN = auto()  # Something else comes first, such as its host's rest.


class Refused(Exception):
    """A request is not made. The text says why."""

    def __init__(self, verdict: Verdict, reason: str) -> None:
        super().__init__(reason)
        self.verdict = verdict


class _NoRules(FetchError):
    """The server can be reached, but its robots.txt cannot be had."""


# Makes a request for robots.txt, if that is still wanted on the host's turn. Raises FetchError.
Send = Callable[[RequestSlot, LiveHost, Request, Callable[[], bool]], Awaitable[Response | None]]


class RobotsCache:
    """Decides whether a URL may be requested. The rules live in each host's origins. For the event loop only."""

    def __init__(
        self,
        context: Context,
        client: PoliteClient,
        queues: HostQueues,
        commit_buffer: CommitBuffer,
        stored_host: Callable[[str], Awaitable[Host]],
        send: Send,
        remote: RemoteHosts | None,
    ) -> None:
        self._agent = context.settings.agent.name
        self._grace_s = context.settings.schedule.grace_s
        self._now = context.now
        self._client = client
        self._queues = queues
        self._commit_buffer = commit_buffer
        self._stored_host = stored_host
        self._send = send
        self._remote = remote
        self._obeys = context.settings.obeys_robots_txt
        self._uses_cookies = context.settings.fetch.cookies

    async def clear(
        self, slot: RequestSlot, host: LiveHost, url: str, asked_at: float
    ) -> tuple[str, ...] | None:
        """The addresses of the URL's host, if its robots.txt allows the URL. Raises Refused.

        None means that the robots.txt has just been fetched, or is being fetched, and the caller must ask again.
        A copy from before `asked_at` may allow the URL, but not ban it.
        """
        name = origin_of(url)
        origin = host.origin(name)
        obeys = self._obeys(url)
        needs_no_rules = not obeys and origin.is_robots_skipped()
        if origin.wait_s() and not needs_no_rules:
            raise Refused(Verdict.DOWN, origin.stored.reason)
        try:
            addresses = await self._client.addresses(url)
        except FetchError as error:
            if error.trouble is Trouble.FORBIDDEN:
                raise Refused(Verdict.FORBIDDEN, str(error)) from None
            origin.expire_robots()
            self._failed(name, origin, error)
            raise Refused(Verdict.DOWN, origin.stored.reason) from None
        if not addresses or needs_no_rules:  # A local file has no addresses.
            return addresses
        now = self._now()
        robots = origin.rules(self._agent, now)
        ban = robots.ban_on(url) if obeys and robots is not None else None
        is_ban_outdated = ban is not None and origin.stored.robots_at < asked_at <= now
        if is_ban_outdated:
            origin.expire_robots()
        if robots is None or is_ban_outdated:
            if not host.is_fetching_robots:
                await self._refresh(slot, host, url, origin)
            if origin.wait_s():
                raise Refused(Verdict.DOWN, origin.stored.reason)
            return None
        if ban is not None:
            raise Refused(Verdict.DISALLOWED, str(ban))
        return addresses

    async def load(self, host: LiveHost) -> None:
        """Take up the stored waits of a claimed host, which may have had no URL leased in this run."""
        if not host.is_loaded:
            host.load(await self._stored_host(host.name), self._now())

    def forget(self, host_names: Collection[str] | None) -> None:
        """Expire the robots.txt of these hosts (None: all), and end their waits for a server that was down."""
        self._queues.forget_robots_and_failures(host_names)

    async def get(self, url: str) -> Response | Robots:
        """One polite request, for another process's robots.txt. Raises FetchError or MustWait."""
        async with self._client.slots.slot() as slot:
            return await self._get(slot, url, None)

    async def get_if_allowed(self, slot: RequestSlot, url: str, cookies: CookieJar | None) -> Response:
        """Request a URL without waiting for its origin's copy of robots.txt, which another process or task may own.

        Raises Refused, FetchError or MustWait.
        """
        if self._obeys(url) and (ban := (await self._fetch_rules(slot, origin_of(url))).ban_on(url)):
            raise Refused(Verdict.DISALLOWED, str(ban))
        response = await self._get_anywhere(slot, url, cookies)
        if isinstance(response, Robots):
            raise Refused(Verdict.DISALLOWED, "it is a robots.txt")
        return response

    async def _refresh(self, slot: RequestSlot, host: LiveHost, url: str, origin: OriginState) -> None:
        """Afterwards the origin has rules, or a time to try again."""
        name = origin_of(url)
        try:
            with host.fetching_robots():
                robots = await self._fetch_rules(slot, name)
        except _NoRules as error:
            if self._obeys(url):
                self._failed(name, origin, error)
            self._commit_buffer.add_origin(name, origin.robots_skipped())
            return
        except FetchError as error:
            self._failed(name, origin, error)
            return
        except MustWait as wait:
            origin.robots_postponed(wait.wait_s, wait.reason)
            return
        self._commit_buffer.add_origin(name, origin.robots_fetched(robots, self._agent, self._now()))
        if robots.sitemaps:
            self._commit_buffer.add_sitemaps(url, robots.sitemaps)
        if robots.delay_s != host.crawl_delays.get(name, 0.0):
            host.set_crawl_delay(name, robots.delay_s)
            self._client.store_wait(host)

    def _failed(self, name: str, origin: OriginState, error: FetchError) -> None:
        """Without an answer, nothing is allowed (section 2.3.1.4)."""
        wait_s = origin.robots_failed(error, self._now(), self._grace_s)
        self._commit_buffer.add_origin(name, origin.stored)
        log.info("%s waits %d s: %s", name, wait_s, error)

    async def _fetch_rules(self, slot: RequestSlot, origin: str) -> Robots:
        url = f"{origin}/robots.txt"
        cookies = CookieJar() if self._uses_cookies else None  # The file may lie behind a cookie wall.
        for redirects in range(_MAX_REDIRECTS + 1):
            try:
                response = await self._get_anywhere(slot, url, cookies)
            except FetchError as error:
                if redirects or error.trouble in (Trouble.HUNG_UP, Trouble.BROKEN):
                    raise _NoRules(error.trouble, str(error)) from None
                raise
            if isinstance(response, Robots):
                return response
            if 200 <= response.status < 300:
                return await self._parse(response)
            if response.status >= 500 or response.status == 429:
                raise _NoRules(Trouble.UNREACHABLE, f"robots.txt answered HTTP {response.status}")
            url = redirect_target(url, response)
            if not url:
                break
        return Robots()  # There is none (section 2.3.1.3).

    async def _get_anywhere(
        self, slot: RequestSlot, url: str, cookies: CookieJar | None
    ) -> Response | Robots:
        if self._remote is not None and self._remote.covers(url):
            async with slot.lent():
                return await self._remote.get(url)
        return await self._get(slot, url, cookies)

    async def _get(self, slot: RequestSlot, url: str, cookies: CookieJar | None) -> Response | Robots:
        """The response; or the rules, if the URL is the robots.txt of an origin that has a fresh copy."""
        host = self._queues.host(host_of(url).removesuffix("."))
        if not host.is_loaded:
            stored = await self._stored_host(host.name)
            host = self._queues.host(host.name)  # An idle host may have been forgotten meanwhile.
            host.load(stored, self._now())

        def known_rules() -> Robots | None:
            origin = host.origins.get(url.removesuffix("/robots.txt"))
            return None if origin is None else origin.rules(self._agent, self._now())

        # An origin with credentials has cookies of its own.
        request = Request(url, (), MAX_BYTES, cookies=None if self._client.identifies(url) else cookies)
        if response := await self._send(slot, host, request, lambda: known_rules() is None):
            return response
        if (robots := known_rules()) is not None:
            return robots
        wait_s = host.ready_at - self._queues.clock()
        if host.is_paused:
            wait_s = max(wait_s, _PAUSED_HOST_WAIT_S)
        raise MustWait(wait_s, f"its robots.txt is on {host.name}, which asks for a wait")

    async def _parse(self, response: Response) -> Robots:
        is_whole = not response.cut
        try:
            body = decode(response.body, response.headers.get("content-encoding", ""), MAX_BYTES, is_whole)
        except CodingError as error:
            raise _NoRules(Trouble.BROKEN, f"robots.txt cannot be read: {error}") from None
        if len(body) < _QUICK_TO_PARSE_BYTES:
            return parse_robots(body, self._agent, is_whole)
        return await asyncio.to_thread(parse_robots, body, self._agent, is_whole)
