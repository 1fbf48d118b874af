"""The latest changes of pages, and the hosts that have searchable pages.

Both come from what each commit keeps up to date. Until migration.py has listed the pages of an earlier release,
the records are read instead.
"""

import heapq
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

from crawlerd.model.changes import is_listed, known_change
from crawlerd.model.errors import DamageError
from crawlerd.model.records import CrawlDatum, rfc3339
from crawlerd.model.results import PageChange, Site, Sites
from crawlerd.model.states import SearchState
from crawlerd.plugins.urls.parts import host_of
from crawlerd.store import keys
from crawlerd.store.crawldb import CrawlDb, decode_host
from crawlerd.store.segments import SegmentReader
from crawlerd.store.store import Store


def recent_changes(
    store: Store, host: str, since: float, after: str, limit: int, added: bool | None
) -> list[PageChange]:
    """The newest comes first. The arguments are those of `ListChanges`."""
    crawldb = store.crawldb
    wanted = (True, False) if added is None else (added,)
    if store.meta().counted_after is None:
        scans = [crawldb.scan(keys.recent_prefix(host, is_added), after) for is_added in wanted]
        places: Iterator[str] = (place for place, _ in heapq.merge(*scans))
    else:
        places = iter(heapq.nsmallest(limit, _places_in_records(crawldb, host, after, wanted)))
    changes = []
    with store.segment_reader() as reader:
        for place in takewhile(lambda place: keys.split_recent_place(place)[0] >= since, places):
            _, url = keys.split_recent_place(place)
            datum = crawldb.get(url)
            change = known_change(datum) if datum else None
            # The page may have changed again, or been purged, since the scan began.
            if datum and change and keys.recent_place(url, change) == place:
                at = rfc3339(change.at) or ""
                moved_to = datum.moved_to if change.kind == "removed" else ""
                changes.append(
                    PageChange(url, change.kind, at, _title(datum, reader), place, moved_to or None)
                )
            if len(changes) == limit:
                break
    return changes


def _places_in_records(crawldb: CrawlDb, host: str, after: str, wanted: tuple[bool, ...]) -> Iterator[str]:
    for url, datum in crawldb.items():
        change = known_change(datum)
        if change and is_listed(change, datum) and host in ("", host_of(url)):
            place = keys.recent_place(url, change)
            if place > after and (change.kind == "added") in wanted:
                yield place


def _title(datum: CrawlDatum, reader: SegmentReader) -> str:
    if datum.page:
        with suppress(DamageError):
            return reader.parse_data(datum.page).title
    return ""


def largest_sites(store: Store, containing: str, limit: int) -> Sites:
    """Of the hosts whose names have this text, those with the most searchable pages."""
    hosts = 0
    pages = 0

    def counted() -> Iterator[tuple[int, str, float]]:
        nonlocal hosts, pages
        for name, searchable, fetched_at in _hosts(store):
            if searchable and containing in name:
                hosts += 1
                pages += searchable
                yield -searchable, name, fetched_at

    largest = heapq.nsmallest(limit, counted())
    return Sites(hosts, pages, [Site(name, -count, rfc3339(at)) for count, name, at in largest])


def _hosts(store: Store) -> Iterator[tuple[str, int, float]]:
    """Each host's name, its searchable pages, and the latest fetch of one."""
    if store.meta().counted_after is None:
        for name, value in store.crawldb.scan(keys.HOST):
            host = decode_host(value)
            counts = (pair for states in host.states.values() for pair in states.items())
            yield (
                name,
                sum(count for own, count in counts if own.state is SearchState.SEARCHABLE),
                host.fetched_at,
            )
        return
    pages = Counter[str]()
    fetched_at: dict[str, float] = {}
    for url, datum in store.crawldb.items():
        if datum.searchable:
            name = host_of(url)
            pages[name] += 1
            fetched_at[name] = max(fetched_at.get(name, 0.0), datum.fetched_at)
    yield from ((name, count, fetched_at[name]) for name, count in pages.items())
