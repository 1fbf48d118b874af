"""Link graphs as sparse matrices, a row for each source, and their PageRank. It shares no code with crawlerd."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Links = Any  # A csr_array of ones. SciPy has no types of its own.

DAMPING = 0.85


def link_matrix(pages: int, sources: Ints, targets: Ints) -> Links:
    """A repeated link counts once, and a link from a page to itself not at all."""
    keep = sources != targets
    links = csr_array((np.ones(keep.sum()), (sources[keep], targets[keep])), shape=(pages, pages))
    links.data[:] = 1
    return links


def targets_of(links: Links, page: int) -> list[int]:
    return list(links.indices[links.indptr[page] : links.indptr[page + 1]].tolist())


def reachable(links: Links, seeds: list[int]) -> Ints:
    hops = csgraph.dijkstra(links, indices=seeds, unweighted=True, min_only=True)
    return np.flatnonzero(np.isfinite(hops))


def relative_ranks(links: Links, damping: float = DAMPING) -> Floats:
    """The solution of x(p) = 1 + d·Σ x(q)/out(q), by iteration, to about ten digits."""
    shares, inlinks = damping / np.maximum(links.sum(axis=1), 1), links.T.tocsr()
    ranks: Floats = np.ones(links.shape[0])
    while True:
        before, ranks = ranks, 1 + inlinks @ (ranks * shares)
        if np.max(np.abs(ranks - before) / ranks) < 1e-11:
            return np.asarray(ranks)


def pagerank(links: Links) -> Floats:
    """It sums to 1. Scaling is the same as letting a page without links jump to any page."""
    ranks = relative_ranks(links)
    return ranks / float(ranks.sum())
