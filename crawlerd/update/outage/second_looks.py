"""Second looks at losses that were believed, but may have come from a fault of the site.

A broken rewrite rule leaves the front page well, and a site with one page has no witness at all. So one of the lost
pages is fetched again a few times within a day. If it is back, the pages that went with it are made due.
"""

from collections.abc import Callable

from crawlerd.model import DAY_S, SUCCESSES, Outcome
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.transaction import Transaction
from crawlerd.store.watches import RECOVERIES, SECOND_LOOKS, Recovery, SecondLook
from crawlerd.update.records import Records
from crawlerd.urls.parts import origin_of

FIRST_LOOK_AFTER_S = 60.0  # After a loss, and in an outage too.
_GAP_FACTOR = 4  # Each look comes this many times as long after the loss as the one before.
_LOOKS_PER_SLICE = 100


class SecondLooks:
    """Owns the crawldb's second looks, of which an origin has at most one. For the update thread."""

    def __init__(self, tx: Transaction, crawldb: CrawlDb, records: Records, now: Callable[[], float]) -> None:
        self._tx = tx
        self._records = records
        self._now = now
        self._looks = {look.url: look for _, look in SECOND_LOOKS.items(crawldb)}

    def begin(self, url: str, lost_at: float) -> None:
        if not SECOND_LOOKS.has(self._tx, origin_of(url)):
            self._save(SecondLook(url, lost_at, self._now() + FIRST_LOOK_AFTER_S))

    def hear(self, outcome: Outcome) -> None:
        look = self._looks.get(outcome.url)
        if look and outcome.result in SUCCESSES and outcome.page and not outcome.page.noindex:
            RECOVERIES.put(self._tx, origin_of(look.url), Recovery(look.lost_at, outcome.at, look.url))
            self.forget(look.url)

    def forget(self, url: str) -> None:
        if self._looks.pop(url, None):
            SECOND_LOOKS.delete(self._tx, origin_of(url))

    def step(self) -> bool:
        """Returns whether it changed anything."""
        now = self._now()
        due = [look for look in self._looks.values() if look.next_at <= now][:_LOOKS_PER_SLICE]
        for look in due:
            old = self._records.get(look.url)
            if old is None or now - look.lost_at > 2 * DAY_S:
                self.forget(look.url)
                continue
            if old.slot.in_due_index:
                self._records.make_due(look.url, old)
            self._save(SecondLook(look.url, look.lost_at, look.lost_at + _GAP_FACTOR * (now - look.lost_at)))
        return bool(due)

    def _save(self, look: SecondLook) -> None:
        self._looks[look.url] = look
        SECOND_LOOKS.put(self._tx, origin_of(look.url), look)
