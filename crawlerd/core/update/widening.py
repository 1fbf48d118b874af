"""Taking a new site into a crawl that is under way.

The linkdb also has the links that lead out of the scope. So it tells which pages link to the new site, and only
their links are followed again. Where the linkdb cannot tell, a rescan of all records does the work instead.
"""

from collections.abc import Callable, Iterator
from itertools import islice

from crawlerd.model.records import Slot, Status
from crawlerd.plugins.urls import ranges
from crawlerd.plugins.urls.parts import domain_of, host_of
from crawlerd.store import keys
from crawlerd.store.crawldb import decode_host
from crawlerd.store.store import Store
from crawlerd.store.tables import TO_EXPAND, Table
from crawlerd.store.transaction import Transaction

# A row is named for a mark of the scope, or as below. Its value is the last URL or host done.
TO_TAKE_IN: Table[str] = Table(keys.TAKE_IN, str.encode, bytes.decode)
NEW_GRANT = "a"  # Any host's name may stand for the address, so each host with blocked URLs gets a row.
_BLOCKED_HOST = "b"  # The host's name follows.
_DOMAIN = "d"
_SLICE_ROWS = 1000
_MAX_DOMAINS = 10  # Each costs a seek for every origin, so one rescan is cheaper than many of them.
_MAX_URLS_NOT_INVERTED = 10_000


def order_widening(tx: Transaction, row: str) -> None:
    TO_TAKE_IN.put(tx, row, "")
    tx.meta.is_widening = True


class Widener:
    """Works off `TO_TAKE_IN`. The caller commits each slice. For the update thread."""

    def __init__(self, store: Store, tx: Transaction, judge: Callable[[str], None]) -> None:
        """`judge` applies the wider scope to a URL's record, if it has one."""
        self._store = store
        self._crawldb = store.crawldb
        self._tx = tx
        self._judge = judge

    def widen_some(self) -> bool:
        """Returns whether there was anything to do."""
        meta = self._tx.meta
        if not meta.is_widening:
            return False
        rows = list(islice(TO_TAKE_IN.names(self._crawldb), _SLICE_ROWS))
        not_inverted = self._pages_not_inverted()
        if not rows:
            meta.is_widening = False
            meta.scope_version += 1
        elif not_inverted is None or sum(row[0] == _DOMAIN for row in rows) > _MAX_DOMAINS:
            meta.request_rescan(full=False)
            for row in rows:
                TO_TAKE_IN.delete(self._tx, row)
        else:
            for url in not_inverted:
                TO_EXPAND.add(self._tx, url)
            self._tx.work_off(TO_TAKE_IN, self._steps)
        return True

    def _pages_not_inverted(self) -> list[str] | None:
        """The pages whose links the linkdb has yet to take in. None if it lacks too many, as in a shard."""
        meta = self._tx.meta
        progress = self._store.linkdb.progress()
        is_built = progress.crawl_id == meta.crawl_id and progress.walk_after is None
        if self._store.identity or not (is_built and meta.feed_covers(progress.seq)):
            return None
        seq, urls = self._crawldb.feed(progress.seq, meta.feed_head, _MAX_URLS_NOT_INVERTED)
        return urls if seq == meta.feed_head else None

    def _steps(self, row: str, after: str) -> Iterator[str]:
        return self._find_blocked_hosts(after) if row == NEW_GRANT else self._take_in(row, after)

    def _find_blocked_hosts(self, after: str) -> Iterator[str]:
        for name, host in self._crawldb.scan(keys.HOST, after):
            if Status.BLOCKED in decode_host(host).by_status:
                order_widening(self._tx, _BLOCKED_HOST + name)
            yield name

    def _take_in(self, row: str, after: str) -> Iterator[str]:
        """Yields each URL once it is done."""
        linkdb = self._store.linkdb
        if row[0] == _BLOCKED_HOST:
            for url in ranges.at_places(self._crawldb.urls_from, ranges.places_of(row[1:]), after):
                self._judge(url)
                yield url
            return
        known = _around_mark(self._crawldb.urls_from, row, after)
        linked = _around_mark(linkdb.targets_from, row, after)
        for url in ranges.merged(known, linked):
            if row[0] != _DOMAIN or domain_of(host_of(url)) == row[1:]:
                self._judge_site_url(url)
                for inlink in linkdb.inlinks(url):
                    TO_EXPAND.add(self._tx, inlink.source)
            yield url

    def _judge_site_url(self, url: str) -> None:
        old = self._tx.get(url)
        self._judge(url)
        if old and old.slot is Slot.REFUSED and (new := self._tx.get(url)) and new.slot is not Slot.REFUSED:
            # The site has been in the crawl before. Its sitemaps come back with it, and they may lie on any host.
            self._tx.meta.request_rescan(full=False)


def _around_mark(urls_from: ranges.UrlsFrom, mark: str, after: str) -> Iterator[str]:
    """Every URL that a mark may take into the scope. See `plugins/urls/scope.py` for the marks."""
    name = mark[1:]
    if mark[0] == _DOMAIN:
        return ranges.around_domain(urls_from, name, after)
    if "/" not in name:
        places = ranges.places_of(name)
    elif name.count("/") == 1:
        places = [name]
    else:
        places = [name.removesuffix("/")]  # The folder "/docs/" also covers "/docs".
    return ranges.at_places(urls_from, [*places, *(f"www.{place}" for place in places)], after)
