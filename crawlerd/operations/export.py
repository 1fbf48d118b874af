"""The rows of `crawlerd export`, a bounded page at a time.

A cursor is the feed's head from before an export's first row. Whatever changes later has a higher
`changed_seq`, so the next export has it, whether or not this one did.
"""

import re
from collections.abc import Collection
from contextlib import closing
from functools import cache
from itertools import islice
from typing import Any

from crawlerd.errors import CrawlerdError, DamageError, UsageError
from crawlerd.model import CrawlDatum, Slot, Status, rfc3339
from crawlerd.store import keys
from crawlerd.store.crawldb import CrawlDb, Meta
from crawlerd.store.linkdb import Edges
from crawlerd.store.segments import SegmentReader
from crawlerd.store.store import Store
from crawlerd.urls.parts import host_of

Row = dict[str, Any]
PAGE_RECORDS = 5000
_PAGE_CHARS = 4_000_000
_PAGE_LINKS = 20_000
MAX_REDIRECTS = 10
ENDLESS = "its redirects never end"
START_AFRESH = "export everything again, without a cursor, and replace what the other system holds"


def cursor_of(meta: Meta) -> str:
    return f"{meta.crawl_id}-{meta.feed_head}"


def seq_of(cursor: str, meta: Meta) -> int:
    parts = re.fullmatch(r"([0-9a-f]{32})-([0-9]{1,19})(\+[0-9a-f+-]+)?", cursor)
    if parts is None:
        raise UsageError(f"{cursor[:80]!r} is not a cursor; `crawlerd export` ends by giving one")
    if parts[1] != meta.crawl_id or parts[3]:
        raise CrawlerdError(
            f"the cursor is from another crawl, or from before `rebuild crawldb` or `reshard`; {START_AFRESH}"
        )
    if int(parts[2]) > meta.feed_head:
        raise CrawlerdError(f"the cursor is ahead of this crawl, which may be an older copy; {START_AFRESH}")
    return int(parts[2])


def purged(crawldb: CrawlDb, since: int, hosts: Collection[str], after: str) -> Row:
    page = list(islice(crawldb.scan(keys.ERASED, after), PAGE_RECORDS))
    rows = [
        {"url": url, "deleted": True, "status": "purged"}
        for url, seq in page
        if int.from_bytes(seq) > since and _is_on(url, hosts)
        if not ((datum := crawldb.get(url)) and datum.changed_seq)  # If it is back, its record speaks for it.
    ]
    return {"rows": rows, "after": page[-1][0] if len(page) == PAGE_RECORDS else None}


def pages(
    store: Store,
    since: int | None,
    hosts: Collection[str],
    statuses: Collection[Status],
    text: bool,
    after: str,
) -> Row:
    def row_of(url: str, datum: CrawlDatum | None) -> Row | None:
        if datum is None or (statuses and datum.status not in statuses):
            return None
        wanted = datum.searchable or statuses if since is None else datum.changed_seq > since
        return _page_row(url, datum, reader, text) if wanted else None

    rows, chars = [], 0
    with closing(SegmentReader(store.directory.segments)) as reader:
        for number, (url, datum) in enumerate(store.crawldb.items(after), 1):
            try:
                row = row_of(url, datum) if _is_on(url, hosts) else None
            except DamageError:  # Compaction may have moved the page since the scan began.
                try:
                    row = row_of(url, store.crawldb.get(url))
                except DamageError as error:
                    raise DamageError(f"cannot export {url}: {error}; run `crawlerd verify`") from None
            if row:
                rows.append(row)
                chars += len(row.get("text", ""))
            if number == PAGE_RECORDS or chars > _PAGE_CHARS:
                return {"rows": rows, "after": url}
    return {"rows": rows, "after": None}


def _page_row(url: str, datum: CrawlDatum, reader: SegmentReader, text: bool) -> Row:
    row: Row = {
        "url": url,
        "deleted": not datum.searchable,
        "status": datum.status.value,
        "http_status": datum.http_status or None,
        "reason": datum.reason or None,
        "fetched_at": rfc3339(datum.fetched_at),
    }
    if datum.searchable and datum.page:
        parse = reader.parse_data(datum.page)
        row |= {
            "modified_at": rfc3339(datum.modified_at),
            "content_type": parse.content_type,
            "signature": datum.page.signature,
            "metadata": parse.metadata | datum.metadata,
            "title": parse.title,
        }
        if text:
            row["text"] = reader.parse_text(datum.page)
    return row


def links(store: Store, hosts: Collection[str], broken: bool, after: str) -> Row:
    cached_fault = cache(lambda url: fault_of(store, url))
    rows, seen = [], 0
    sources = store.linkdb.sources(after, PAGE_RECORDS)
    for source in sources:
        edges = store.linkdb.edges(source) if _is_on(source, hosts) and store.holds(source) else Edges()
        # A redirect has an edge but no version. What is broken behind it is listed for the pages that link to it.
        for link in edges.outlinks if edges.version or not broken else ():
            seen += 1
            if (fault := cached_fault(link.url) if broken else {}) is not None:
                rows.append({"from": source, "to": link.url, "anchor": link.anchor} | fault)
        if seen > _PAGE_LINKS:
            return {"rows": rows, "after": source}
    return {"rows": rows, "after": sources[-1] if len(sources) == PAGE_RECORDS else None}


def fault_of(store: Store, target: str) -> Row | None:
    """Why a link leads to no page. None if it does, or if the crawl has not tried it.

    If it leads to another shard, there is only `goes_on`, the URL to ask that one about.
    """
    url, hops = target, 0
    while (datum := store.crawldb.get(url)) and datum.moved_to and hops <= MAX_REDIRECTS:
        url, hops = datum.moved_to, hops + 1
    if datum is None:
        return None if store.holds(url) else {"goes_on": url}
    failing = datum.status is Status.UNFETCHED and (datum.retries or datum.slot is Slot.WAITING)
    if not (datum.moved_to or failing or datum.status is Status.GONE):
        return None
    return {
        "status": datum.status.value,
        "http_status": datum.http_status or None,
        "reason": ENDLESS if datum.moved_to else datum.reason or None,
        "redirected_to": url if url != target else None,
    }


def _is_on(url: str, hosts: Collection[str]) -> bool:
    return not hosts or host_of(url) in hosts
