"""What scoring buys in fetch order: PageRank collected early, and pages found on a topic.

Each crawl is a real `crawlerd crawl --max-pages` against nginx on loopback, and its order is that of
nginx's log. Every request but those for robots.txt and a missing /sitemap.xml spends the budget.
Only a new HTML page earns anything.
Each run has new generated webs.

Crawls run with --delay and with no delay, and otherwise with default settings. The generated webs are
also crawled with far fewer connections than hosts. That is the state of a wide crawl, in which scores
choose among hosts as well as within them. Order varies a little with timing, most of all with no delay.

A missed target is marked in the tables, and does not change the exit status.
"""

import argparse
import os

from benchmarks.cases import focus, importance
from benchmarks.harness.trials import Pace

_PARTS = {"importance": importance.run, "focus": focus.run}
_FEW_CONNECTIONS = 4
_FEWEST_PAGES = 2000


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.order", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--pages", type=int, default=4000, metavar="N", help="in each generated web")
    parser.add_argument("--delay", type=float, default=0.05, metavar="S", help="between requests to a host")
    parser.add_argument("--runs", type=int, default=3, metavar="R", help="of each crawl")
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="of the first run's generator")
    parser.add_argument("--only", choices=_PARTS)
    options = parser.parse_args()
    if options.pages < _FEWEST_PAGES or options.runs < 1 or min(options.delay, options.seed) < 0:
        parser.error(f"--pages must be at least {_FEWEST_PAGES}, --runs 1, and --delay and --seed 0")
    paces = list(dict.fromkeys([Pace(options.delay), Pace(0), Pace(0, _FEW_CONNECTIONS)]))
    seeds = range(options.seed, options.seed + options.runs)
    for name in [options.only] if options.only else _PARTS:
        paths = _PARTS[name](options.pages, seeds, paces)
        print("Wrote", " and ".join(map(os.path.relpath, paths)), end="\n\n")


if __name__ == "__main__":
    main()
