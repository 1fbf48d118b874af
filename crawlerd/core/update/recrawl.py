"""Making known URLs due before their time, for `crawlerd recrawl`."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from crawlerd.core.update.records import Records
from crawlerd.model.records import CrawlDatum, Slot
from crawlerd.plugins.urls.parts import host_of, origin_of
from crawlerd.plugins.urls.ranges import at_places, places_of
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.tables import ORIGINS
from crawlerd.store.transaction import Transaction


class Recrawler:
    """Each method does one slice, which the caller commits. It keeps no state. For the update thread."""

    def __init__(self, tx: Transaction, crawldb: CrawlDb, records: Records) -> None:
        self._tx = tx
        self._crawldb = crawldb
        self._records = records

    def recrawl(self, urls: Iterable[str]) -> tuple[Counter[str], set[str]]:
        """Make these URLs due, and expire their stored robots.txt. Returns the counts, and the URLs' hosts."""
        counts: Counter[str] = Counter()
        origins = set()
        for url in urls:
            if (old := self._records.get(url)) is None:
                continue
            origins.add(origin_of(url))
            is_due = self._make_due(url, old) or old.slot.in_frontier
            counts["due" if is_due else "left_out"] += 1
        for origin in origins:
            if stored := ORIGINS.get(self._tx, origin):
                ORIGINS.put(self._tx, origin, replace(stored, robots_at=0.0))
        return counts, {host_of(f"{origin}/") for origin in origins}

    def has_failed(self, url: str) -> bool:
        """Whether the URL's last visit has failed, or it waits for a server that is failing."""
        datum = self._records.get(url)
        if datum is None:
            return False
        if datum.slot.in_frontier and origin_of(url) in self._tx.host(host_of(url)).failures:
            return True
        return datum.retries > 0 or datum.slot is Slot.WAITING

    def urls_of(self, host: str | None, after: str) -> Iterator[str]:
        """In order, the known URLs of one host, or of all."""
        if host is None:
            return self._crawldb.urls(after)
        return at_places(self._crawldb.urls_from, places_of(host), after)

    def _make_due(self, url: str, old: CrawlDatum) -> bool:
        """Returns False for a URL that was not waiting for a due time: it is queued, or the settings keep it back."""
        if not old.slot.in_due_index:
            return False
        self._records.make_due(url, old)
        return True
