"""Fetching and applying robots.txt (RFC 9309). Its request is also the probe of a server that seems down."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from crawlerd.fetch.client import PoliteClient
from crawlerd.fetch.commit_buffer import CommitBuffer
from crawlerd.fetch.host import LiveHost, OriginState
from crawlerd.fetch.host_queues import HostQueues
from crawlerd.fetch.limits import RequestSlot
from crawlerd.plugins import Context
from crawlerd.protocols.base import FetchError, Request, Response, Trouble
from crawlerd.protocols.coding import CodingError, decode
from crawlerd.protocols.issuers import MAX_DOWNLOAD_BYTES, MissingIssuer
from crawlerd.protocols.responses import location_of, status_text
from crawlerd.protocols.robots import MAX_BYTES, Robots, Rule, parse_robots
from crawlerd.store.crawldb import Host
from crawlerd.urls.normalise import resolve, without_userinfo
from crawlerd.urls.parts import host_of, origin_of, path_of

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
    ALLOWED = auto()
    DISALLOWED = auto()  # By robots.txt.
    FORBIDDEN = auto()  # By the address policy.
    DOWN = auto()  # The robots.txt cannot be had for now, and without it nothing is allowed.
    # The robots.txt has just been fetched, or is being fetched. The host's delay comes first.
    ASK_AGAIN = auto()


@dataclass(slots=True)
class Clearance:
    """Whether a URL may be requested, and at which addresses."""

    verdict: Verdict
    reason: str = ""
    addresses: tuple[str, ...] = ()


class RobotsCache:
    """Decides whether a URL may be requested. The rules live in each host's origins. For the event loop only."""

    def __init__(
        self,
        context: Context,
        client: PoliteClient,
        queues: HostQueues,
        commit_buffer: CommitBuffer,
        stored_host: Callable[[str], Awaitable[Host]],
        remote: RemoteHosts | None = None,
    ) -> None:
        self._agent = context.settings.agent.name
        self._grace_s = context.settings.schedule.grace_s
        self._now = context.now
        self._client = client
        self._queues = queues
        self._commit_buffer = commit_buffer
        self._stored_host = stored_host
        self._remote = remote

    async def clear(self, slot: RequestSlot, host: LiveHost, url: str, asked_at: float = 0.0) -> Clearance:
        """Resolve the URL's host and apply its robots.txt. If there is no fresh copy of that, fetch one.

        If the URL was asked for by name at `asked_at`, a copy from before then may allow it, but not ban it.
        """
        name = origin_of(url)
        origin = host.origin(name)
        if origin.wait_s():
            return Clearance(Verdict.DOWN, origin.stored.reason)
        try:
            addresses = await self._client.addresses(url)
        except FetchError as error:
            if error.trouble is Trouble.FORBIDDEN:
                return Clearance(Verdict.FORBIDDEN, str(error))
            self._failed(name, origin, error)
            return Clearance(Verdict.DOWN, origin.stored.reason)
        if not addresses:  # A local file.
            return Clearance(Verdict.ALLOWED)
        now = self._now()
        robots = origin.rules(self._agent, now)
        ban = None if robots is None else _ban_on(url, robots)
        is_ban_outdated = ban is not None and origin.stored.robots_at < asked_at <= now
        if is_ban_outdated:
            origin.expire_robots()
        if robots is None or is_ban_outdated:
            if not host.is_fetching_robots:
                await self._refresh(slot, host, url, origin)
            return (
                Clearance(Verdict.DOWN, origin.stored.reason)
                if origin.wait_s()
                else Clearance(Verdict.ASK_AGAIN)
            )
        if ban is not None:
            return Clearance(Verdict.DISALLOWED, str(ban))
        return Clearance(Verdict.ALLOWED, addresses=addresses)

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
            return await self._get(slot, url)

    async def fetch_issuer(self, slot: RequestSlot, missing: MissingIssuer) -> None:
        """Fetch the certificate that a server left out. Raises FetchError."""
        async with slot.lent():  # Many visits may wait for one download, which needs a slot of its own.
            await missing.mend(self._get_certificate)

    async def _get_certificate(self, url: str) -> bytes:
        """Like any request, this one keeps to the address policy, and to its host's robots.txt and delay."""
        robots: dict[str, Robots] = {}
        try:
            async with self._client.slots.slot() as slot:
                for _ in range(_MAX_REDIRECTS + 1):
                    url = without_userinfo(resolve(url))
                    if not url.startswith(("http://", "https://")):
                        raise ValueError("it redirects to no web address")
                    if (name := origin_of(url)) not in robots:
                        robots[name] = await self._follow_redirects(slot, f"{name}/robots.txt")
                    if ban := _ban_on(url, robots[name]):
                        raise ValueError(str(ban))
                    response = await self._get_anywhere(slot, url)
                    if isinstance(response, Robots) or not 300 <= response.status < 400:
                        return _certificate_in(response)
                    url = resolve(location_of(response), url)
            raise ValueError("its redirects do not end")
        except (ValueError, CodingError, MustWait) as error:
            raise FetchError(Trouble.MISCONFIGURED, str(error)) from None

    async def _refresh(self, slot: RequestSlot, host: LiveHost, url: str, origin: OriginState) -> None:
        """Afterwards the origin has rules, or a time to try again."""
        name = origin_of(url)
        try:
            with host.fetching_robots():
                robots = await self._follow_redirects(slot, f"{name}/robots.txt")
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

    async def _follow_redirects(self, slot: RequestSlot, url: str) -> Robots:
        for _ in range(_MAX_REDIRECTS + 1):
            response = await self._get_anywhere(slot, url)
            if isinstance(response, Robots):
                return response
            if 200 <= response.status < 300:
                return await self._parse(response)
            if response.status >= 500 or response.status == 429:
                raise FetchError(Trouble.UNREACHABLE, f"robots.txt answered HTTP {response.status}")
            try:
                url = without_userinfo(resolve(location_of(response), url))
            except ValueError:
                break
            if not (300 <= response.status < 400 and url.startswith(("http://", "https://"))):
                break
        return Robots()  # There is none (section 2.3.1.3).

    async def _get_anywhere(self, slot: RequestSlot, url: str) -> Response | Robots:
        if self._remote is not None and self._remote.covers(url):
            async with slot.lent():
                return await self._remote.get(url)
        return await self._get(slot, url)

    async def _get(self, slot: RequestSlot, url: str, is_repeat: bool = False) -> Response | Robots:
        """The response; or the rules, if the URL is the robots.txt of an origin that has a fresh copy."""
        addresses = await self._client.addresses(url)
        host = self._queues.host(host_of(url).removesuffix("."))
        if not host.is_loaded:
            stored = await self._stored_host(host.name)
            host = self._queues.host(host.name)  # An idle host may have been forgotten meanwhile.
            host.load(stored, self._now())

        def known_rules() -> Robots | None:
            origin = host.origins.get(url.removesuffix("/robots.txt"))
            return None if origin is None else origin.rules(self._agent, self._now())

        def is_wanted() -> bool:
            return not host.is_paused and known_rules() is None

        try:
            answer = await self._client.fetch(
                slot, host, Request(url, addresses, MAX_BYTES), False, is_wanted
            )
        except MissingIssuer as missing:
            await self.fetch_issuer(slot, missing)
            return await self._get(slot, url, is_repeat)
        except FetchError as error:
            if error.trouble is Trouble.HUNG_UP and not is_repeat:
                return await self._get(slot, url, is_repeat=True)
            raise
        if answer is not None:
            return answer[0]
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
            raise FetchError(Trouble.BROKEN, f"robots.txt cannot be read: {error}") from None
        if len(body) < _QUICK_TO_PARSE_BYTES:
            return parse_robots(body, self._agent, is_whole)
        return await asyncio.to_thread(parse_robots, body, self._agent, is_whole)


def _certificate_in(response: Response | Robots) -> bytes:
    if isinstance(response, Robots):
        raise ValueError("it is a robots.txt")
    if response.status != 200:
        raise ValueError(status_text(response.status))
    body = decode(response.body, response.headers.get("content-encoding", ""), MAX_DOWNLOAD_BYTES)
    if len(body) > MAX_DOWNLOAD_BYTES:
        raise ValueError(f"it is larger than {MAX_DOWNLOAD_BYTES // 1024} KiB")
    return body


def _ban_on(url: str, robots: Robots) -> Rule | None:
    rule = robots.deciding_rule(path_of(url).partition("#")[0]) if robots.rules else None
    return None if rule is None or rule.allow else rule
