"""The rows of `crawlerd export`, a bounded page at a time.

A cursor is the head of the change feed, read before an export's first row. A page that changes later has a
higher `changed_seq`, so the next export includes it, whether or not this export did. The crawldb lists
its records by `changed_seq`, so an export with a cursor reads only those that have changed since.
"""

import time
from collections.abc import Callable, Collection, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

import msgspec

from crawlerd.model.errors import CrawlerdError, DamageError
from crawlerd.model.lifecycle import as_of
from crawlerd.model.records import CrawlDatum, Page, Slot, Status, rfc3339
from crawlerd.model.results import Row, Rows, declared_by
from crawlerd.operations.cursors import present_cursor, seq_of, span_of
from crawlerd.operations.history import Mirror, no_diff
from crawlerd.operations.markdown import stored_parse
from crawlerd.operations.table import ExportPages
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.dates import last_modified_at
from crawlerd.plugins.parsers.markdown import markdown_of
from crawlerd.plugins.parsers.sections import sections_of
from crawlerd.plugins.urls.parts import host_of
from crawlerd.store import keys
from crawlerd.store.crawldb import CrawlDb, Meta
from crawlerd.store.segments import SegmentReader
from crawlerd.store.store import Store

PAGE_RECORDS = 5000
_PAGE_CHARS = 4_000_000
_PAGE_S = 2.0  # Other commands wait for the directory's lock while a page of rows is made.
_PAGE_LINKS = 20_000
MAX_REDIRECTS = 10
ENDLESS = "its redirects never end"


class Contents(NamedTuple):
    """Which of a page's long fields a row is to have."""

    text: bool
    markdown: bool
    sections: bool


class Exports:
    """Reads what is committed, so any thread may call it."""

    def __init__(self, store: Store, context: Callable[[], Context]) -> None:
        self._context = context
        self._store = store

    def cursor(self, since: str | None) -> str:
        meta = self._store.meta()
        if since is not None:
            seq_of(since, self._store.crawldb, meta)
        return present_cursor(self._store.crawldb, meta)

    def purged(self, since: str, hosts: Collection[str], after: str) -> Rows[Row, str]:
        crawldb = self._store.crawldb
        since_seq = seq_of(since, crawldb, self._store.meta())
        page = list(islice(crawldb.scan(keys.ERASED, after), PAGE_RECORDS))
        rows: list[Row] = []
        for url, seq in page:
            if int.from_bytes(seq) <= since_seq or not _is_on(url, hosts):
                continue
            datum = crawldb.get(url)
            if datum is None or not datum.has_been_searchable:  # If it has, `pages` gives its row.
                rows.append({"url": url, "deleted": True, "status": "purged"})
        return Rows(rows, page[-1][0] if len(page) == PAGE_RECORDS else None)

    def pages(self, wanted: ExportPages) -> Rows[Row, str]:
        contents = Contents(wanted.text, wanted.markdown or wanted.diff, wanted.sections)
        crawldb = self._store.crawldb
        meta = self._store.meta()
        since_seq = None if wanted.since is None else seq_of(wanted.since, crawldb, meta)
        until_seq = None if wanted.until is None else seq_of(wanted.until, crawldb, meta)
        if since_seq == meta.feed_head:
            return Rows([], None)
        mirror = None
        if wanted.since is not None:
            mirror = Mirror(crawldb, meta, *span_of(wanted.since, crawldb, meta), wanted.lists)

        def is_wanted(datum: CrawlDatum) -> bool:
            if datum.is_asset and not (since_seq is not None and datum.changed_seq > since_seq):
                return False  # But a page that has become an asset is exported as deleted.
            if wanted.statuses and datum.status not in wanted.statuses:
                return False
            if until_seq is not None and datum.changed_seq > until_seq:
                return False
            if since_seq is not None:
                return datum.changed_seq > since_seq or (datum.live and meta.upgraded_seq > since_seq)
            return datum.searchable or bool(wanted.statuses)

        def row_of(url: str, datum: CrawlDatum | None) -> Row | None:
            if datum is None:
                return None
            if mirror and not wanted.statuses and not mirror.may_have(datum):
                return None
            datum = as_of(datum, self._context().now())
            if not is_wanted(datum):
                return None
            row = _status_row(url, datum)
            if not (datum.searchable and datum.page):
                return row
            if not wanted.lists and reader.parse_data(datum.page).is_list:
                return (
                    row | {"deleted": True}
                    if mirror and mirror.may_have_as_no_list(url, datum, reader)
                    else None
                )
            row |= self._content_row(datum, datum.page, reader, contents)
            if wanted.diff:
                markdown = row["markdown"] if wanted.markdown else row.pop("markdown")
                row |= mirror.diff_row(url, datum, markdown, reader) if mirror else no_diff("none")
            return row

        rows: list[Row] = []
        last = None
        chars = 0
        started = time.monotonic()
        with self._store.segment_reader() as reader:
            for number, (place, url, datum) in enumerate(_records(crawldb, meta, since_seq, wanted.after), 1):
                try:
                    row = row_of(url, datum) if _is_on(url, wanted.hosts) else None
                except DamageError:  # Compaction may have moved the page since the scan began.
                    try:
                        row = row_of(url, crawldb.get(url))
                    except DamageError as error:
                        raise DamageError(f"cannot export {url}: {error}; run `crawlerd verify`") from None
                if row:
                    rows.append(row)
                    chars += _chars_in(row)
                is_late = time.monotonic() - started > _PAGE_S
                if number == PAGE_RECORDS or chars > _PAGE_CHARS or is_late:
                    last = place
                    break
        return Rows(sorted(rows, key=lambda row: row["url"]), last)

    def page(self, url: str, contents: Contents) -> Row | None:
        try:
            return self._page(url, contents)
        except DamageError:  # Compaction may have just moved the page.
            return self._page(url, contents)

    def _page(self, url: str, contents: Contents) -> Row | None:
        if (datum := self._store.crawldb.get(url)) is None:
            return None
        datum = as_of(datum, self._context().now())
        row = _status_row(url, datum)
        if datum.live and datum.page:
            with self._store.segment_reader() as reader:
                row |= self._content_row(datum, datum.page, reader, contents)
        return row

    def _content_row(self, datum: CrawlDatum, page: Page, reader: SegmentReader, contents: Contents) -> Row:
        if contents.markdown or contents.sections:
            parse = stored_parse(page, reader, self._context())
        else:
            parse = reader.parse(page) if contents.text else reader.parse_data(page)
        row: Row = {
            "modified_at": rfc3339(last_modified_at(parse, datum)),
            "content_type": parse.content_type,
            "signature": page.signature,
            "metadata": parse.metadata | datum.metadata,
            "title": parse.title,
            "is_list": parse.is_list,
        }
        if contents.text:
            row |= {"text": parse.text, "comments": parse.comments}
        if contents.markdown:
            row["markdown"] = markdown_of(parse)
        if contents.sections:
            row["sections"] = msgspec.to_builtins(sections_of(parse))
        return row | declared_by(parse)

    def links(self, hosts: Collection[str], broken: bool, after: str) -> Rows[Row, str]:
        store = self._store
        require_linkdb(store)
        cached_fault = cache(self.fault_of)
        rows = []
        seen = 0
        sources = store.linkdb.sources(after, PAGE_RECORDS)
        for source in sources:
            if not (_is_on(source, hosts) and store.holds(source)):
                continue
            edges = store.linkdb.edges(source)
            if broken and not edges.version:
                # The source is a redirect. If it leads nowhere, the pages that link to it are listed instead.
                continue
            for link in edges.outlinks:
                fault = cached_fault(link.url) if broken else {}
                if fault is not None:
                    rows.append({"from": source, "to": link.url, "anchor": link.anchor} | fault)
            seen += len(edges.outlinks)
            if seen > _PAGE_LINKS:
                return Rows(rows, source)
        return Rows(rows, sources[-1] if len(sources) == PAGE_RECORDS else None)

    def fault_of(self, target: str) -> Row | None:
        """Why a link leads to no page. None if it leads to one, or if the crawl has not tried it.

        If it leads to a URL that this store does not hold, the answer has only `goes_on`, which is that URL.
        """
        url = target
        hops = 0
        while (datum := self._store.crawldb.get(url)) and datum.moved_to and hops <= MAX_REDIRECTS:
            url = datum.moved_to
            hops += 1
        if datum is None:
            return None if self._store.holds(url) else {"goes_on": url}
        failing = datum.status is Status.UNFETCHED and (datum.retries or datum.slot is Slot.WAITING)
        if not (datum.moved_to or failing or datum.status is Status.GONE):
            return None
        return {
            "status": datum.status.value,
            "http_status": datum.http_status or None,
            "reason": ENDLESS if datum.moved_to else datum.reason or None,
            "redirected_to": url if url != target else None,
        }


def _records(
    crawldb: CrawlDb, meta: Meta, since_seq: int | None, after: str
) -> Iterator[tuple[str, str, CrawlDatum | None]]:
    """The records that an export may want. Each comes with its place, from which the export can go on, and its URL."""
    if after:
        is_listed = after[0].isdigit()  # An export goes on as it began, and no URL starts with a digit.
    elif since_seq is None or meta.changes_listed_after is None:
        is_listed = False
    else:
        is_listed = since_seq >= max(meta.changes_listed_after, meta.upgraded_seq)
    if since_seq is None or not is_listed:
        for url, datum in crawldb.items(after):
            yield url, url, datum
        return
    for name, _ in crawldb.scan(keys.CHANGE, after or keys.change_name(since_seq + 1, "")):
        url = keys.url_in_change(name)
        yield name, url, crawldb.get(url)


def require_linkdb(store: Store) -> None:
    """Raises while the linkdb is being built, since its answers would be incomplete."""
    meta = store.meta()
    progress = store.linkdb.progress()
    is_built = progress.crawl_id == meta.crawl_id and progress.walk_after is None
    if meta.feed_tail and not is_built:
        raise CrawlerdError(
            "the linkdb is not built yet; `crawlerd rebuild linkdb` or a running daemon does that"
        )


def _status_row(url: str, datum: CrawlDatum) -> Row:
    return {
        "url": url,
        "deleted": not datum.searchable,
        "status": datum.status.value,
        "http_status": datum.http_status or None,
        "reason": datum.reason or None,
        "fetched_at": rfc3339(datum.fetched_at),
    }


def _chars_in(row: Row) -> int:
    long_fields = ("text", "comments", "markdown", "sections", "description", "fields", "diff")
    return sum(len(str(row.get(name) or "")) for name in long_fields)


def _is_on(url: str, hosts: Collection[str]) -> bool:
    return not hosts or host_of(url) in hosts
