"""The searcher of the embedded index. A page's score is that of its words and its name, times its boost."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tantivy import Occur, Query

from crawlerd.model.errors import DamageError
from crawlerd.search.query import tokens
from crawlerd.search.query.base import Match
from crawlerd.search.query.matching import Matching
from crawlerd.search.query.names import NAMED, Naming, TermNaming
from crawlerd.search.query.quoting import GAP
from crawlerd.search.query.schema import SCHEMA, applied_factor, fields_in, open_for_searching
from crawlerd.search.query.snapshot import Snapshot, all_of, tagged
from crawlerd.search.query.sought import sought_by
from crawlerd.search.query.steps import Found, Plan

NAME = 50.0  # What a page gains if the query is its name, in weights of the query's words.
NAME_POWER = 8  # A query that is only part of a name gains far less.
# The best pages by their words. This is fixed, so that a hit's place does not depend on `limit`.
_NAMES_READ = 50
# tantivy applies a boost only within a range, so some more hits are taken and sorted again.
_SPARE_HITS = 100
_MAX_COUNTED_HOSTS = 1000


class WordIndex:
    """Owns a reader of the embedded index, which sees what has been committed. Any thread may call it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._latest: Snapshot | None = None
        # The file `meta.json` when `_latest` was made. Each commit and each merge changes it.
        self._commit = b""

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot | None]:
        """None if there is no index."""
        try:
            try:
                snapshot = self._snapshot()
            except ValueError:  # The writer may just have deleted the index, to build it again.
                snapshot = self._snapshot()
            yield snapshot
        except ValueError as error:
            raise DamageError(f"the index cannot be read ({error}); run `crawlerd rebuild index`") from None

    def _snapshot(self) -> Snapshot | None:
        with self._lock:
            try:
                commit = (self._folder / "meta.json").read_bytes()
            except FileNotFoundError:
                self._latest = None
                return None
            if self._latest is None or commit != self._commit:
                self._latest = Snapshot(open_for_searching(self._folder).searcher(), fields_in(commit))
                self._commit = commit
            return self._latest


def find(snapshot: Snapshot, plan: Plan, limit: int, counts: bool, hidden: Sequence[str] = ()) -> Found:
    matching = Matching(snapshot, plan, hidden)
    searcher = snapshot.searcher
    naming = Naming(plan)
    defining = {
        each: tagged("defined", each.name.lower()) for each in sought_by(plan) if snapshot.has("defined")
    }
    # This brings the pages that define a name among those whose names are looked at.
    bonuses = [Query.const_score_query(each, naming.weight) for each in defining.values()]
    ranked = matching.ranked(bonuses)
    result = searcher.search(ranked, limit + _SPARE_HITS, weight_by_field="weight")
    terms = [
        (TermNaming(plan, each), _addresses(snapshot, all_of([ranked, pages])))
        for each, pages in defining.items()
    ]
    addresses = [address for _, address in result.hits]
    boosts = [float(boost or 0) for boost in searcher.fast_field_values("boost", addresses)]
    scores = [hit[0] / applied_factor(boost) * boost for hit, boost in zip(result.hits, boosts, strict=True)]
    best = sorted(range(len(scores)), key=lambda at: -scores[at])[: max(limit, _NAMES_READ)]
    matches = []
    for place, at in enumerate(best):
        document = searcher.doc(addresses[at])
        share = 0.0
        if place < _NAMES_READ and snapshot.has("names"):
            names = bytes(document["names"][0])
            address = (addresses[at].segment_ord, addresses[at].doc)
            by_terms = [term.share(names) for term, pages in terms if address in pages]
            share = max([naming.share(names, document["id"][0]), *by_terms])
        score = scores[at] + NAME * naming.weight * share**NAME_POWER * boosts[at]
        matches.append(Match(document["id"][0], score, is_named=share >= NAMED))
    matches.sort(key=lambda match: -match.score)
    found = Found(getattr(result, "count", len(matches)), matches[:limit])
    if counts:
        found.counts = _counts(snapshot, matching.pages)
    if len(plan.sequence) > 1 and not plan.outside_content:
        found.has_every_word = snapshot.count(matching.with_every_word()) > 0
        if not found.has_every_word:
            found.is_outside_content = snapshot.count(matching.side_by_side_outside_content()) > 0
    return found


def _addresses(snapshot: Snapshot, pages: Query) -> set[tuple[int, int]]:
    hits = snapshot.searcher.search(pages, _SPARE_HITS, count=False, weight_by_field="weight").hits
    return {(address.segment_ord, address.doc) for _, address in hits}


def _counts(snapshot: Snapshot, pages: Query) -> dict[str, dict[str, int]]:
    """Each value, as a filter, gives just its count. So a host's count includes those of its subdomains."""
    sites = snapshot.terms("site", among=pages)
    hosts = snapshot.terms("host", among=pages, limit=_MAX_COUNTED_HOSTS)
    return {
        "host": {host: sites[host] for host in hosts},
        "type": {name: count for name, count in snapshot.terms("type", among=pages).items() if "/" in name},
        "lang": {tag: count for tag, count in snapshot.terms("lang", among=pages).items() if "-" not in tag},
    }


def among(snapshot: Snapshot, pages: Query, urls: Sequence[str]) -> set[str]:
    """Those of `urls` that are in `pages`."""
    if not urls:
        return set()
    query = all_of([Query.term_set_query(SCHEMA, "id", urls), pages])
    return {
        snapshot.url_at(address)
        for _, address in snapshot.searcher.search(query, len(urls), count=False).hits
    }


def likely_to_quote(snapshot: Snapshot, passage: str, query: str, limit: int) -> list[str]:
    """Pages that have the words of `passage` in order. Those that have all of `query` so come first."""
    phrases = [" ".join(tokens.words(piece)) for piece in passage.split(GAP)]
    if not all(phrases):
        return []
    parts = [(Occur.Must, snapshot.having([phrase], ("content", "title"))) for phrase in phrases]
    parts.append((Occur.Should, snapshot.phrase("content", tokens.words(query))))
    return best(snapshot, Query.boolean_query(parts), limit)


def best(snapshot: Snapshot, pages: Query, limit: int) -> list[str]:
    """The URLs of the pages that score highest."""
    hits = snapshot.searcher.search(pages, limit, count=False).hits
    return [snapshot.url_at(address) for _, address in hits]
