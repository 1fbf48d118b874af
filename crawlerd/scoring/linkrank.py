"""LinkRank as a filter: a page's rank steers the crawl and boosts it in search.

The ranks are worked out in `stages/rank.py`, which tells each record its own when that moves.
"""

from collections.abc import Sequence

from crawlerd.model import CrawlDatum, Inlink, Link, Parse
from crawlerd.plugins import Context
from crawlerd.scoring.base import Fields, ScoringFilter

KEY = "linkrank"  # In `datum.state`: its rank, relative to that of a page with no inlinks.


class LinkRank(ScoringFilter):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._settings = context.settings.scoring.linkrank
        self._gives_score = "opic" not in context.settings.scoring.chain

    def generator_sort_value(self, url: str, datum: CrawlDatum, value: float) -> float:
        return value * float(datum.state.get(KEY, 1.0))

    def update_db_score(self, url: str, old: CrawlDatum | None, datum: CrawlDatum, links: list[Link]) -> None:
        if self._gives_score:
            datum.score = (1 - self._settings.damping) * datum.state.get(KEY, 1.0)

    def indexer_score(
        self, url: str, doc: Fields, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink], value: float
    ) -> float:
        return value * float(datum.state.get(KEY, 1.0) ** self._settings.index_power)
