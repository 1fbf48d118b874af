"""How soon a crawl collects PageRank: OPIC against breadth-first and the best possible order.

The best possible order is that of the true ranks. It need not find a page before it fetches it, and it
owes no host a delay, so no crawler can match it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.fixtures.arenas import Arena, documentation, generated
from benchmarks.fixtures.graphs import pagerank
from benchmarks.fixtures.sites import SITES
from benchmarks.fixtures.web_graph import draw_hosts, draw_web
from benchmarks.harness import report
from benchmarks.harness.curves import BASELINE, BEST, plot_curves
from benchmarks.harness.trials import STEPS, Pace, Trial, final_ratio, median_trial, run_trial
from crawlerd.settings.schema import Scoring

_TARGET = 0.88
_MARKS = (0.05, 0.10, 0.25)
_CHAINS = {"OPIC": Scoring().chain, BASELINE: ("depth",)}
_GENERATED = "generated web"
_SEEDS = 5


@contextmanager
def _arena(name: str, pages: int, seed: int) -> Iterator[tuple[Arena, dict[str, float]]]:
    if name != _GENERATED:
        with documentation(next(site for site in SITES if site.name == name)) as arena:
            yield arena, {}
        return
    random = np.random.default_rng(seed)
    web = draw_web(draw_hosts(pages, random), random)
    seeds = random.permutation(web.front_pages)[:_SEEDS].tolist()
    with generated(web, seeds, [f"Page {page}" for page in range(pages)]) as (arena, _):
        yield arena, web.describe()


def run(pages: int, seeds: Sequence[int], paces: Sequence[Pace]) -> list[Path]:
    names = [*(site.name for site in SITES), _GENERATED]
    webs: dict[str, list[dict[str, float]]] = defaultdict(list)
    trials: dict[tuple[str, Pace], list[Trial]] = defaultdict(list)
    rows = []
    print(f"PageRank collected after {', '.join(f'{mark:.0%}' for mark in _MARKS)} of the pages")
    print(f"{'':39}" + "".join(f"{label:18}" for label in (BEST, *_CHAINS)) + "OPIC / best")
    for name in names:
        # One host is fetched one page at a time anyway.
        its_paces = [pace for pace in paces if name == _GENERATED or not pace.concurrency]
        for seed in seeds:
            with _arena(name, pages, seed) as (arena, facts):
                webs[name].append(facts | {"reachable_pages": len(arena.pages)})
                ranks = dict(zip(arena.pages, pagerank(arena.links).tolist(), strict=True))
                for pace in its_paces:
                    trials[name, pace].append(run_trial(arena, ranks, _MARKS[-1], pace, _CHAINS))
        rows += [_summarise(name, pace, trials[name, pace]) for pace in its_paces]
    panels = [
        {
            f"{name} ({webs[name][0]['reachable_pages']:,} pages)\n{pace}": median_trial(trials[name, pace])
            for name in names
        }
        for pace in paces
        if not pace.concurrency
    ]
    title = f"How soon a crawl collects PageRank (median of {len(seeds)})"
    results = {"seeds": list(seeds), "chains": _CHAINS, "target": _TARGET, "webs": webs, "results": rows}
    return [
        report.write_json("order", results),
        plot_curves("order", title, panels, _MARKS[-1], "PageRank collected"),
    ]


def _summarise(name: str, pace: Pace, trials: list[Trial]) -> dict[str, Any]:
    """Prints a line of the table, and returns it for the JSON."""
    shares = {
        label: {f"{mark:.0%}": curve[round(STEPS * mark / _MARKS[-1])] for mark in _MARKS}
        for label, curve in median_trial(trials).items()
    }
    ratios = {label: final_ratio(trials, label, BEST) for label in _CHAINS}
    ours = ratios["OPIC"]
    met = ours["median"] >= _TARGET
    cells = "".join(f"{' '.join(f'{100 * s:4.1f}' for s in each.values()):18}" for each in shares.values())
    verdict = f"{ours['median']:.1%} ({ours['least']:.1%} to {ours['most']:.1%})"
    print(f"{name:15}{pace!s:24}{cells}{verdict}{'' if met else f', below {_TARGET:.0%}'}", flush=True)
    return {"web": name, "pace": str(pace), "shares": shares, "over_best": ratios, "met": met, "runs": trials}
