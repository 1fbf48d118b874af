"""Picking the URLs of a site, or of some bans, out of a sorted store without reading the rest.

Each function yields in order, so a pass can go on after the last URL that it did.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, takewhile

from crawlerd.plugins.urls.bans import Ban
from crawlerd.plugins.urls.parts import domain_of, host_of, origin_of

UrlsFrom = Callable[[str], Iterator[str]]  # A store's URLs in order, from the first that is not below this.
_LAST_CHARACTER = "\U0010ffff"


def merged(*streams: Iterable[str]) -> Iterator[str]:
    """Sorted streams as one, without repeats."""
    return (url for url, _ in groupby(heapq.merge(*streams)))


def with_prefix(urls_from: UrlsFrom, prefix: str, after: str) -> Iterator[str]:
    return takewhile(lambda url: url.startswith(prefix), urls_from(max(prefix, f"{after}\0")))


def at_places(urls_from: UrlsFrom, places: Iterable[str], after: str) -> Iterator[str]:
    """The URLs, of any scheme, that go on with one of `places` after their "://". No place may start another."""
    places = sorted(places)
    start = after.partition("://")[0]
    while (first := next(urls_from(start), None)) is not None:
        scheme = first.partition(":")[0]
        for place in places:
            yield from with_prefix(urls_from, f"{scheme}://{place}", after)
        start = f"{scheme}:{_LAST_CHARACTER}"


def places_of(host: str) -> list[str]:
    """The places of a host on any port."""
    return [f"{host}/", f"{host}:"]


def around_domain(urls_from: UrlsFrom, domain: str, after: str) -> Iterator[str]:
    """The URLs of a domain. Its hosts lie anywhere in the order, so one URL of each other origin comes too."""
    start = f"{after}\0"
    while (first := next(urls_from(start), None)) is not None:
        prefix = f"{origin_of(first)}/"
        if domain_of(host_of(first)) == domain:
            yield from with_prefix(urls_from, prefix, after)
        else:
            yield first
        start = prefix + _LAST_CHARACTER


def around_bans(urls_from: UrlsFrom, bans: Sequence[Ban], after: str) -> Iterator[str]:
    """Every URL that the bans may cover. A pattern may cover any, so the caller must still match each."""
    if any(ban.kind == "pattern" for ban in bans):
        return urls_from(f"{after}\0")
    named = sorted(ban.value for ban in bans if ban.kind == "url" and ban.value > after)
    places = {place for ban in bans if ban.kind == "host" for place in places_of(ban.value)}
    stored = (url for url in named if next(urls_from(url), None) == url)
    return merged(stored, at_places(urls_from, places, after))
