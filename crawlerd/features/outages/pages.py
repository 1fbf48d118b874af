"""Reading a site's stored pages: to compare an answer with one, and to choose some at random."""

import mimetypes
import random
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile

from crawlerd.features.outages import losses
from crawlerd.features.outages.losses import Loss
from crawlerd.features.outages.tables import LOST
from crawlerd.model.errors import DamageError
from crawlerd.model.records import SUCCESSES, CrawlDatum, Outcome, Page, Parse, Slot
from crawlerd.plugins.urls.parts import origin_of
from crawlerd.store.tables import group_members
from crawlerd.store.transaction import Transaction

_SAMPLE_SIZE = 20
_SAMPLED_URLS = 20_000  # A larger site is judged by the part in which it has lost a page.
_NEARBY_URLS = 1000
_NEIGHBOURS = 10
_TYPES = mimetypes.MimeTypes()  # Unlike the module's own functions, this does not depend on the machine.


def is_at_stake(datum: CrawlDatum) -> bool:
    """Whether the record has a page that search would lose."""
    return datum.live and datum.page is not None and not datum.page.noindex and not datum.page.is_asset


def loss_in(tx: Transaction, url: str, outcome: Outcome) -> Loss | None:
    """What the answer, which may be another URL's, leaves of the page that is stored for `url`."""
    if outcome.result not in SUCCESSES:
        return losses.loss_by_status(outcome)
    old = _page_of(tx, url)
    new = outcome.page or _page_of(tx, outcome.url)
    if new is None:
        return None
    loss = None
    if old is None or (old.text_digest and old.text_digest != new.text_digest):
        with suppress(DamageError):  # A follower will meet the damage too, and have it mended.
            parses = [
                tx.parse(page) if page else Parse() for page in (old, new, _neighbour(tx, url, old or new))
            ]
            loss = losses.loss_of_text(outcome.url, *parses)
    return loss or (losses.NOINDEX if new.noindex else None)


def has_new_url(tx: Transaction, url: str) -> bool:
    """Whether the page's text has turned up at another URL since the page last had it."""
    datum = tx.get(url) or CrawlDatum()
    copies = map(tx.get, islice(group_members(tx.store.crawldb, datum.group), _NEIGHBOURS))
    return any(copy and copy.modified_at > datum.fetched_at and not copy.retries for copy in copies)


def has_other_pages(tx: Transaction, url: str) -> bool:
    others = (tx.get(other) for other in islice(_around(tx, url), _NEARBY_URLS) if other != url)
    return any(datum and is_at_stake(datum) for datum in others)


def random_pages(tx: Transaction, lost_url: str, seed: float) -> list[str]:
    """Different pages that are at stake or lately lost. Files are a last resort, since they outlive most outages."""
    urls = list(islice(_around(tx, lost_url), _SAMPLED_URLS))
    random.Random(f"{lost_url} {seed}").shuffle(urls)
    pages: dict[str, str] = {}  # By their text's digest.
    files: dict[str, str] = {}
    for url in urls:
        datum = tx.store.crawldb.get(url)
        if datum is None or datum.page is None or datum.slot in (Slot.HELD, Slot.REFUSED):
            continue
        if is_at_stake(datum) or LOST.get(tx, url):
            is_file = _TYPES.guess_type(url.partition("?")[0])[0] not in (None, "text/html")
            (files if is_file else pages)[datum.page.text_digest or url] = url
        if len(pages) == _SAMPLE_SIZE:
            break
    return list((pages if len(pages) > 1 else pages | files).values())[:_SAMPLE_SIZE]


def _page_of(tx: Transaction, url: str) -> Page | None:
    datum = tx.get(url)
    return datum.page if datum else None


def _neighbour(tx: Transaction, url: str, own: Page) -> Page | None:
    """A page with another text. One that was stored at about the same time has the same template."""
    pages = (_page_of(tx, other) for other in islice(_around(tx, url), _NEARBY_URLS))
    others = (page for page in pages if page and page.text_digest not in ("", own.text_digest))
    return min(
        islice(others, _NEIGHBOURS), key=lambda page: abs(page.fetched_at - own.fetched_at), default=None
    )


def _around(tx: Transaction, url: str) -> Iterator[str]:
    """The site's URLs after this one, and then the rest."""
    prefix = f"{origin_of(url)}/"
    urls_with = tx.store.crawldb.urls_with
    rest = takewhile(lambda other: other <= url, urls_with(prefix))
    return chain(urls_with(prefix, url), rest)
