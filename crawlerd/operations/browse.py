"""The lists behind the dashboard's counts. Each call reads a bounded slice of the crawldb."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice

from msgspec.structs import replace

from crawlerd.engine.stored_status import counts_by_state, failure_row
from crawlerd.model.lifecycle import as_of
from crawlerd.model.records import CrawlDatum, Status, rfc3339
from crawlerd.model.results import HostSummary, ListedUrl, Rows
from crawlerd.model.states import SearchState
from crawlerd.operations.explain.host_waits import HostWaits
from crawlerd.operations.report import NOFOLLOW, NOT_ADMITTED
from crawlerd.operations.unfollowed import UnfollowedLinks
from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.ranges import at_places, places_of
from crawlerd.store.crawldb import Host
from crawlerd.store.host_states import totals_of
from crawlerd.store.store import Store

MAX_INLINKS_COUNTED = 100_000
LISTED_URLS = 100
SLICE_RECORDS = 5000
_STATES_AS_KINDS = {
    "searchable": SearchState.SEARCHABLE,
    "untried": SearchState.UNTRIED,
    "retrying": SearchState.FAILING,
}


class Browser:
    """Reads what is committed, so any thread may call it."""

    def __init__(self, store: Store, context: Callable[[], Context]) -> None:
        self._store = store
        self._context = context

    def host(self, name: str) -> HostSummary:
        host = self._store.crawldb.host(name)
        summary = host_summary(name, host)
        return replace(summary, **counts_by_state(totals_of(host), summary.urls))

    def count_inlinks(self, url: str) -> int:
        return sum(1 for _ in islice(self._store.linkdb.inlinks(url), MAX_INLINKS_COUNTED))

    def urls(
        self, host: str, status: Status | None, state: SearchState | None, kind: str, after: str
    ) -> Rows[ListedUrl, str]:
        if kind == NOT_ADMITTED:
            return self._without_records(host, after)
        if kind in _STATES_AS_KINDS:
            state, kind = _STATES_AS_KINDS[kind], ""
        context = self._context()
        now = context.now()
        waits = HostWaits(self._store.crawldb)
        unfollowed = UnfollowedLinks(self._store, context)
        rows = []
        records = self._records_on(host, after) if host else self._store.crawldb.items(after)
        for number, (url, stored) in enumerate(records, 1):
            datum = as_of(stored, now)
            found = waits.state_of(url, datum)
            is_of_kind = unfollowed.of(url, datum) if kind == NOFOLLOW else kind in ("", found.kind)
            if is_of_kind and status in (None, datum.status) and state in (None, found.state):
                reason = waits.reason_of(url, datum)
                rows.append(ListedUrl(url, datum.status, reason, rfc3339(datum.fetched_at), found.state))
            if len(rows) == LISTED_URLS or number == SLICE_RECORDS:
                return Rows(rows, url)
        return Rows(rows, None)

    def _without_records(self, host: str, after: str) -> Rows[ListedUrl, str]:
        """The targets of links that were never admitted, on the hosts that `report` looks at."""
        crawldb = self._store.crawldb
        is_wanted = cache(lambda name: host in ("", name) and crawldb.host(name).requested > 0)
        rows = []
        for number, url in enumerate(self._store.linkdb.targets(after, is_wanted), 1):
            if crawldb.get(url) is None:
                rows.append(ListedUrl(url, None, None, None))
            if len(rows) == LISTED_URLS or number == SLICE_RECORDS:
                return Rows(rows, url)
        return Rows(rows, None)

    def _records_on(self, host: str, after: str) -> Iterator[tuple[str, CrawlDatum]]:
        """In key order, and without reading any other host's records."""
        crawldb = self._store.crawldb
        urls = at_places(crawldb.urls_from, places_of(host), after)
        return ((url, datum) for url in urls if (datum := crawldb.get(url)))


def host_summary(name: str, host: Host) -> HostSummary:
    crawl_delay_s = max(host.crawl_delays.values(), default=None)
    return HostSummary(
        name,
        sum(host.by_status.values()),
        host.by_status,
        host.paused,
        host.delay_s,
        crawl_delay_s,
        failure_row(name, host),
    )
