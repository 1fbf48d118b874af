"""The update thread's work between commits, in slices: due pages, reviews, and trimming the feed."""

import time
from itertools import islice

from crawlerd.followers.documents import MAX_FEED_ENTRIES, parse_cursor
from crawlerd.followers.linkdb import Inverter
from crawlerd.followers.linkrank import Ranker
from crawlerd.model import Slot
from crawlerd.update.generate import Generator
from crawlerd.update.rescan import Rescanner
from crawlerd.update.updater import Updater

_QUEUES_PER_SLICE = 2000
_MAX_RETRIED_AT_START = 20_000
_LOW_GAP_S = 600.0
_CLOCK_JUMP_S = 5.0


class Upkeep:
    def __init__(
        self, updater: Updater, generator: Generator, inverter: Inverter, ranker: Ranker, once: bool
    ) -> None:
        self._updater, self._generator, self._inverter = updater, generator, inverter
        self._ranker = ranker
        self._frontier = updater.frontier
        self._reviewer = Rescanner(updater)
        # `crawl` visits each URL once, so what falls due while it runs is left for the next run.
        self._horizon = updater.now() if once else None
        self._clock_offset = updater.now() - time.monotonic()
        self._far_future_checked = False
        self._low_visits, self._low_at = updater.tx.meta.visits, time.monotonic()

    def start(self) -> None:
        """A new run gives servers that were down a new chance. Waits that they asked for still hold."""
        self._generator.promote_urls(self._frontier.due(Slot.WAITING, float("inf"), _MAX_RETRIED_AT_START))

    def step(self, last_chance: bool = False) -> bool:
        """Returns whether there may be more to do at once."""
        updater, now = self._updater, self._updater.now()
        self._mind_the_clock(now)
        busy = not self._frontier.listed
        if busy:
            updater.on_entered(self._frontier.list_queues(_QUEUES_PER_SLICE))
        busy |= self._generator.promote(Slot.WAITING, now)
        busy |= self._generator.promote(Slot.DUE, self._horizon or now)
        busy |= self._promote_far_future(now)
        self._reconsider_low(last_chance)
        busy |= self._reviewer.expand_some()
        busy |= self._reviewer.review_some()
        if self._inverter.ceiling is not None:
            busy |= self._reviewer.sweep_some(now, last_chance and self._inverter.caught_up)
        self._trim_feed()
        return busy

    def next_retry_in_s(self) -> float | None:
        due_at = self._frontier.next_due(Slot.WAITING)
        return None if due_at is None else due_at - self._updater.now()

    def _reconsider_low(self, last_chance: bool) -> None:
        """Cash from OPIC's virtual page can lift a URL over `generate.min_score` with no link to say so."""
        meta = self._updater.tx.meta
        if (
            self._updater.settings.generate.min_score is None
            or meta.visits == self._low_visits
            or meta.review
        ):
            return
        if last_chance or time.monotonic() - self._low_at > _LOW_GAP_S:
            self._low_visits, self._low_at = meta.visits, time.monotonic()
            self._updater.ask_review(full=False)

    def _mind_the_clock(self, now: float) -> None:
        """If the clock went back, a wait of seconds would last as long as the jump."""
        before, self._clock_offset = self._clock_offset, now - time.monotonic()
        if self._clock_offset < before - _CLOCK_JUMP_S:
            self.start()
            self._far_future_checked = False
            if self._horizon is not None:
                self._horizon += self._clock_offset - before

    def _promote_far_future(self, now: float) -> bool:
        """A page that was fetched later than now was scheduled by a clock that was wrong."""
        if self._far_future_checked:
            return False
        limit = now + self._updater.settings.schedule.max_interval_s
        ahead = (url for _, url in self._frontier.due_after(Slot.DUE, limit))
        records = ((url, self._updater.tx.get(url)) for url in islice(ahead, 100_000))
        urls = list(islice((url for url, datum in records if datum and datum.requested_at > now + 60), 1000))
        self._generator.promote_urls(urls)
        self._far_future_checked = not urls
        return bool(urls)

    def _trim_feed(self) -> None:
        tx = self._updater.tx
        if tx.store.views:
            return
        through = self._inverter.progress.seq
        if self._ranker.in_chain or time.monotonic() - self._ranker.stepped_at < 30:
            through = min(through, self._ranker.saved_seq)
        for name in self._updater.settings.index.writers:
            cursor = parse_cursor(tx.meta.cursors.get(name))
            through = min(through, *((cursor.changed_seq, cursor.touched_seq) if cursor else (0,)))
        tx.trim_feed(max(through, min(self._inverter.progress.seq, tx.meta.feed_head - MAX_FEED_ENTRIES)))
        self._updater.commit()
