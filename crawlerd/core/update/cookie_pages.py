"""Which pages on the way from a seed set cookies. Their stored responses say so, though not the cookies' values."""

from contextlib import suppress

from crawlerd.model.errors import DamageError
from crawlerd.plugins.urls.parts import domain_of, host_of
from crawlerd.store.transaction import Transaction

_MAX_STEPS = 20


def cookie_pages(tx: Transaction, url: str) -> dict[str, bool]:
    """Those on the way to `url` within its domain, itself included, and whether each is a seed. For the update thread."""
    domain = domain_of(host_of(url))
    pages = {}
    for _ in range(_MAX_STEPS):
        datum = tx.get(url) if url and domain_of(host_of(url)) == domain else None
        if datum is None:
            break
        if datum.response is not None:
            with suppress(DamageError):
                tx.flush_segment(datum.response)
                if "set-cookie" in tx.reader.response(datum.response).headers:
                    pages[url] = datum.seed
        url = datum.parent
    return dict(reversed(pages.items()))
