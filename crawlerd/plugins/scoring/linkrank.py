"""LinkRank as a filter: a page's rank steers the crawl and boosts it in search.

The ranks are worked out in `core/links/linkrank.py`, which copies a rank into its record when it changes.
"""

from collections.abc import Sequence

from crawlerd.model.records import CrawlDatum, Inlink, Link, Parse
from crawlerd.plugins.loading import Context
from crawlerd.plugins.scoring.base import Fields, ScoringFilter, trusted
from crawlerd.settings import schema

KEY = "linkrank"  # In `datum.state`: a stamp, and the page's rank relative to that of a page with no inlinks.


def stamp_of(settings: schema.LinkRank) -> str:
    """A label for these settings. It is stored with each rank, so that ranks from other settings are ignored."""
    options = (
        settings.ignore_same_host,
        settings.ignore_same_domain,
        settings.one_link_per_page,
        settings.one_link_per_domain,
    )
    return f"{settings.damping} {''.join(str(int(option)) for option in options)}"


def relative_rank(datum: CrawlDatum, stamp: str) -> float:
    told_stamp, rank = datum.state.get(KEY, ("", 1.0))
    return float(rank) if told_stamp == stamp else 1.0


@trusted
class LinkRank(ScoringFilter):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._settings = context.settings.scoring.linkrank
        self._stamp = stamp_of(self._settings)
        self._gives_score = "opic" not in context.settings.scoring.chain

    def generator_sort_value(self, url: str, datum: CrawlDatum, value: float) -> float:
        return value * relative_rank(datum, self._stamp)

    def update_db_score(self, url: str, old: CrawlDatum | None, datum: CrawlDatum, links: list[Link]) -> None:
        if self._gives_score:
            datum.score = (1 - self._settings.damping) * relative_rank(datum, self._stamp)

    def indexer_score(
        self, url: str, doc: Fields, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink], value: float
    ) -> float:
        return value * float(relative_rank(datum, self._stamp) ** self._settings.index_power)
