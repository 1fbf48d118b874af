"""The lists behind the dashboard's counts. Each call reads a bounded slice of the crawldb."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice

from crawlerd.model.lifecycle import as_of, awaits_retry
from crawlerd.model.records import CrawlDatum, Status, rfc3339
from crawlerd.model.results import HostSummary, ListedUrl, Rows
from crawlerd.operations.explain.host_waits import HostWaits
from crawlerd.operations.report import NOFOLLOW, NOT_ADMITTED, kinds_of, reason_of
from crawlerd.operations.unfollowed import UnfollowedLinks
from crawlerd.plugins.loading import Context
from crawlerd.store import keys
from crawlerd.store.crawldb import decode_datum
from crawlerd.store.level import rows_from
from crawlerd.store.store import Store

MAX_INLINKS_COUNTED = 100_000
LISTED_URLS = 100
SLICE_RECORDS = 5000
_SCHEMES = ("http", "https")


class Browser:
    """Reads what is committed, so any thread may call it."""

    def __init__(self, store: Store, context: Callable[[], Context]) -> None:
        self._store = store
        self._context = context

    def host(self, name: str) -> HostSummary:
        host = self._store.crawldb.host(name)
        crawl_delay_s = max(host.crawl_delays.values(), default=None)
        urls = sum(host.by_status.values())
        return HostSummary(name, urls, host.by_status, host.paused, host.delay_s, crawl_delay_s)

    def count_inlinks(self, url: str) -> int:
        return sum(1 for _ in islice(self._store.linkdb.inlinks(url), MAX_INLINKS_COUNTED))

    def urls(self, host: str, status: Status | None, kind: str, after: str) -> Rows[ListedUrl, str]:
        if kind == NOT_ADMITTED:
            return self._without_records(host, after)
        context = self._context()
        now = context.now()
        waits = HostWaits(self._store, context)
        unfollowed = UnfollowedLinks(self._store, context)
        rows = []
        records = self._records_on(host, after) if host else self._store.crawldb.items(after)
        for number, (url, stored) in enumerate(records, 1):
            datum = as_of(stored, now)
            if status in (None, datum.status) and _is_of_kind(url, datum, kind, waits, unfollowed):
                reason = reason_of(url, datum, waits)
                rows.append(ListedUrl(url, datum.status, reason, rfc3339(datum.fetched_at)))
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
        resume_at = keys.RECORD + after.encode() + b"\0"
        for prefix in (f"{scheme}://{host}{end}" for scheme in _SCHEMES for end in "/:"):
            first = keys.RECORD + prefix.encode()
            for key, value in rows_from(self._store.crawldb.level, max(first, resume_at), first):
                yield key.removeprefix(keys.RECORD).decode(), decode_datum(value)


def _is_of_kind(
    url: str, datum: CrawlDatum, kind: str, waits: HostWaits, unfollowed: UnfollowedLinks
) -> bool:
    if not kind:
        return True
    if kind == "searchable":
        return datum.searchable
    if kind == NOFOLLOW:
        return unfollowed.of(url, datum) is not None
    if kind == "retrying":
        return _is_retried(url, datum, waits)
    if kind == "untried":
        return datum.status is Status.UNFETCHED and not _is_retried(url, datum, waits)
    return kind in kinds_of(url, datum, waits)


def _is_retried(url: str, datum: CrawlDatum, waits: HostWaits) -> bool:
    """As `failing_urls` in `status` counts."""
    if awaits_retry(datum):
        return True
    wait = waits.of(url) if datum.status is Status.UNFETCHED else None
    return wait is not None and wait.kind != "paused"
