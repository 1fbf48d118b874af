"""Reading a site's stored pages, and choosing among them with a bounded number of reads.

Neighbouring URLs share their fate, so a stretch of a large site's records is no random sample. `SAMPLE_INDEX`
therefore lists one page in 16 in the order of a hash, where any stretch is one.
"""

import hashlib
import mimetypes
import random
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from crawlerd.features.outages import losses
from crawlerd.features.outages.losses import Loss
from crawlerd.features.outages.tables import LOST, SAMPLE_INDEX
from crawlerd.model.errors import DamageError
from crawlerd.model.records import SUCCESSES, CrawlDatum, Outcome, Page, Parse, Slot
from crawlerd.plugins.urls.parts import origin_of
from crawlerd.store import keys
from crawlerd.store.level import rows_from
from crawlerd.store.transaction import Transaction

_SAMPLE_SIZE = 20
_MAX_ROWS = 1000
_NEIGHBOURS = 10
_TYPES = mimetypes.MimeTypes()  # Unlike the module's own functions, this does not depend on the machine.


def is_at_stake(datum: CrawlDatum) -> bool:
    """Whether the record has a page that search would lose."""
    return datum.live and datum.page is not None and not datum.page.noindex and not datum.page.is_asset


class SitePages:
    """Owns `SAMPLE_INDEX`. For the update thread."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._crawldb = tx.store.crawldb

    def urls(self, origin: str, start: str = "", table: bytes = keys.RECORD) -> Iterator[str]:
        """In order from `start` on, the origin's URLs that have a committed row in the table."""
        prefix = table + f"{origin}/".encode()
        rows = rows_from(self._crawldb.level, max(prefix, table + start.encode()), prefix)
        return (key[len(table) :].decode() for key, _ in rows)

    def loss_in(self, url: str, outcome: Outcome) -> Loss | None:
        """What the answer would do to the page that is stored for the URL, if there is one."""
        if outcome.result not in SUCCESSES:
            return losses.loss_by_status(outcome)
        old = self._page_of(url)
        new = outcome.page or old
        if new is None:
            return None
        loss = None
        if old is None or (old.text_digest and old.text_digest != new.text_digest):
            with suppress(DamageError):  # A follower will meet the damage too, and have it mended.
                neighbour = self._parse(self._neighbour(url, old or new))
                loss = losses.loss_of_text(outcome.url, self._parse(old), self._parse(new), neighbour)
        return loss or (losses.NOINDEX if new.noindex else None)

    def _page_of(self, url: str) -> Page | None:
        datum = self._tx.get(url)
        return datum.page if datum else None

    def _parse(self, page: Page | None) -> Parse:
        if page is None:
            return Parse()
        self._tx.flush_segment(page.parse_data)
        return self._tx.reader.parse(page)

    def set_listed(self, url: str, is_listed: bool) -> None:
        digest = hashlib.blake2b(url.encode(), digest_size=8).hexdigest()
        if digest.endswith("0") and not _is_file(url):
            name = f"{origin_of(url)}/{digest}"
            if is_listed:
                SAMPLE_INDEX.put(self._tx, name, url)
            else:
                SAMPLE_INDEX.delete(self._tx, name)

    def sample(self, lost_url: str, seed: float) -> list[str]:
        """Pages that are in search or have lately been lost. Files are a last resort, since they outlive most outages."""
        origin = origin_of(lost_url)
        dice = random.Random(f"{origin} {seed}")
        listed = islice(self._crawldb.scan(SAMPLE_INDEX.key(f"{origin}/")), _MAX_ROWS)
        pages = self._choose([SAMPLE_INDEX.decode(value) for _, value in listed], dice)
        if len(pages) == _SAMPLE_SIZE:
            return pages
        urls = sorted(set(self._around(lost_url)))
        pages = self._choose([url for url in urls if not _is_file(url)], dice)
        return pages if len(pages) > 1 else self._choose(urls, dice)

    def has_others(self, url: str) -> bool:
        return any(map(is_at_stake, self._others(url)))

    def _neighbour(self, url: str, own: Page) -> Page | None:
        """A page with another text. One that was stored at about the same time has the same template."""
        pages = (datum.page for datum in self._others(url) if datum.page)
        nearby = islice(
            (page for page in pages if page.text_digest not in ("", own.text_digest)), _NEIGHBOURS
        )
        return min(nearby, key=lambda page: abs(page.fetched_at - own.fetched_at), default=None)

    def _others(self, url: str) -> Iterator[CrawlDatum]:
        return (datum for other in self._around(url) if other != url and (datum := self._tx.get(other)))

    def _around(self, url: str) -> Iterator[str]:
        for start in (url, ""):
            yield from islice(self.urls(origin_of(url), start), _MAX_ROWS)

    def _choose(self, urls: list[str], dice: random.Random) -> list[str]:
        dice.shuffle(urls)
        return list(islice(filter(self._is_eligible, urls), _SAMPLE_SIZE))

    def _is_eligible(self, url: str) -> bool:
        datum = self._tx.get(url)
        if datum is None or datum.page is None or datum.slot in (Slot.HELD, Slot.REFUSED):
            return False
        return (datum.searchable and is_at_stake(datum)) or bool(LOST.get(self._tx, url))


def _is_file(url: str) -> bool:
    return _TYPES.guess_type(url.partition("?")[0])[0] not in (None, "text/html")
