"""A URL's state, with what the crawldb knows of its host."""

from functools import cache

from crawlerd.model.records import CrawlDatum, rfc3339
from crawlerd.model.states import UrlState, url_state_of
from crawlerd.plugins.urls.parts import host_of, origin_of
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.host_states import hold_on


class HostWaits:
    """Remembers each host's row, so make one for each slice of records."""

    def __init__(self, crawldb: CrawlDb) -> None:
        self._host = cache(crawldb.host)

    def state_of(self, url: str, datum: CrawlDatum) -> UrlState:
        return url_state_of(datum, self.hold_on(url))

    def hold_on(self, url: str) -> str:
        return hold_on(self._host(host_of(url)), origin_of(url))

    def reason_of(self, url: str, datum: CrawlDatum) -> str | None:
        return datum.reason or self.why_waiting(url, datum)

    def why_waiting(self, url: str, datum: CrawlDatum) -> str | None:
        """Why a URL that is queued is not being fetched."""
        if not datum.slot.in_frontier:
            return None
        host = self._host(host_of(url))
        if failure := host.failures.get(origin_of(url)):
            return f"its host has been failing since {rfc3339(failure.since)}: {failure.reason}"
        return "its host is paused" if host.paused else None
