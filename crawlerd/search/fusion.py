"""One ranking from those of several searchers. These are pure functions."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from crawlerd.search.base import Match

DEPTH = 100  # How many of each searcher's best pages are fused.


def fuse(by_words: list[Match], others: Sequence[list[Match]]) -> list[Match]:
    """Each list is best first, over all shards. `by_words` may be longer than DEPTH, and its rest comes last."""
    if not any(others):
        return by_words
    scores: dict[str, float] = defaultdict(float)
    matches: dict[str, Match] = {}
    for ranking in (by_words, *others):
        best = ranking[:DEPTH]
        for match in best:
            spread = best[0].score - best[-1].score
            scores[match.url] += (match.score - best[-1].score) / spread if spread else 1.0
            matches[match.url] = match
    fused = [replace(matches[url], score=scores[url]) for url in sorted(scores, key=lambda url: -scores[url])]
    return fused + [replace(match, score=0.0) for match in by_words[DEPTH:] if match.url not in scores]
