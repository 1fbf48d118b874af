"""A generated web graph.

Host sizes and inlinks follow power laws, and outlinks are log-normal. Each page has a link from an
earlier page of its host, so all of a host can be reached from its front page, which is also its most
attractive. Every other link picks a target, in its own host or anywhere, in proportion to its appeal.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from benchmarks.graphs import Floats, Ints, Links, link_matrix

_LINKS_PER_PAGE = 8
_INTERNAL_SHARE = 0.8
_INLINK_EXPONENT = 2.1
_HOST_EXPONENT = 2.2
_SMALLEST_HOST = 15
_OFF_TOPIC_ACCEPTANCE = 0.3
_DRAWS = 25


@dataclass(frozen=True, slots=True)
class Web:
    hosts: Ints  # Each page's, in rising order. A host's first page is its front page.
    appeal: Floats
    links: Links

    @property
    def front_pages(self) -> Ints:
        return _bounds(self.hosts)[:-1]

    def describe(self) -> dict[str, float]:
        sources, targets = self.links.nonzero()
        return {
            "pages": len(self.hosts),
            "hosts": len(self.front_pages),
            "links_per_page": len(sources) / len(self.hosts),
            "internal_share": float(np.mean(self.hosts[sources] == self.hosts[targets])),
            "most_inlinks": int(np.bincount(targets).max()),
        }


def draw_hosts(pages: int, random: Generator) -> Ints:
    """The host of each page. None has more than a tenth of a large web."""
    sizes = _SMALLEST_HOST * (1 + random.pareto(_HOST_EXPONENT - 1, pages // _SMALLEST_HOST + 1))
    ends = np.minimum(sizes, max(pages // 10, _SMALLEST_HOST)).astype(np.int64).cumsum()
    return np.searchsorted(ends, np.arange(pages), side="right")


def draw_web(hosts: Ints, random: Generator, topics: Ints | None = None) -> Web:
    """With a topic for each page, links prefer targets of their source's topic."""
    count, bounds = len(hosts), _bounds(hosts)
    appeal = 1 + random.pareto(_INLINK_EXPONENT - 1, count)
    for start, stop in pairwise(bounds):
        best = start + appeal[start:stop].argmax()
        appeal[[start, best]] = appeal[[best, start]]
    pages, fronts = np.arange(count), bounds[hosts]
    parents = fronts + (random.random(count) * (pages - fronts)).astype(np.int64)
    return _add_links(Web(hosts, appeal, link_matrix(count, parents, pages)), pages, random, topics)


def relink(web: Web, pages: Ints, random: Generator) -> Web:
    """`pages` lose all their links, and draw new ones."""
    sources, targets = web.links.nonzero()
    keep = ~np.isin(sources, pages)
    bare = replace(web, links=link_matrix(len(web.hosts), sources[keep], targets[keep]))
    return _add_links(bare, pages, random, None)


def _add_links(web: Web, pages: Ints, random: Generator, topics: Ints | None) -> Web:
    count, bounds, links = len(web.hosts), _bounds(web.hosts), web.links
    mean = _LINKS_PER_PAGE - links[pages].nnz / len(pages)
    sources = np.repeat(pages, np.rint(mean * random.lognormal(-0.18, 0.6, len(pages))).astype(np.int64))
    internal = random.random(len(sources)) > (1 - _INTERNAL_SHARE) * _LINKS_PER_PAGE / mean
    summed = np.concatenate(([0], web.appeal.cumsum()))
    for _ in range(_DRAWS):  # A link that is refused, or is there already, draws again.
        if not len(sources):
            break
        low = np.where(internal, summed[bounds[web.hosts[sources]]], 0)
        high = np.where(internal, summed[bounds[web.hosts[sources] + 1]], summed[-1])
        targets = np.searchsorted(summed[:-1], random.uniform(low, high), side="right") - 1
        taken = np.zeros(len(sources), bool)
        taken[np.unique(sources * count + targets, return_index=True)[1]] = True
        taken &= (sources != targets) & (links[sources, targets] == 0)
        if topics is not None:
            taken &= (topics[sources] == topics[targets]) | (
                random.random(len(taken)) < _OFF_TOPIC_ACCEPTANCE
            )
        links = links + link_matrix(count, sources[taken], targets[taken])
        sources, internal = sources[~taken], internal[~taken]
    return replace(web, links=links)


def _bounds(hosts: Ints) -> Ints:
    return np.searchsorted(hosts, np.arange(hosts[-1] + 2))
