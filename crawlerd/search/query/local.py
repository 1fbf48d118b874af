"""The steps of a search, in one store. Titles and snippets come from the segments."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from crawlerd.model.errors import CrawlerdError, DamageError
from crawlerd.model.records import CrawlDatum, Page
from crawlerd.model.results import Hit
from crawlerd.plugins.loading import Context, Kind, load
from crawlerd.search.query import tokens, word_index
from crawlerd.search.query.base import Match, Searcher
from crawlerd.search.query.fusion import DEPTH
from crawlerd.search.query.hits import HitMaker, bare_hit
from crawlerd.search.query.matching import Matching
from crawlerd.search.query.quoting import quoted_in
from crawlerd.search.query.shown_page import RecentPages
from crawlerd.search.query.snapshot import Snapshot
from crawlerd.search.query.steps import Detail, Found, Plan, Vocabulary
from crawlerd.search.query.vocabulary import hyphens
from crawlerd.search.query.vocabulary.lexicon import Lexicon
from crawlerd.search.query.word_index import WordIndex
from crawlerd.store.segments import SegmentReader
from crawlerd.store.store import Store

_MAX_PAGES_READ = 60  # To learn which passages of a query some page has word for word.
_MIN_PAGES_READ_EACH = 3
_MAX_PAGES_READ_FOR_HYPHEN = 5  # For each pair of words.


class LocalSteps:
    """Owns the searchers that the index writers offer. Any thread may call it."""

    def __init__(
        self,
        store: Store,
        context: Context,
        stored_url: Callable[[str], str],
        index: Path | None = None,
        shows: Callable[[str, CrawlDatum], bool] = lambda url, datum: True,
    ) -> None:
        """`stored_url` gives the crawl's spelling of a typed URL.

        To search only some pages, give the folder of an `index` that has only those, and let `shows` tell them.
        Other searchers know every page, but may offer only those that this index admits.
        """
        self._shows = shows
        self._stored_url = stored_url
        self.context = context
        self._store = store
        self._recent = RecentPages()
        offers = {
            name: writer.searcher()
            for name, writer in load(Kind.INDEX_WRITER, context).items()
            if hasattr(writer, "searcher")
        }
        offered = next((offer for offer in offers.values() if isinstance(offer, WordIndex)), None)
        # An index that is no longer written still answers.
        self._words = WordIndex(index) if index else offered or WordIndex(store.directory.indexes)
        self._others: dict[str, Searcher] = {
            name: offer for name, offer in offers.items() if offer is not None and offer is not offered
        }

    def _record(self, url: str) -> CrawlDatum | None:
        datum = self._store.crawldb.get(url)
        return datum if datum and self._shows(url, datum) else None

    @contextmanager
    def _snapshot(self) -> Iterator[Snapshot | None]:
        """None if nothing has been crawled yet."""
        with self._words.snapshot() as snapshot:
            if snapshot is None:
                self._explain_missing_index()
            yield snapshot

    def _explain_missing_index(self) -> None:
        meta = self._store.meta()
        if "embedded" in meta.cursors:
            raise DamageError("the index is missing; `crawlerd rebuild index` or the next run makes it again")
        if meta.cursors:
            raise CrawlerdError('this crawl has no embedded index; add "embedded" to index.writers')
        if meta.feed_head:
            raise CrawlerdError(
                'there is no index yet; with "embedded" in index.writers, `crawlerd rebuild index` makes it'
            )

    def look_up(self, words: dict[str, bool], passages: list[str], query: str) -> Vocabulary:
        with self._snapshot() as snapshot:
            if snapshot is None:
                return Vocabulary()
            usages = self._lexicon(snapshot).usages(words)
            quoted = self._quoted(snapshot, passages, query)
            return Vocabulary(snapshot.pages, usages, quoted)

    def _lexicon(self, snapshot: Snapshot) -> Lexicon:
        pages_left = _MAX_PAGES_READ

        def is_hyphenated(form: str, fields: Sequence[str]) -> bool | None:
            nonlocal pages_left
            urls = word_index.best(snapshot, snapshot.having([form], fields), _MAX_PAGES_READ_FOR_HYPHEN)
            with self._store.segment_reader() as reader:
                for url in urls:
                    pages_left -= 1
                    if pages_left < 0:
                        return None
                    if hyphens.is_hyphenated_in(self._text(url, reader, outside_content=True), form):
                        return True
            return False

        return Lexicon(snapshot, is_hyphenated)

    def _quoted(self, snapshot: Snapshot, passages: list[str], query: str) -> list[str]:
        """The index has no punctuation, so only a page's stored text tells `python -m` from `python m`."""
        quoted: set[str] = set()
        read: set[str] = set()
        with self._store.segment_reader() as reader:
            for passage in passages:
                if passage in quoted:
                    continue
                limit = max(_MAX_PAGES_READ // len(passages), _MIN_PAGES_READ_EACH)
                for url in word_index.likely_to_quote(snapshot, passage, query, limit):
                    if url in read or passage in quoted or len(read) >= _MAX_PAGES_READ:
                        continue
                    read.add(url)
                    quoted |= quoted_in(self._text(url, reader), set(passages) - quoted)
        return [passage for passage in passages if passage in quoted]

    def endings(self, prefix: str, before: list[str]) -> dict[str, int]:
        with self._snapshot() as snapshot:
            return self._lexicon(snapshot).endings(prefix, before) if snapshot else {}

    def spellings(self, words: list[str]) -> dict[str, str]:
        found = {}
        with self._snapshot() as snapshot, self._store.segment_reader() as reader:
            if snapshot is None:
                return {}
            for word in words:
                for url in word_index.likely_to_quote(snapshot, word, word, 1):
                    if spelling := tokens.spelling_in(self._text(url, reader), word):
                        found[word] = spelling
        return found

    def _text(self, url: str, reader: SegmentReader, outside_content: bool = False) -> str:
        """A page's title, main content and comments, and the rest if asked for. Empty if the page is gone or damaged."""
        if page := self._page(url):
            with suppress(DamageError):
                parse = reader.parse(page)
                rest = [parse.description, parse.other_text] if outside_content else []
                return "\n".join([parse.title, *rest, parse.text, parse.comments])
        return ""

    def leads_to(self, url: str) -> str:
        url = self._stored_url(url)
        datum = self._record(url)
        if datum is None:
            return ""
        return url if datum.searchable else datum.duplicate_of or datum.moved_to

    def find(self, plan: Plan, limit: int, counts: bool) -> Found:
        with self._snapshot() as snapshot:
            if snapshot is None:
                return Found()
            asks_others = bool(self._others and plan.text)
            expired = list(self._store.crawldb.expired(self.context.now()))  # A stopped crawl removes none.
            found = word_index.find(
                snapshot, plan, max(limit, DEPTH) if asks_others else limit, counts, expired
            )
            if asks_others:
                self._ask_others(snapshot, plan, found, expired)
            return found

    def _ask_others(self, snapshot: Snapshot, plan: Plan, found: Found, hidden: list[str]) -> None:
        matching = Matching(snapshot, plan, hidden)
        admitted = matching.admitted()

        def admit(urls: Sequence[str]) -> set[str]:
            return word_index.among(snapshot, admitted, urls)

        found.others = {
            name: searcher.find(plan.text, DEPTH, admit, plan.typed)
            for name, searcher in self._others.items()
        }
        urls = list({match.url for matches in found.others.values() for match in matches})
        found.added = sorted(set(urls) - word_index.among(snapshot, matching.pages, urls))

    def _page(self, url: str) -> Page | None:
        datum = self._record(url)
        return datum.page if datum and datum.searchable else None

    def hits(self, plan: Plan, matches: list[Match], detail: Detail) -> list[Hit]:
        maker = HitMaker(plan, detail)
        with self._store.segment_reader() as reader:
            return [self._hit(maker, match, reader) for match in matches]

    def _hit(self, maker: HitMaker, match: Match, reader: SegmentReader) -> Hit:
        datum = self._record(match.url)
        if datum is None or datum.page is None:
            return bare_hit(match)
        try:
            page = self._recent.get(datum.page, reader)
        except DamageError as error:
            return bare_hit(match, f"({error})")
        return maker.hit(page, match)
