"""The update thread's work between visits: bringing due pages back into the frontier, and the reducer's other jobs."""

import math
import time
from collections.abc import Callable, Iterable
from itertools import islice

from crawlerd.core.update.generate import Generator
from crawlerd.core.update.records import Records
from crawlerd.model.records import Slot
from crawlerd.settings.schema import Settings
from crawlerd.store.crawldb import Meta
from crawlerd.store.frontier import Frontier, Queue

_QUEUES_PER_SLICE = 2000
_MAX_RETRIED_AT_START = 20_000
_LOW_GAP_S = 600.0
_CLOCK_JUMP_S = 5.0


class BackgroundJobs:
    """Runs one slice of each background job in turn, and commits after each. For the update thread."""

    def __init__(
        self,
        meta: Meta,
        records: Records,
        frontier: Frontier,
        generator: Generator,
        more_jobs: Iterable[Callable[[], bool]],
        on_queued: Callable[[dict[Queue, float]], None],
        settings: Settings,
        now: Callable[[], float],
        once: bool,
    ) -> None:
        self._meta = meta
        self._records = records
        self._frontier = frontier
        self._generator = generator
        self._on_queued = on_queued
        self._has_min_score = settings.generate.min_score is not None
        self._max_interval_s = settings.schedule.max_interval_s
        self._now = now
        # `crawl` visits each URL once, so whatever falls due while it runs is left for the next run.
        self._horizon = now() if once else None
        self._clock_offset = now() - time.monotonic()
        self._far_future_checked = False
        self._visits_when_low_checked = meta.visits
        self._low_checked_at = time.monotonic()
        self._jobs: list[Callable[[], bool]] = [
            self._list_queues,
            lambda: generator.promote(Slot.WAITING, now()),
            lambda: generator.promote(Slot.DUE, self._horizon or now()),
            self._promote_far_future,
            *more_jobs,
        ]

    def retry_waiting(self) -> None:
        """Make the short retries at once, which gives servers that were down a new chance.

        A wait that a server asked for still holds, because its host keeps that.
        """
        self._generator.promote(Slot.WAITING, math.inf, _MAX_RETRIED_AT_START)
        self._records.commit()

    def step(self, last_chance: bool = False) -> bool:
        """Returns whether there may be more to do at once. `last_chance` says that a `crawl` is about to end."""
        self._follow_clock_jump()
        self._reconsider_low(last_chance)
        busy = False
        for job in self._jobs:
            if job():
                busy = True
                self._records.commit()
        if last_chance and not busy:
            # The sites that the command named are done, so the others get their turn.
            return self._frontier.end_preference()
        return busy

    def next_retry_in_s(self) -> float | None:
        due_at = self._frontier.next_due(Slot.WAITING)
        return None if due_at is None else due_at - self._now()

    def retries_asset_within(self, seconds: float) -> bool:
        """Whether an asset waits for a short retry that is due in time."""
        until = self._now() + seconds
        for due_at, url in islice(self._frontier.due_after(Slot.WAITING, 0.0), _MAX_RETRIED_AT_START):
            if due_at > until:
                break
            if (datum := self._records.get(url)) and datum.needed_by:
                return True
        return False

    def _list_queues(self) -> bool:
        """Tell fetch of the queues that were in the frontier at the start."""
        if self._frontier.listed:
            return False
        self._on_queued(self._frontier.list_queues(_QUEUES_PER_SLICE))
        return True

    def _reconsider_low(self, last_chance: bool) -> None:
        """Cash from OPIC's virtual page can lift a URL over `generate.min_score`, with no link to say so."""
        meta = self._meta
        if not self._has_min_score or meta.visits == self._visits_when_low_checked or meta.rescan:
            return
        if last_chance or time.monotonic() - self._low_checked_at > _LOW_GAP_S:
            self._visits_when_low_checked = meta.visits
            self._low_checked_at = time.monotonic()
            meta.request_rescan(full=False)

    def _follow_clock_jump(self) -> None:
        """If the wall clock went back, a wait of seconds would otherwise last as long as the jump."""
        offset = self._now() - time.monotonic()
        jump_s = offset - self._clock_offset
        self._clock_offset = offset
        if jump_s < -_CLOCK_JUMP_S:
            self.retry_waiting()
            self._far_future_checked = False
            if self._horizon is not None:
                self._horizon += jump_s

    def _promote_far_future(self) -> bool:
        """A page whose last request lies in the future was scheduled by a wrong clock, and is made due."""
        if self._far_future_checked:
            return False
        now = self._now()
        ahead = islice(self._frontier.due_after(Slot.DUE, now + self._max_interval_s), 100_000)
        records = ((url, self._records.get(url)) for _, url in ahead)
        urls = list(islice((url for url, datum in records if datum and datum.requested_at > now + 60), 1000))
        self._generator.promote_urls(urls)
        self._far_future_checked = not urls
        return bool(urls)
