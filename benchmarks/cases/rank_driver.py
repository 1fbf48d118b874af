"""The measured process of `benchmarks.ranks`: python -m benchmarks.cases.rank_driver LINKDB EDGES.

Each line of EDGES is a URL and its targets. It applies them all, pushes until ranks have settled, and
prints what that took. The loop is that of `Ranker.step`, with its constants. It must not import NumPy.
"""

import gc
import json
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from crawlerd.core.links.linkrank import _FLUSH_GAP_S, _MAX_WEIGHT
from crawlerd.settings.schema import LinkRank
from crawlerd.store.level import LINKDB_BLOCK_BYTES, open_level
from crawlerd.store.linkdb import LinkDb
from crawlerd.store.ranks import RankGraph
from crawlerd.util.slices import SLICE_S

_STEP = 100


def settle(graph: RankGraph, lines: Iterator[str]) -> dict[str, float]:
    started = flushed_at = loaded_at = time.monotonic()
    pushes_before, flushes, done = graph.state.pushes, 0, False
    while not done:
        deadline = time.monotonic() + SLICE_S
        while not done and time.monotonic() < deadline and graph.weight < _MAX_WEIGHT:
            if rows := list(islice(lines, _STEP)):
                for url, *targets in map(str.split, rows):
                    graph.set_targets(url, targets)
                loaded_at = time.monotonic()
            elif graph.state.queued:
                graph.push_some(_STEP)
            else:
                done = True
        if done or graph.weight >= _MAX_WEIGHT or time.monotonic() - flushed_at > _FLUSH_GAP_S:
            graph.flush(lambda nodes: None)
            flushed_at, flushes = time.monotonic(), flushes + 1
    return {
        "settle_s": flushed_at - started,
        "edges_s": loaded_at - started,
        "pushes": graph.state.pushes - pushes_before,
        "flushes": flushes,
    }


def main(linkdb: Path, edges: Path) -> None:
    gc.freeze()  # As the daemon does.
    gc.set_threshold(50_000)
    settings = LinkRank()
    with open_level(linkdb, create=True, block_bytes=LINKDB_BLOCK_BYTES) as level, edges.open() as lines:
        graph = RankGraph(LinkDb(level), settings.tolerance)
        graph.state.damping = settings.damping
        print(json.dumps(settle(graph, lines)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
