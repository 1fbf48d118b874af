"""Choosing a witness: a page that is known to be good, whose answer shows whether its site is well."""

from collections.abc import Container, Iterator
from itertools import chain, islice, takewhile

from crawlerd.model import CrawlDatum, Slot
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.transaction import Transaction
from crawlerd.store.watches import Watch
from crawlerd.update.outage.signs import has_come_with, is_at_stake
from crawlerd.urls.parts import origin_of

_RECORDS_LOOKED_AT = 300  # From the suspect on, and again from the start of its origin.
_ANCESTORS_LOOKED_AT = 10


class Witnesses:
    """Looks through a bounded sample of an origin's records. It keeps no state. For the update thread."""

    def __init__(self, tx: Transaction, crawldb: CrawlDb, leased: Container[str]) -> None:
        self._tx = tx
        self._crawldb = crawldb
        self._leased = leased

    def exist_for(self, suspect: str) -> bool:
        """Whether the origin has another page in search, even one that is failing just now."""
        return next(self._candidates(suspect), None) is not None

    def choose(self, watch: Watch) -> str | None:
        """If pages were replaced, the one whose URL is most like theirs, since a sign-in may guard one part of a site.

        Otherwise the page that was last found good, and after that the page nearest to a seed. Those two are
        the least likely to have been removed along with the suspect.
        """
        suspect = watch.examples[0]
        asked = watch.asked
        candidates = {
            url: datum
            for url, datum in self._candidates(suspect)
            if url not in asked
            and url not in self._leased
            and not datum.retries
            and not has_come_with(watch, datum)
        }
        if not candidates:
            return None
        if not watch.failures:
            return max(candidates, key=lambda url: _shared_start(url, suspect))
        if asked:
            return min(candidates, key=lambda url: (candidates[url].depth, len(url)))
        return max(candidates, key=lambda url: candidates[url].fetched_at)

    def _candidates(self, suspect: str) -> Iterator[tuple[str, CrawlDatum]]:
        origin = origin_of(suspect)
        sample = chain(
            self._ancestors(suspect), self._urls_after(suspect, origin), self._urls_after(origin, origin)
        )
        for url in sample:
            datum = self._tx.get(url)
            if datum is None or url == suspect or origin_of(url) != origin:
                continue
            if is_at_stake(datum) and datum.slot is not Slot.HELD:
                yield url, datum

    def _ancestors(self, url: str) -> Iterator[str]:
        for _ in range(_ANCESTORS_LOOKED_AT):
            datum = self._tx.get(url)
            if datum is None or not datum.parent:
                return
            url = datum.parent
            yield url

    def _urls_after(self, after: str, origin: str) -> Iterator[str]:
        if after == origin:
            yield f"{origin}/"
            after = f"{origin}/"
        urls = takewhile(lambda url: url.startswith(f"{origin}/"), self._crawldb.urls(after))
        yield from islice(urls, _RECORDS_LOOKED_AT)


def _shared_start(one: str, other: str) -> int:
    """How many characters the two have in common at their start."""
    pairs = zip(one, other, strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
