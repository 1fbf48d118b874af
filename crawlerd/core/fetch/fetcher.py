"""Fetch: take a URL from the best ready host, and end its lease with an outcome or put it back."""

import asyncio
import logging
import math
from collections.abc import Callable
from enum import Enum, auto
from typing import assert_never

from crawlerd.core.fetch.backoff import retry_after_s
from crawlerd.core.fetch.client import PATIENCE_S, THROTTLING, PoliteClient
from crawlerd.core.fetch.commit_buffer import CommitBuffer
from crawlerd.core.fetch.host import LiveHost
from crawlerd.core.fetch.host_queues import HostQueues
from crawlerd.core.fetch.limits import RequestSlot
from crawlerd.core.fetch.requester import Exchange, Terms
from crawlerd.core.fetch.robots_cache import Refused, Verdict
from crawlerd.core.fetch.sitemap_guess import SitemapGuesser, is_sitemap, not_a_sitemap
from crawlerd.core.fetch.visitor import Visitor
from crawlerd.core.messages import Lease, ParseTask, VisitReport, max_bytes_for
from crawlerd.core.workers.pool import ParsePool
from crawlerd.model.lifecycle import FIRST
from crawlerd.model.reasons import Reason
from crawlerd.model.records import DAY_S, Outcome, Result, Slot
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.base import Parsers
from crawlerd.plugins.protocols.base import FetchError, Request, Response, Trouble
from crawlerd.plugins.protocols.connections import KEEP_ALIVE_S
from crawlerd.plugins.protocols.download import Spool, SpoolError
from crawlerd.plugins.protocols.responses import conditions
from crawlerd.plugins.urls.parts import host_of, origin_of
from crawlerd.store.crawldb import Failure

log = logging.getLogger(__name__)
_MAX_WAITING_VISITS = 4096  # Tasks that have lent their slots, while they wait at a gate.
_ROUNDS_IN_A_BUDGET = 100
_FAVOURITES_CHANGE_S = 0.05
_SPOOL_RETRY_S = 300.0


class Turn(Enum):
    """What became of a URL on its host's turn."""

    PARSING = auto()  # A parse worker will report its outcome.
    REPORTED = auto()  # It got no response, and its outcome is in the commit buffer.
    DROPPED = auto()  # It was a wrong guess, of which nothing is kept.
    PUT_BACK = auto()  # It stays leased, and waits for another turn.


class Fetcher:
    """Owns the task of each visit, the page budget and the spool. For the event loop only."""

    def __init__(
        self,
        context: Context,
        queues: HostQueues,
        client: PoliteClient,
        visitor: Visitor,
        pool: ParsePool,
        commit_buffer: CommitBuffer,
        banned: Callable[[str], object],
    ) -> None:
        """`banned` gives the ban that covers a URL, or a false value."""
        self.pages_left: float = math.inf
        self.visits: set[asyncio.Task[None]] = set()
        self.stopping = False
        self._settings = context.settings
        self._now = context.now
        self._queues = queues
        self._client = client
        self._visitor = visitor
        self._pool = pool
        self._commit_buffer = commit_buffer
        self._banned = banned
        self._unwanted = Parsers(context).unwanted
        self._guesser = SitemapGuesser(context, commit_buffer)
        # One quarter is for bodies that are not yet parsed, one for reports, and one for the commit in progress.
        self._quarter_bytes = max(1, context.settings.fetch.buffer_bytes // 4)
        self._spool = Spool(context.directory, self._quarter_bytes, lambda: pool.bytes)

    async def run(self, has_room: Callable[[], bool]) -> None:
        """Until `stopping`. The caller sets `queues.changed` whenever `has_room` may have come true."""
        queues = self._queues
        if self.pages_left < math.inf:  # Spread over every ready host, a page budget would ignore the scores.
            queues.favour_best(max(2, int(self.pages_left) // _ROUNDS_IN_A_BUDGET))
        async with asyncio.TaskGroup() as group:
            bounding = group.create_task(self._bound_reports())
            while not self.stopping:
                timer = None
                while self._may_start() and has_room():
                    if (pick := queues.pick(self.pages_left)) is None:
                        timer = self._wake_for_next_host()
                        break
                    self.visits.add(group.create_task(self._visit(self._client.slots.slot(), *pick)))
                queues.changed.clear()
                await queues.changed.wait()
                if timer is not None:
                    timer.cancel()
            bounding.cancel()

    def _may_start(self) -> bool:
        if self.pages_left <= 0 and not self._settings.fetch.assets:
            return False
        if not self._client.unpaused.is_set() or not self._client.slots.has_room():
            return False
        return len(self.visits) < self._settings.fetch.concurrency + _MAX_WAITING_VISITS

    def _wake_for_next_host(self) -> asyncio.TimerHandle | None:
        queues = self._queues
        ends = queues.next_rest_ends()
        wait_s = math.inf if ends is None else ends - queues.clock()
        # A ready host was not picked because it is no favourite, or no page is left for it. That may change.
        if self.pages_left > 0 and queues.has_ready():
            wait_s = min(wait_s, _FAVOURITES_CHANGE_S)
        if wait_s == math.inf:
            return None
        return asyncio.get_running_loop().call_later(wait_s + 0.001, queues.changed.set)

    async def _bound_reports(self) -> None:
        """A report can be far larger than its response, so the workers must wait when the commit is behind."""
        while True:
            await self._commit_buffer.wait_until_holding(self._quarter_bytes)
            with self._pool.paused():
                await self._commit_buffer.wait_until_taken()

    async def _visit(self, slot: RequestSlot, host: LiveHost, lane: Slot) -> None:
        try:
            async with slot:
                lease = await self._queues.next_job(host, lane)
                if lease is not None and await self._handle(slot, host, lane, lease) is Turn.PUT_BACK:
                    self._queues.put_back(host, lane, lease)
                else:  # If a page was requested, the host has no reservation any more.
                    self._queues.first_contacts.failed(host.name)
        finally:
            self.visits.discard(asyncio.current_task())
            self._queues.release(host)
            self._commit_buffer.arrived.set()  # The queues may have run dry, which hurries the commit.

    async def _handle(self, slot: RequestSlot, host: LiveHost, lane: Slot, lease: Lease) -> Turn:
        if not host.is_ready():
            return Turn.PUT_BACK
        if ban := self._banned(lease.url):  # The ban is newer than the lease.
            return self._report(lease, Result.DEFERRED, str(ban), self._now())
        has_spent_page = False

        def is_wanted() -> bool:
            """A visit counts against the budget when its first request has passed the gates."""
            nonlocal has_spent_page
            if self.stopping or self._banned(lease.url):
                return False
            has_spent_page = has_spent_page or self._spend_page(host, lease)
            return has_spent_page

        terms = Terms(
            slot,
            host,
            is_named=lease.is_named,
            asked_at=lease.datum.due_at if lease.sort == FIRST else 0.0,
            has_queue=True,
            first_attempt=not lease.datum.retries,
            is_wanted=is_wanted,
            spool=self._spool,
        )
        try:
            exchange, rejection = await self._visitor.get(
                self._request_for(host, lease), terms, lease.datum, lease.is_guess
            )
        except Refused as refused:
            if has_spent_page and _counts_as_page(lease):
                self.pages_left += 1
            return self._refused(host, lease, refused)
        except FetchError as error:
            return self._request_failed(host, lease, error)
        except SpoolError as error:
            return self._report(lease, Result.DEFERRED, str(error), self._now() + _SPOOL_RETRY_S)
        host.origin(origin_of(lease.url)).page_reached()
        status = exchange.response.status
        log.debug("%d %s", status, lease.url)
        is_error = status in THROTTLING or status >= 500
        self._note_error(host, lease, f"it answers HTTP {status}" if is_error else "")
        if rejection is not None:
            retry_at = self._now() + rejection.wait_s if rejection.wait_s else 0.0
            return self._report(lease, rejection.result, rejection.reason, retry_at, rejection.cause)
        return await self._hand_on(host, lane, lease, exchange)

    def _request_for(self, host: LiveHost, lease: Lease) -> Request:
        request = Request(
            lease.url,
            (),
            max_bytes_for(lease.url, lease.datum, self._settings.fetch.max_bytes),
            conditions(lease.datum.page),
            not_a_sitemap if lease.is_guess else self._unwanted,
            last_for_now=host.delay_s >= KEEP_ALIVE_S,
        )
        if lease.datum.is_asset or lease.datum.needed_by:
            _ask_for_asset(request, lease.datum.is_asset)
        return request

    def _refused(self, host: LiveHost, lease: Lease, refused: Refused) -> Turn:
        name = origin_of(lease.url)
        origin = host.origin(name)
        if refused.verdict not in (Verdict.ASK_AGAIN, Verdict.DOWN, Verdict.NO_SESSION):
            self._commit_buffer.add_failure(name, None)
        elif origin.wait_s():
            now = self._now()
            failure = Failure(origin.stored.reason, now, now + origin.wait_s(), origin.cause)
            self._commit_buffer.add_failure(name, failure)
        match refused.verdict:
            case Verdict.ASK_AGAIN:
                return Turn.PUT_BACK
            case Verdict.DISALLOWED:
                return self._report(lease, Result.BLOCKED, str(refused), cause=Reason.ROBOTS)
            case Verdict.ACTS if lease.datum.live:  # A guess must not remove a stored page.
                again_at = self._now() + self._settings.schedule.interval_s
                return self._report(lease, Result.DEFERRED, str(refused), again_at, Reason.ACTS)
            case Verdict.ACTS:
                return self._report(lease, Result.BLOCKED, str(refused), cause=Reason.ACTS)
            case Verdict.FORBIDDEN:
                return self._report(lease, Result.FORBIDDEN, str(refused))
            case Verdict.DOWN | Verdict.NO_SESSION:
                return self._server_is_down(host, lease)
            case _:
                assert_never(refused.verdict)

    async def _hand_on(self, host: LiveHost, lane: Slot, lease: Lease, exchange: Exchange) -> Turn:
        """Give the answer to a parse worker, unless it shows that a guess was wrong."""
        request, response, elapsed_s = exchange
        download = request.download
        if request.cookies is not None and not request.cookies.is_empty():
            lease.cookies = request.cookies
        if not lease.is_guess:
            if guess := self._guesser.guess_after(host, lease, response):
                self._queues.put_back(host, lane, guess)
        elif not await is_sitemap(response, download):
            return self._guess_was_wrong(host, lane, lease, response)
        elif self.pages_left > 0:
            self.pages_left -= 1
            self._guesser.found(host, lease)
        else:
            return Turn.PUT_BACK
        task = ParseTask(lease.url, lease.datum, self._now(), elapsed_s, response)
        if response.status in THROTTLING:
            task.retry_at = task.at + retry_after_s(response.headers, task.at)
        if download.spooled is None:
            self._pool.submit(lease, task)
            await self._pool.wait_for_handed_back(host.name)
        else:
            # The visit keeps its slot and its claim on the host meanwhile, which bounds the spool.
            task.spooled_bytes = download.size
            await self._pool.submit_spooled(lease, task, download.spooled)
        return Turn.PARSING

    def _guess_was_wrong(self, host: LiveHost, lane: Slot, guess: Lease, response: Response) -> Turn:
        if next_guess := self._guesser.redirected(guess, response):
            self._queues.put_back(host, lane, next_guess)
        elif response.status in THROTTLING or response.status >= 500:
            self._guesser.failed(host, guess)
        else:
            self._guesser.missed(host, guess)
        return Turn.DROPPED

    def _spend_page(self, host: LiveHost, lease: Lease) -> bool:
        """Returns False if the budget has no room for the URL."""
        if self.pages_left <= 0 and lease.datum.slot is not Slot.ASSET:
            return False
        if _counts_as_page(lease):
            self.pages_left -= 1
            self._queues.first_contacts.end(host.name)
        return True

    def _request_failed(self, host: LiveHost, lease: Lease, error: FetchError) -> Turn:
        if error.trouble is Trouble.FORBIDDEN:
            return self._report(lease, Result.FORBIDDEN, str(error))
        if error.trouble is not Trouble.BROKEN:
            host.origin(origin_of(lease.url)).page_missed()
        log.debug("%s: %s", lease.url, error)
        self._note_error(host, lease, str(error))
        return self._report(lease, Result.RETRY, str(error))

    def _note_error(self, host: LiveHost, lease: Lease, error: str) -> None:
        """Tell the crawldb how a request has ended. `error` is empty after a sound answer."""
        failure = None
        if error:
            now = self._now()
            rest_s = host.owed_s()
            is_proof = host.keeps_failing() or rest_s > host.delay_s + PATIENCE_S
            failure = Failure(error, now, now + rest_s, is_proof=is_proof)
        self._commit_buffer.add_failure(origin_of(lease.url), failure)

    def _server_is_down(self, host: LiveHost, lease: Lease) -> Turn:
        """The URL waits for the server's next probe, and uses up no retry."""
        origin = host.origin(origin_of(lease.url))
        now = self._now()
        if origin.is_gone(now, self._settings.schedule.grace_s):
            days = (now - origin.stored.failing_since) / DAY_S
            reason = f"its server has been down for {days:.0f} days: {origin.stored.reason}"
            return self._report(lease, Result.GONE, reason, now + DAY_S)
        host.url_deferred(origin)
        return self._report(lease, Result.DEFERRED, origin.stored.reason, now + origin.wait_s(), origin.cause)

    def _report(
        self, lease: Lease, result: Result, reason: str, retry_at: float = 0.0, cause: Reason = Reason.OTHER
    ) -> Turn:
        if lease.is_guess:
            self._guesser.failed(self._queues.host(host_of(lease.url)), lease)
            return Turn.DROPPED
        outcome = Outcome(lease.url, result, self._now(), reason=reason, retry_at=retry_at, cause=cause)
        self._commit_buffer.add_visit(lease, VisitReport(outcome))
        return Turn.REPORTED


def _counts_as_page(lease: Lease) -> bool:
    """An asset takes none of the page budget, and a guess only once it has turned out right."""
    return not lease.is_guess and lease.datum.slot is not Slot.ASSET


def _ask_for_asset(request: Request, is_only_asset: bool) -> None:
    """A body of any type is downloaded whole."""
    request.unwanted = lambda headers, start: None
    if is_only_asset:  # Asked for HTML, some hosts send a page about a picture in place of the picture.
        request.headers = request.headers | {"Accept": "*/*"}
