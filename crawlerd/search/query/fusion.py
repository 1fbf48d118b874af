"""One ranking from those of several searchers. These are pure functions.

Each searcher's scores are scaled so that its best page has 1, and the first page that it leaves out would have 0. A
page's fused score is the sum. The pages that the query names come before all others.
"""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from crawlerd.search.query.base import STRONG_SCORE, Match

DEPTH = 100  # How many of each searcher's best pages are fused.


def fuse(by_words: list[Match], others: Sequence[list[Match]]) -> list[Match]:
    """Each list is best first, over all shards. `by_words` may be longer than DEPTH, and its rest comes last."""
    if not any(others):
        return by_words
    matches = {match.url: match for match in by_words[:DEPTH]}
    scores = defaultdict(float, _scaled(by_words))
    named = [match.url for match in by_words[:DEPTH] if match.is_named]
    word_scores = dict(scores)
    for ranking in filter(None, others):
        # The best page of a searcher that found nothing good must not count as much as the best page by words.
        weight = min(1.0, ranking[0].score / STRONG_SCORE)
        for url, score in _scaled(ranking).items():
            scores[url] += weight * score
        for match in ranking[:DEPTH]:
            matches[match.url] = _merged(matches.get(match.url, match), match)
    for url in named:
        scores[url] = 1 + len(others) + word_scores[url]
    fused = [replace(matches[url], score=scores[url]) for url in sorted(scores, key=lambda url: -scores[url])]
    return fused + [replace(match, score=0.0) for match in by_words[DEPTH:] if match.url not in scores]


def _merged(earlier: Match, later: Match) -> Match:
    """Two searchers' matches of one page. The first searcher that knows its sections gives the place."""
    return earlier if earlier.sections else replace(later, is_named=earlier.is_named)


def _scaled(ranking: list[Match]) -> dict[str, float]:
    best = ranking[:DEPTH]
    if not best:
        return {}
    zero = best[-1].score if len(best) == DEPTH else 0.0
    spread = best[0].score - zero
    return {match.url: (match.score - zero) / spread if spread else 1.0 for match in best}
