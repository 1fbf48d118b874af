"""Depth: follow links only so far from a seed, and nearer pages first.

The update stage, and not this filter, keeps each record's depth at the shortest known path. It looks at a
page's stored links again when its depth falls.
"""

from crawlerd.model.records import CrawlDatum, Link, Parse
from crawlerd.plugins.loading import Context
from crawlerd.plugins.scoring.base import ScoringFilter, trusted

_RANKED_LEVELS = 1000  # Deeper pages all rank alike, so a high limit does not inflate the sort values.


@trusted
class Depth(ScoringFilter):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._max = context.settings.scoring.depth.max

    def generator_sort_value(self, url: str, datum: CrawlDatum, value: float) -> float:
        limit = datum.max_depth or self._max
        if datum.depth > limit:
            return 0.0
        return value * max(1, 1 + min(limit, _RANKED_LEVELS) - datum.depth)

    def distribute_score_to_outlinks(
        self, url: str, datum: CrawlDatum, parse: Parse, targets: list[Link], all_count: int
    ) -> None:
        limit = datum.max_depth or self._max
        if datum.depth >= limit:  # A redirect stays at its source's depth, so it passes.
            targets[:] = [link for link in targets if link.depth <= limit]

    def refusal(self, url: str, datum: CrawlDatum) -> str | None:
        limit = datum.max_depth or self._max
        if datum.depth > limit and not datum.requested_at:
            return f"depth {datum.depth} is beyond the limit of {limit} (scoring.depth.max)"
        return None
