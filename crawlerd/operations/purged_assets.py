"""Which assets go with a purge: those that only the purged pages need.

A record names just one of the pages that need it, and a page's assets may lie in other shards. So each shard lists
its assets and what its pages name, and the caller puts the lists together.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice

from crawlerd.model.errors import DamageError
from crawlerd.model.records import CrawlDatum, Parse
from crawlerd.model.results import Needs
from crawlerd.plugins.urls.bans import Ban, Bans
from crawlerd.store.segments import SegmentReader
from crawlerd.store.store import Store

_SLICE_RECORDS = 5000


def needs_in(store: Store, ban: Ban, duplicates: Sequence[str], of_assets: bool, after: str) -> Needs:
    """One slice of the assets, or else of the pages."""
    meta = store.meta()
    if of_assets and not (meta.assets or meta.finds_assets):
        return Needs({}, {}, [], [], [], None)
    bans = Bans(
        [Ban(ban.kind, ban.value, erases=True), *(Ban("url", url, erases=True) for url in duplicates)]
    )
    assets: dict[str, list[str]] = {}
    guesses: dict[str, list[str]] = {}
    purged: set[str] = set()
    kept: set[str] = set()
    maybe_purged: set[str] = set()
    records = list(islice(store.crawldb.items(after), _SLICE_RECORDS))
    with store.segment_reader() as reader:
        for url, datum in records:
            if _is_stored_as_asset(datum) != of_assets:
                continue
            parse = _parse_of(datum, reader)
            named = [*parse.assets, datum.moved_to] if datum.moved_to else parse.assets
            if bans.erases(url):
                purged.update(named)
                if not of_assets:
                    maybe_purged.update(parse.guessed_assets)
            elif of_assets:
                assets[url] = named
                if parse.guessed_assets:
                    guesses[url] = parse.guessed_assets
                # Perhaps only an earlier version of the page names it.
                if datum.needed_by and bans.erases(datum.needed_by):
                    maybe_purged.add(url)
            else:
                kept.update(named, parse.guessed_assets, (link.url for link in parse.outlinks))
    last = records[-1][0] if len(records) == _SLICE_RECORDS else None
    return Needs(assets, guesses, sorted(purged), sorted(maybe_purged), sorted(kept), last)


def _is_stored_as_asset(datum: CrawlDatum) -> bool:
    """An image that is linked to as well counts, unless the operator has named it."""
    is_unread = datum.page is not None and datum.page.is_asset
    return datum.is_asset or (is_unread and not datum.seed and not datum.kept)


def _parse_of(datum: CrawlDatum, reader: SegmentReader) -> Parse:
    """Damage must not stop a purge."""
    if datum.page is not None:
        with suppress(DamageError):
            return reader.parse_data(datum.page)
    return Parse()


def assets_to_purge(slices: Callable[[bool], Iterable[Needs]]) -> list[str]:
    """`slices` takes `of_assets`. In a crawl without assets, no record is read."""
    named: dict[str, list[str]] = {}
    guesses: dict[str, list[str]] = {}
    purged: set[str] = set()
    maybe_purged: set[str] = set()
    kept: set[str] = set()
    for needs in slices(True):
        named |= needs.assets
        guesses |= needs.guesses
        purged.update(needs.purged)
        maybe_purged.update(needs.maybe_purged)
    if not named:
        return []
    for needs in slices(False):
        purged.update(needs.purged)
        maybe_purged.update(needs.maybe_purged)
        kept.update(url for url in needs.kept if url in named)

    def reached(start: Iterable[str], may_guess: Callable[[str], bool]) -> set[str]:
        found: set[str] = set()
        todo = list(start)
        while todo:
            if (url := todo.pop()) in named and url not in found:
                found.add(url)
                todo += named[url]
                todo += filter(may_guess, guesses.get(url, ()))
        return found

    # A site's script may list the data of all its pages. Such a guess does not save what a purged page has loaded.
    staying = reached(kept, lambda url: url not in purged)
    return sorted(reached(purged | maybe_purged, lambda url: True) - staying)
