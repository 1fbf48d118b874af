"""Fetch: take a URL from the best ready host, and end its lease with an outcome or put it back."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from functools import partial

from crawlerd.fetch.backoff import retry_after_s
from crawlerd.fetch.client import THROTTLING, PoliteClient
from crawlerd.fetch.commit_buffer import CommitBuffer
from crawlerd.fetch.host_queues import HostQueue, HostQueues, OriginState
from crawlerd.fetch.limits import BodyBudget
from crawlerd.fetch.robots_cache import RobotsCache
from crawlerd.messages import Lease, ParseTask, VisitReport, max_bytes_for
from crawlerd.model import DAY_S, Outcome, Result, Slot
from crawlerd.parse.pool import ParsePool
from crawlerd.parsers.base import Parsers
from crawlerd.plugins import Context
from crawlerd.protocols.base import FetchError, Request, Trouble
from crawlerd.protocols.connections import KEEP_ALIVE_S
from crawlerd.responses import conditions
from crawlerd.urls.parts import origin_of, path_of

log = logging.getLogger(__name__)
_MAX_WAITING_VISITS = 4096
_ROUNDS_IN_A_BUDGET = 100
_DEFERRED_BEFORE_REST = 50
_MISSES_BEFORE_PROBE = 2
_PROBES_TO_CONFIRM = 4
_ROUNDS_TO_CONFIRM = 4  # So that time when the crawler was stopped does not count against a server.


class Fetcher:
    def __init__(
        self,
        context: Context,
        queues: HostQueues,
        client: PoliteClient,
        robots_cache: RobotsCache,
        pool: ParsePool,
        commit_buffer: CommitBuffer,
        banned: Callable[[str], object],
    ) -> None:
        self.pages_left: float = float("inf")
        self.visits: set[asyncio.Task[None]] = set()
        self.stopping = False
        self._settings, self._now = context.settings, context.now
        self._queues, self._client, self._robots_cache = queues, client, robots_cache
        self._pool, self._commit_buffer, self._banned = pool, commit_buffer, banned
        self._unwanted = Parsers(context).unwanted
        self._large_bodies = BodyBudget(self._settings.fetch.buffer_bytes // 2)

    async def run(self, has_room: Callable[[], bool]) -> None:
        """Until `stopping`. Set `queues.changed` whenever `has_room` may have come true."""
        queues, slots, loop = self._queues, self._client.slots, asyncio.get_running_loop()
        most = self._settings.fetch.concurrency + _MAX_WAITING_VISITS
        if self.pages_left < math.inf:  # Spread over every ready host, a page budget would ignore the scores.
            queues.favourites = max(2, int(self.pages_left) // _ROUNDS_IN_A_BUDGET)
        async with asyncio.TaskGroup() as group:
            while not self.stopping:
                timer = None
                while self._may_start() and len(self.visits) < most and slots.has_room() and has_room():
                    if (pick := queues.pick()) is None:
                        ends = queues.next_rest_ends()
                        if queues.has_ready():  # It is no favourite, but may become one.
                            ends = min(ends or math.inf, time.monotonic() + 0.05)
                        if ends is not None:
                            timer = loop.call_later(ends - time.monotonic() + 0.001, queues.changed.set)
                        break
                    slots.busy += 1
                    self.visits.add(group.create_task(self._visit(*pick)))
                queues.changed.clear()
                await queues.changed.wait()
                if timer is not None:
                    timer.cancel()

    def _may_start(self) -> bool:
        return self.pages_left > 0 and self._client.unpaused.is_set()

    async def _visit(self, host: HostQueue, slot: Slot) -> None:
        try:
            job = await self._queues.next_job(host, slot)
            if job is not None and not await self._handle(host, job):
                self._queues.put_back(host, slot, job)
        finally:
            self.visits.discard(asyncio.current_task())
            self._client.slots.leave()
            self._queues.release(host)
            self._commit_buffer.arrived.set()  # The queues may have run dry, which hurries the commit.

    async def _handle(self, host: HostQueue, job: Lease) -> bool:
        """False if the job must wait for another turn."""
        if host.held or host.paused or host.gate.not_before > time.monotonic():
            return False
        if ban := self._banned(job.url):  # Since it was generated.
            return self._report(job, Result.DEFERRED, str(ban), self._now())
        origin = origin_of(job.url)
        site = host.sites[origin]
        if site.retry_at > time.monotonic():
            return self._defer(host, site, job)
        try:
            addresses = await self._client.addresses(job.url)
        except FetchError as error:
            if error.trouble is Trouble.FORBIDDEN:
                return self._report(job, Result.FORBIDDEN, str(error))
            self._robots_cache.failed(origin, site, error)
            return self._defer(host, site, job)
        if addresses:
            robots = self._robots_cache.rules(site)
            if robots is None:
                if not host.held:
                    await self._robots_cache.refresh(host, job.url, site)
                return site.retry_at > time.monotonic() and self._defer(host, site, job)
            if robots.rules and (rule := robots.deciding_rule(path_of(job.url))) and not rule.allow:
                return self._report(job, Result.BLOCKED, str(rule))
        host.deferred_in_a_row = 0
        return await self._fetch(host, site, job, addresses)

    async def _fetch(
        self, host: HostQueue, site: OriginState, job: Lease, addresses: tuple[str, ...]
    ) -> bool:
        reserve = partial(self._large_bodies.grow, id(job))
        last = self._queues.delay_s(host) >= KEEP_ALIVE_S
        headers, max_bytes = (
            conditions(job.datum.page),
            max_bytes_for(job.datum, self._settings.fetch.max_bytes),
        )
        request = Request(job.url, addresses, max_bytes, headers, self._unwanted, reserve, last)
        try:
            answer = await self._client.fetch(
                host, request, not job.datum.retries, partial(self._spend_page, host, job)
            )
        except FetchError as error:
            return self._missed(site, job, error)
        finally:
            self._large_bodies.release(id(job))
        if answer is None:
            return False
        response, elapsed_s = answer
        site.missed, now = 0, self._now()
        log.debug("%d %s", response.status, job.url)
        retry_at = now + retry_after_s(response.headers, now) if response.status in THROTTLING else 0.0
        self._pool.submit(
            job,
            ParseTask(job.url, job.datum, now, elapsed_s, response, retry_at, host_is_new=job.host_is_new),
        )
        return True

    def _spend_page(self, host: HostQueue, job: Lease) -> bool:
        """The last word, after any wait at the gates."""
        if self.stopping or self.pages_left <= 0 or host.paused or self._banned(job.url):
            return False
        self.pages_left -= 1
        return True

    def _missed(self, site: OriginState, job: Lease, error: FetchError) -> bool:
        if error.trouble is Trouble.FORBIDDEN:
            return self._report(job, Result.FORBIDDEN, str(error))
        if error.trouble is Trouble.HUNG_UP and not job.hung_up:
            job.hung_up = True  # The next try has a new connection.
            return False
        if error.trouble is not Trouble.BROKEN:
            site.missed += 1
            if site.missed >= _MISSES_BEFORE_PROBE:
                site.stored.robots_at = 0.0  # So robots.txt takes the next blow, and no URL does.
        log.debug("%s: %s", job.url, error)
        return self._report(job, Result.RETRY, str(error))

    def _defer(self, host: HostQueue, site: OriginState, job: Lease) -> bool:
        """Its server is down. A few URLs step aside, in case the host has another that is up."""
        stored, wait_s = site.stored, site.retry_at - time.monotonic()
        down_s = self._now() - stored.failing_since
        seen_often = site.failures >= _PROBES_TO_CONFIRM and stored.failed_rounds >= _ROUNDS_TO_CONFIRM
        if seen_often and down_s >= self._settings.schedule.grace_s:
            return self._report(
                job,
                Result.GONE,
                f"its server has been down for {down_s / 86400:.0f} days: {stored.reason}",
                self._now() + DAY_S,
            )
        host.deferred_in_a_row += 1
        if host.deferred_in_a_row >= _DEFERRED_BEFORE_REST:
            host.deferred_in_a_row = 0
            host.gate.rest(wait_s)
            host.why_resting = stored.reason
        return self._report(job, Result.DEFERRED, stored.reason, self._now() + wait_s)

    def _report(self, job: Lease, result: Result, reason: str, retry_at: float = 0.0) -> bool:
        self._commit_buffer.add_visit(
            job, VisitReport(Outcome(job.url, result, self._now(), reason=reason, retry_at=retry_at))
        )
        return True
