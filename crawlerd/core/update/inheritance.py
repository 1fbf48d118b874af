"""What a record takes from the links that reach it, apart from their score: depth, metadata and sitemap dates."""

from collections.abc import Callable

from crawlerd.core.update.writer import reaches_further
from crawlerd.model import lifecycle
from crawlerd.model.records import DAY_S, CrawlDatum, Link, Slot, Status
from crawlerd.settings.schema import Settings


class Inheritance:
    """Edits the copy of a record that it is given, and does no I/O. For the update thread."""

    def __init__(self, settings: Settings, now: Callable[[], float]) -> None:
        self._max_depth = settings.scoring.depth.max
        self._min_rest_s = settings.schedule.min_interval_s / 24
        self._now = now
        self._started_at = now()

    def apply(self, datum: CrawlDatum, links: list[Link], is_new: bool) -> None:
        if not datum.seed:
            for link in links:
                self._take_path(datum, link)
            if not datum.fetched_at:
                _take_metadata(datum, links, is_new)
        for link in links:
            if link.modified_at > datum.listed_at:
                self._take_lastmod(datum, link.modified_at)

    def is_news(self, link: Link, target: CrawlDatum) -> bool:
        """Whether a link that has been paid before has anything to tell its target now."""
        if target.seed:
            return False
        if target.is_asset:
            return True
        if reaches_further(link, target, self._max_depth) or link.hops < target.hops:
            return True
        return not target.fetched_at and bool(link.state or link.metadata)

    def _take_path(self, datum: CrawlDatum, link: Link) -> None:
        if reaches_further(link, datum, self._max_depth):
            if link.depth < datum.depth:
                datum.depth = link.depth
                datum.parent = link.source
            datum.max_depth = max(datum.max_depth, link.max_depth, key=lambda limit: limit or self._max_depth)
            if datum.slot is Slot.HELD:
                lifecycle.make_due(datum, datum.due_at)
                datum.reason = ""
        if link.sitemap_of and not datum.page:
            datum.sitemap_of = link.sitemap_of
        if link.hops < datum.hops:
            datum.hops = link.hops

    def _take_lastmod(self, datum: CrawlDatum, modified_at: float) -> None:
        """A sitemap or feed gives a later date for the page than any before, which may make the page due."""
        now = self._now()
        if modified_at > now + DAY_S:
            return
        # A date that has moved forward is news even if it lies before the last fetch, since it may lack a time of day.
        is_news = bool(datum.listed_at) or modified_at > datum.fetched_at
        # Some sitemaps date every page "now", which must not make one run fetch its pages twice.
        has_rested = datum.requested_at < max(self._started_at, now - self._min_rest_s)
        is_waiting = datum.slot is Slot.DUE and datum.status is not Status.BLOCKED
        if is_news and has_rested and is_waiting:
            lifecycle.make_due(datum, now)
        if has_rested or modified_at <= datum.fetched_at:
            datum.listed_at = modified_at


def _take_metadata(datum: CrawlDatum, links: list[Link], is_new: bool) -> None:
    """Until its first fetch, a URL has the metadata of the link that paid it most."""
    best = links[0] if len(links) == 1 else max(links, key=lambda link: link.score)
    fills_a_gap = bool(best.metadata) and not datum.metadata and not best.score
    if is_new or best.score > datum.donor_score or fills_a_gap:
        datum.donor_score = max(best.score, datum.donor_score)
        datum.metadata = dict(best.metadata)
