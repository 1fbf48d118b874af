"""What it costs LinkRank to settle on a generated web: from scratch, and after 1% of pages change all their links.

Measured, each time in a new process: the real RankGraph on a real LevelDB, with default settings and the
Ranker's flush rule, from the first edge to the last synced flush. Edges are streamed from a text file in
URL order, and reading it is included. Memory is that whole process's sampled peak of anonymous memory:
Python, crawlerd's imports, and LevelDB's buffers and cache. The error is the largest of any page, as a
share of SciPy's solution, in the ranks that are on disk afterwards.

Not measured: the generator and SciPy, starting Python, opening LevelDB, and the page cache. Nor is the
rest of the Ranker's work: reading edges from the linkdb, looking up each target's record, and telling
records their ranks. The linkdb holds nothing but ranks, and no crawl competes for the thread. So
`crawlerd linkrank` takes longer on a crawl of this size.

The exit status is 1 if an error is above the tolerance.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.fixtures.graphs import relative_ranks, targets_of
from benchmarks.fixtures.web_graph import Web, draw_hosts, draw_web, relink
from benchmarks.harness import report
from benchmarks.harness.measure import measure
from crawlerd.settings.schema import MIB, LinkRank
from crawlerd.store.level import LINKDB_BLOCK_BYTES, open_level
from crawlerd.store.linkdb import LinkDb
from crawlerd.store.ranks import saved_nodes

_CHANGED_SHARE = 0.01
_FEWEST_PAGES = 1000
_SETTINGS = LinkRank()
_REPOSITORY = Path(__file__).parent.parent


def settle(web: Web, urls: list[str], sources: Iterable[int], folder: Path) -> dict[str, float]:
    """Give the linkdb in `folder` the links of `sources`. It must have those of the other pages already."""
    linkdb, edges = folder / "linkdb", folder / "edges.txt"
    with edges.open("w") as file:
        for page in sorted(sources, key=urls.__getitem__):
            file.write(" ".join(urls[each] for each in [page, *targets_of(web.links, page)]) + "\n")
    cost = measure(
        [sys.executable, "-m", "benchmarks.cases.rank_driver", str(linkdb), str(edges)], _REPOSITORY
    )
    figures: dict[str, float] = json.loads(cost.stdout)
    return figures | {
        "process_cpu_s": cost.cpu_s,
        "peak_anonymous_mib": cost.peak_anonymous_bytes / MIB,
        "pushes_per_page": figures["pushes"] / len(urls),
        "largest_error": largest_error(web, urls, linkdb),
    }


def largest_error(web: Web, urls: list[str], linkdb: Path) -> float:
    with open_level(linkdb, create=False, block_bytes=LINKDB_BLOCK_BYTES) as level:
        saved = {url: node.x for url, node in saved_nodes(LinkDb(level), "")}
    ranks = np.array([saved.get(url, 1.0) for url in urls])  # A page with no links in or out has no node.
    return float(np.abs(ranks / relative_ranks(web.links, _SETTINGS.damping) - 1).max())


def run(pages: int, seed: int) -> dict[str, Any]:
    random = np.random.default_rng(seed)
    web = draw_web(draw_hosts(pages, random), random)
    # Within a host, URL order must say nothing of which way the links run.
    names = zip(web.hosts.tolist(), random.permutation(pages).tolist(), strict=True)
    urls = [f"https://www.site-{host}.example/articles/page-{name}.html" for host, name in names]
    changed = random.choice(pages, round(pages * _CHANGED_SHARE), replace=False)
    with tempfile.TemporaryDirectory(prefix="bench-ranks-") as folder:
        return {
            "web": web.describe(),
            "scratch": settle(web, urls, range(pages), Path(folder)),
            "change": settle(relink(web, changed, random), urls, changed.tolist(), Path(folder)),
        }


def save(runs: dict[int, dict[str, Any]], seed: int) -> list[Path]:
    headings = {
        "Seconds from scratch": ("scratch", "settle_s"),
        f"Seconds after {_CHANGED_SHARE:.0%} change": ("change", "settle_s"),
        "Peak anonymous memory (MiB)": ("scratch", "peak_anonymous_mib"),
    }
    panels = {
        heading: {f"{pages:,} pages": result[phase][figure] for pages, result in runs.items()}
        for heading, (phase, figure) in headings.items()
    }
    title = f"LinkRank settling to within {_SETTINGS.tolerance:.0%} on LevelDB"
    results = {"seed": seed, "damping": _SETTINGS.damping, "tolerance": _SETTINGS.tolerance}
    return [
        report.write_json("ranks", results | {"runs": list(runs.values())}),
        report.plot_bars("ranks", title, panels, highlight=f"{max(runs):,} pages"),
    ]


def sizes(text: str) -> list[int]:
    counts = [int(part) for part in text.split(",")]
    if min(counts) < _FEWEST_PAGES:
        raise argparse.ArgumentTypeError(f"each size must be at least {_FEWEST_PAGES}")
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.ranks", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--pages", type=sizes, default="100000,1000000", metavar="N,M", help="%(default)s")
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="of the generator")
    options = parser.parse_args()
    runs, errors = {}, []
    print(f"{'pages':>10}{'':10}{'seconds':>9}{'anon MiB':>10}{'pushes/page':>13}{'largest error':>15}")
    for pages in options.pages:
        runs[pages] = run(pages, options.seed)
        for phase in ("scratch", "change"):
            row = runs[pages][phase]
            errors.append(row["largest_error"])
            print(
                f"{pages:>10,}  {phase:<8}{row['settle_s']:>9.1f}{row['peak_anonymous_mib']:>10.0f}"
                f"{row['pushes_per_page']:>13.2f}{row['largest_error']:>15.2%}",
                flush=True,
            )
    print("Wrote", " and ".join(map(os.path.relpath, save(runs, options.seed))))
    return int(max(errors) > _SETTINGS.tolerance)


if __name__ == "__main__":
    sys.exit(main())
