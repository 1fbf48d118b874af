"""Fetching robots.txt (RFC 9309, section 2.3), which is also the probe of a server that seems down."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from crawlerd.errors import CrawlerdError
from crawlerd.fetch.client import PATIENCE_S, PoliteClient
from crawlerd.fetch.commit_buffer import CommitBuffer
from crawlerd.fetch.host_queues import HostQueue, HostQueues, OriginState
from crawlerd.model import DAY_S
from crawlerd.plugins import Context
from crawlerd.protocols.base import FetchError, Request, Response, Trouble
from crawlerd.protocols.coding import CodingError, decode
from crawlerd.protocols.robots import MAX_BYTES, Robots, parse_robots
from crawlerd.responses import location_of
from crawlerd.store.crawldb import Host, Origin
from crawlerd.urls.normalise import resolve, without_userinfo
from crawlerd.urls.parts import host_of, origin_of

log = logging.getLogger(__name__)
_MAX_REDIRECTS = 5
# The wait after each failure in a row. `crawl` sits out the short ones.
_WAITS_S = (1, 3, 8, 120, 600, 1800, 3600, 3 * 3600, 6 * 3600)
_FIRST_LONG_WAIT = 3
_SHARD_WAIT_S = 10.0  # Short enough for `crawl` to sit out.


class MustWait(Exception):
    """Through no fault of the site's."""

    def __init__(self, wait_s: float, reason: str) -> None:
        self.wait_s, self.reason = wait_s, reason


class RemoteHosts(Protocol):
    """The hosts that another process fetches from. Only that process can keep to their delays."""

    def covers(self, url: str) -> bool: ...

    async def get(self, url: str) -> Response | Robots:
        """The result of `RobotsCache.get` in that process. Raises FetchError or MustWait."""


class Relayed(msgspec.Struct):
    """What came of a request that one shard made for another's robots.txt."""

    response: Response | None = None
    robots: Robots | None = None
    trouble: Trouble = Trouble.UNREACHABLE
    reason: str = ""
    wait_s: float | None = None


class RobotsCache:
    def __init__(
        self,
        context: Context,
        client: PoliteClient,
        queues: HostQueues,
        commit_buffer: CommitBuffer,
        stored_host: Callable[[str], Awaitable[Host]],
        ask_owner: Callable[[str], Awaitable[Any] | None] = lambda url: None,
        remote: RemoteHosts | None = None,
    ) -> None:
        """For a URL of another shard, `ask_owner` gives that shard's `get_for_other`."""
        self._ask_owner = ask_owner
        self._remote = remote
        self._agent, self._now = context.settings.agent.name, context.now
        self._patience_s = 2 * (PATIENCE_S + context.settings.fetch.timeout_s)
        self._grace_s = context.settings.schedule.grace_s
        self._client, self._queues, self._commit_buffer, self._stored_host = (
            client,
            queues,
            commit_buffer,
            stored_host,
        )

    def rules(self, site: OriginState) -> Robots | None:
        """None if they must be fetched first: a copy serves for a day at most (section 2.4)."""
        stored = site.stored
        fresh = 0 <= self._now() - stored.robots_at < DAY_S and stored.agent == self._agent
        return stored.robots if fresh else None

    def forget(self, host_names: Collection[str] | None) -> None:
        """Expire the robots.txt of these hosts (None: all), and end their waits for a server that was down."""
        for name, host in self._queues.hosts.items():
            if host_names is None or name in host_names:
                for site in host.sites.values():
                    site.stored.robots_at = 0.0
                    site.retry_at = 0.0
                    site.failures = 0
                host.gate.not_before = min(host.gate.not_before, max(host.owed_until, host.asked_until))
                self._queues.offer(host)

    async def refresh(self, host: HostQueue, url: str, site: OriginState) -> None:
        """Afterwards the site has rules, or a time to try again."""
        origin, host.held = origin_of(url), True
        try:
            robots = await self._fetch(f"{origin}/robots.txt")
        except FetchError as error:
            self.failed(origin, site, error)
            return
        except MustWait as wait:
            site.retry_at = time.monotonic() + wait.wait_s
            site.stored.reason = wait.reason
            return
        finally:
            host.held = False
        site.stored, site.failures, site.missed = Origin(robots, self._now(), self._agent), 0, 0
        self._commit_buffer.add_origin(origin, site.stored)
        if robots.sitemaps:
            self._commit_buffer.pending.sitemaps[url] = robots.sitemaps
        if robots.delay_s != host.crawl_delays.get(origin, 0.0):
            self._queues.set_crawl_delays(host, host.crawl_delays | {origin: robots.delay_s})
            self._client.rest(host, host.crawl_delay_s, "")
            self._client.store_wait(host)

    def failed(self, origin: str, site: OriginState, error: FetchError) -> None:
        """Without an answer, nothing is allowed (section 2.3.1.4)."""
        if error.trouble is Trouble.MISCONFIGURED:
            site.failures = max(site.failures, _FIRST_LONG_WAIT)
        wait_s = _WAITS_S[min(site.failures, len(_WAITS_S) - 1)]
        site.failures += 1
        site.retry_at = time.monotonic() + wait_s
        since = site.stored.failing_since or self._now()
        site.stored = replace(site.stored, robots_at=0.0, failing_since=since, reason=str(error))
        if abs(self._now() - site.stored.round_at) >= self._grace_s / 4:
            site.stored.failed_rounds += 1
            site.stored.round_at = self._now()
        self._commit_buffer.add_origin(origin, site.stored)
        log.info("%s waits %d s: %s", origin, wait_s, error)

    async def _fetch(self, url: str) -> Robots:
        for _ in range(_MAX_REDIRECTS + 1):
            asked = self._ask_owner(url)
            if self._remote is not None and self._remote.covers(url):
                async with self._client.waiting():
                    response = await self._remote.get(url)
            else:
                response = await (self._get(url) if asked is None else self._get_elsewhere(url, asked))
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

    async def _get_elsewhere(self, url: str, asked: Awaitable[Any]) -> Response | Robots:
        """Only a host's own shard can keep to its delay, so that one makes the request."""
        try:
            async with self._client.waiting(), asyncio.timeout(self._patience_s):
                answer = msgspec.convert(await asked, Relayed)
        except (CrawlerdError, TimeoutError):
            raise MustWait(
                _SHARD_WAIT_S, f"its robots.txt is on {host_of(url)}, whose shard does not answer"
            ) from None
        if answer.wait_s is not None:
            raise MustWait(answer.wait_s, answer.reason)
        if found := answer.response or answer.robots:
            return found
        raise FetchError(answer.trouble, answer.reason)

    async def get(self, url: str) -> Response | Robots:
        """One polite request, for another process's robots.txt. Raises FetchError or MustWait."""
        await self._client.slots.enter()
        try:
            return await self._get(url)
        finally:
            self._client.slots.leave()
            self._queues.changed.set()

    async def get_for_other(self, url: str) -> Relayed:
        await self._client.slots.enter()
        try:
            found = await self._get(url)
            return Relayed(found) if isinstance(found, Response) else Relayed(robots=found)
        except FetchError as error:
            return Relayed(trouble=error.trouble, reason=str(error))
        except MustWait as wait:
            return Relayed(reason=wait.reason, wait_s=wait.wait_s)
        finally:
            self._client.slots.leave()
            self._queues.changed.set()

    async def _get(self, url: str, repeated: bool = False) -> Response | Robots:
        """Its response; or, if this is another server's robots.txt and that is at hand, its rules."""
        host = self._queues.host(host_of(url).removesuffix("."))
        request = Request(url, await self._client.addresses(url), MAX_BYTES)
        if not host.loaded:
            self._queues.load(host, await self._stored_host(host.name))
        site = host.sites.get(url.removesuffix("/robots.txt"))
        try:
            answer = await self._client.fetch(
                host, request, False, lambda: not (host.paused or (site and self.rules(site)))
            )
        except FetchError as error:
            if error.trouble is Trouble.HUNG_UP and not repeated:
                return await self._get(url, repeated=True)
            raise
        if answer is not None:
            return answer[0]
        if site and (robots := self.rules(site)):
            return robots
        wait_s = max(host.gate.not_before - time.monotonic(), _WAITS_S[_FIRST_LONG_WAIT] * host.paused)
        raise MustWait(wait_s, f"its robots.txt is on {host.name}, which asks for a wait")

    async def _parse(self, response: Response) -> Robots:
        try:
            body = decode(
                response.body, response.headers.get("content-encoding", ""), MAX_BYTES, not response.cut
            )
        except CodingError as error:
            raise FetchError(Trouble.BROKEN, f"robots.txt cannot be read: {error}") from None
        if len(body) < 2000:  # Quicker than the hop to a thread.
            return parse_robots(body, self._agent)
        return await asyncio.to_thread(parse_robots, body, self._agent, not response.cut)
