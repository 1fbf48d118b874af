"""The vector store against the crawldb. URLs still waiting in the feed may differ."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from crawlerd.maintenance.verify.findings import Findings
from crawlerd.maintenance.verify.followers import waiting_in_feed
from crawlerd.model.errors import describe
from crawlerd.model.records import CrawlDatum
from crawlerd.search.indexing.feed import parse_cursor
from crawlerd.search.semantic.vectors import DAMAGE_ERRORS, VectorStore
from crawlerd.store.crawldb import Meta
from crawlerd.store.views import View


class VectorCheck:
    """Holds a snapshot of the vector store until `opened` is closed. Make it before the crawldb's view is frozen."""

    def __init__(self, folder: Path, opened: ExitStack, findings: Findings) -> None:
        self._findings = findings
        self._is_missing = not VectorStore.exists(folder)
        self._store: VectorStore | None = None
        if self._is_missing:
            return
        try:
            store = opened.enter_context(closing(VectorStore(folder)))
            opened.enter_context(store.snapshot())
            self._store = store
        except DAMAGE_ERRORS as error:
            findings.add("index", f"the vectors cannot be opened: {describe(error)}")

    def compare(self, view: View, meta: Meta, is_left_out: Callable[[str, CrawlDatum], bool]) -> None:
        if self._is_missing:
            self._findings.notes.append("there are no vectors yet; the next `crawl` or `run` makes them")
        if self._store is None:
            return
        try:
            damage = self._store.damage() if self._store.fingerprint else None
            if damage is None:
                self._compare_pages(self._store, view, meta, is_left_out)
        except DAMAGE_ERRORS as error:
            damage = describe(error)
        if damage:
            self._findings.add("index", f"the vectors are damaged: {damage}")

    def _compare_pages(
        self, store: VectorStore, view: View, meta: Meta, is_left_out: Callable[[str, CrawlDatum], bool]
    ) -> None:
        findings = self._findings
        cursor = parse_cursor(store.cursor)
        is_current = cursor and cursor.crawl_id == meta.crawl_id and meta.feed_covers(cursor.changed_seq)
        if cursor is None or not is_current or cursor.walk_after is not None:
            findings.notes.append("the vectors are being built, and were not compared with the pages")
            return
        pending = waiting_in_feed(view, meta, cursor.changed_seq)
        for url, version in store.versions():
            findings.checked["vector_pages"] += 1
            if url in pending:
                continue
            datum = view.crawldb.get(url)
            if not (datum and datum.searchable and datum.page):
                findings.add("index", "it has vectors, but is not searchable", url)
            elif version != str(datum.page.parse_digest):
                findings.add("index", "its vectors are of another version", url)
        for url, datum in view.crawldb.items():
            is_missing = datum.searchable and url not in pending and not store.has_page(url)
            if is_missing and not is_left_out(url, datum):
                findings.add("index", "it has no vectors, and is not waiting for any", url)
