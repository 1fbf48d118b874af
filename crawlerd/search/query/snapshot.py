"""The embedded index at one moment, and the simple questions that can be put to it."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import tantivy
from tantivy import Occur, Query

from crawlerd.search.query.schema import SCHEMA, SENTINEL
from crawlerd.search.query.steps import Usage

CONTENT_FIELDS = ("content", "title", "anchor", "extra")  # A heading is part of `content` too.


def any_of(queries: Iterable[Query]) -> Query:
    return _joined(Occur.Should, queries)


def all_of(queries: Iterable[Query]) -> Query:
    return _joined(Occur.Must, queries)


def _joined(occur: Occur, queries: Iterable[Query]) -> Query:
    """A single query is not wrapped, since tantivy copies all of a query at each level."""
    parts = [(occur, query) for query in queries]
    return parts[0][1] if len(parts) == 1 else Query.boolean_query(parts)


def tagged(field: str, value: str) -> Query:
    return Query.term_query(SCHEMA, field, value, "basic")


def inverse_frequency(having: int, pages: int) -> float:
    """As in BM25."""
    return math.log(1 + (max(pages - having, 0) + 0.5) / (having + 0.5))


class Snapshot:
    """Owns one of tantivy's searchers. A field that the index lacks is taken to be empty. Any thread may call it."""

    def __init__(self, searcher: tantivy.Searcher, fields: frozenset[str]) -> None:
        self.searcher = searcher
        self._fields = fields
        # What the lexicon has worked out, by a word, whether it may vary, and the query's languages.
        self.usages: dict[tuple[str, bool, tuple[str, ...]], Usage] = {}
        self.pages = max(searcher.num_docs - 1, 0)  # One document holds the cursor.

    def has(self, field: str) -> bool:
        return field in self._fields

    def terms(
        self, field: str, prefix: str = "", among: Query | None = None, limit: int | None = None
    ) -> dict[str, int]:
        """The commonest first. Without `among`, deleted pages count until their files are merged."""
        return dict(self.searcher.terms_with_prefix(field, prefix, among, limit)) if self.has(field) else {}

    def frequency(self, field: str, word: str) -> int:
        """Deleted pages count until their files are merged."""
        return self.searcher.doc_freq(field, word) if self.has(field) else 0

    def count(self, query: Query) -> int:
        return int(self.searcher.aggregate(query, {"n": {"value_count": {"field": "boost"}}})["n"]["value"])

    def phrase(self, field: str, words: Sequence[str], slop: int = 0) -> Query:
        if not self.has(field):
            return Query.empty_query()
        if len(words) == 1:
            return Query.term_query(SCHEMA, field, words[0], "freq")
        return Query.phrase_query(SCHEMA, field, list(words), slop)

    def having(self, forms: Iterable[str], fields: Sequence[str] = CONTENT_FIELDS) -> Query:
        """The pages with any of `forms`. A form with a space is a phrase."""
        return any_of(self.phrase(field, form.split()) for form in forms for field in fields)

    def weighted(self, field: str, words: Sequence[str], weight: float, slop: int = 0) -> Query | None:
        """A phrase that scores by BM25, with `weight` in place of its inverse frequency. None if no page has it."""
        frequencies = [self.frequency(field, word) for word in words]
        if not all(frequencies):
            return None
        own = sum(inverse_frequency(frequency, self._documents) for frequency in frequencies)
        return Query.boost_query(self.phrase(field, words, slop), weight / own)

    @cached_property
    def _documents(self) -> int:
        """What tantivy's BM25 takes for their number, which includes the deleted ones."""
        return sum(self.terms("epoch").values()) + self.frequency("id", SENTINEL)

    def url_at(self, address: tantivy.DocAddress) -> str:
        return str(self.searcher.doc(address)["id"][0])
