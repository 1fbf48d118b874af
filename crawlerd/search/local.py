"""Search in the embedded index: BM25 times the page's boost. Titles and snippets come from the segments."""

import threading
import unicodedata
from contextlib import closing

import tantivy

from crawlerd.errors import CrawlerdError, DamageError, UsageError
from crawlerd.results import Hit, Results
from crawlerd.search.query import compile_query
from crawlerd.search.schema import SCHEMA, applied_factor, open_for_searching
from crawlerd.store.segments import SegmentReader
from crawlerd.store.store import Store

MAX_HITS = 10_000
_SNIPPET_CHARS = 200
_SNIPPET_SOURCE_CHARS = 500_000


def check_range(limit: int, offset: int) -> None:
    if limit < 1 or offset < 0 or offset + limit > MAX_HITS:
        raise UsageError(f"a search gives from 1 to {MAX_HITS} hits")


class Search:
    """Owns a reader of the embedded index, which sees what has been committed. Any thread may call it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._index: tantivy.Index | None = None

    def searcher(self) -> tantivy.Searcher | None:
        path = self._store.directory.indexes
        with self._lock:
            if not (path / "meta.json").exists():
                return None
            self._index = self._index or open_for_searching(path)
            self._index.reload()
            return self._index.searcher()

    def search(self, text: str, limit: int, offset: int = 0) -> Results:
        check_range(limit, offset)
        query = compile_query(text)
        try:
            searcher = self.searcher()
            if searcher is not None:
                return self._search(searcher, query, limit, offset)
        except ValueError as error:
            raise DamageError(f"the index cannot be read ({error}); run `crawlerd rebuild index`") from None
        meta = self._store.meta()
        if "embedded" in meta.cursors:
            raise DamageError("the index is missing; `crawlerd rebuild index` or the next run makes it again")
        if meta.cursors:
            raise CrawlerdError('this crawl has no embedded index; add "embedded" to index.writers')
        if meta.feed_head:
            raise CrawlerdError(
                'there is no index yet; with "embedded" in index.writers, `crawlerd rebuild index` makes it'
            )
        return Results(0, [])

    def complete(self, text: str, limit: int) -> list[str]:
        start, space, last = text.rpartition(" ")
        searcher = self.searcher()
        if searcher is None or not last:
            return []
        return [
            start + space + word
            for word, _ in searcher.terms_with_prefix("content", last.lower(), limit=limit)
        ]

    def _search(self, searcher: tantivy.Searcher, query: tantivy.Query, limit: int, offset: int) -> Results:
        # tantivy applies a boost only within a range, so take some spare hits and apply it exactly.
        found = searcher.search(query, offset + limit + 100, weight_by_field="weight")
        addresses = [address for _, address in found.hits]
        boosts = [float(boost or 0) for boost in searcher.fast_field_values("boost", addresses)]
        scores = [
            hit[0] / applied_factor(boost) * boost for hit, boost in zip(found.hits, boosts, strict=True)
        ]
        best = sorted(range(len(scores)), key=lambda i: -scores[i])[offset : offset + limit]
        snippets = tantivy.SnippetGenerator.create(searcher, query, SCHEMA, "content")
        snippets.set_max_num_chars(_SNIPPET_CHARS)
        with closing(SegmentReader(self._store.directory.segments)) as reader:
            hits = [self._hit(searcher.doc(addresses[i])["id"][0], scores[i], reader, snippets) for i in best]
        return Results(getattr(found, "count", len(hits)), hits)

    def _hit(self, url: str, score: float, reader: SegmentReader, snippets: tantivy.SnippetGenerator) -> Hit:
        datum = self._store.crawldb.get(url)
        title = text = ""
        if datum and datum.page:
            try:
                title, text = reader.parse_data(datum.page).title, reader.parse_text(datum.page)
            except DamageError as error:
                text = f"({error})"
        text = " ".join(unicodedata.normalize("NFKC", text[:_SNIPPET_SOURCE_CHARS]).split())
        snippet = snippets.snippet_from_doc(tantivy.Document(content=text))
        fragment = snippet.fragment().encode()
        spans = [
            (len(fragment[: r.start].decode()), len(fragment[: r.end].decode()))
            for r in snippet.highlighted()
        ]
        return Hit(url, title, fragment.decode() or text[:_SNIPPET_CHARS], score, tuple(spans), None)
