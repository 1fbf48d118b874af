"""What small jobs cost in a small crawl and in a large one, in CPU-seconds and bytes written.

Each job is the command as a user runs it, with no daemon. Work that a command leaves behind counts too: inject,
exclude and purge are each followed by a `crawl`, which has next to nothing to fetch. The second row is such a
`crawl` alone, so it shows how much of a job is start-up. One more `crawl`, just after the first, is not counted.
The exit status is 1 if a job did not do its work.
"""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.fixtures.live_web import Spec, Web, serve_web
from benchmarks.harness import report
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.measure import Measurement, measure

HOSTS = 50
TARGET_RATIO = 2.0
_NEW_HOST_PAGES = 10


@dataclass(frozen=True, slots=True)
class Cost:
    cpu_s: float
    written_mb: float


def cost_of(*commands: Measurement) -> Cost:
    return Cost(sum(each.cpu_s for each in commands), sum(each.written_bytes for each in commands) / 1e6)


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise BenchmarkError(f"{what}: expected {wanted}, found {found}")


def run_jobs(web: Web, new_web: Web, directory: Path, pages: int, settings: list[str]) -> dict[str, Cost]:
    def run(*arguments: str) -> Measurement:
        options = [f"--set={pair}" for pair in [*web.settings, "fetch.delay_s=0", *settings]]
        return measure([sys.executable, "-m", "crawlerd", *arguments, "--dir", str(directory), *options])

    def pages_served(server: Web) -> int:
        return sum(request.got_page for request in server.log.take())

    costs = {"The first crawl": cost_of(run("crawl", *web.seeds))}
    expect("pages crawled", pages_served(web), pages)
    run("crawl")  # The first start after a crawl turns LevelDB's logs into tables, whatever the command is.
    costs["A crawl with nothing to do"] = cost_of(run("crawl"))

    for form, pattern in (
        ("URL", f"^{web.pages.url(0)}no-such-page$"),
        ("host", r"^https?://no-such-host\.test/"),
        ("pattern", "/no-such-folder/"),
    ):
        costs[f"exclude, no match: {form}"] = cost_of(run("exclude", pattern), run("crawl"))

    cursor_file = str(directory.with_suffix(".cursor"))
    run("export", "--no-text", "--host=no-such-host.test", "--cursor-file", cursor_file)
    run("exclude", f"^{web.pages.url(1, pages // HOSTS - 1)}$")
    exported = run("export", "--cursor-file", cursor_file)
    expect("rows exported", len(exported.stdout.splitlines()), 1)
    costs["export --since, one change"] = cost_of(exported)

    costs["inject, one new host"] = cost_of(run("inject", *new_web.seeds), run("crawl"))
    expect("pages of the new host", pages_served(new_web), _NEW_HOST_PAGES)

    purged = run("purge", web.pages.url(0, pages // HOSTS // 2), "--yes", "--json")
    expect("URLs erased", json.loads(purged.stdout)["erased"], 1)
    costs["purge, one URL"] = cost_of(purged, run("crawl"))
    return costs


def measure_size(pages: int, settings: list[str]) -> dict[str, Cost]:
    """The crawled hosts have names and the new one has an address, so they are different hosts."""
    with (
        serve_web(Spec(HOSTS, pages // HOSTS, names=True)) as web,
        serve_web(Spec(1, _NEW_HOST_PAGES)) as new_web,
        tempfile.TemporaryDirectory(prefix="bench-small-") as folder,
    ):
        return run_jobs(web, new_web, Path(folder, "crawl"), pages, settings)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.small_jobs", description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[5000, 50_000], metavar="N", help="pages")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of crawlerd"
    )
    options = parser.parse_args()
    if any(size < 4 * HOSTS or size % HOSTS for size in options.sizes):
        parser.error(f"a size is a multiple of {HOSTS}, and at least {4 * HOSTS}")
    return options


def main() -> int:
    options = arguments()
    few, many = options.sizes
    small = measure_size(few, options.set)
    large = measure_size(many, options.set)
    headings = (f"CPU-s, {few:,}", f"CPU-s, {many:,}", "ratio", f"MB, {few:,}", f"MB, {many:,}")
    print(f"{'':<30}" + "".join(f"{heading:>15}" for heading in headings))
    rows = {}
    for job, before in small.items():
        after = large[job]
        ratio = after.cpu_s / before.cpu_s
        rows[job] = {"small": asdict(before), "large": asdict(after), "cpu_ratio": ratio}
        figures = (before.cpu_s, after.cpu_s, ratio, before.written_mb, after.written_mb)
        print(f"{job:<30}" + "".join(f"{figure:>15,.2f}" for figure in figures))
    print(f"\nTarget: at ten times the pages, a job takes at most {TARGET_RATIO:g} times the CPU.")
    results = {"pages": options.sizes, "crawlerd_settings": options.set, "jobs": rows}
    print("Wrote", os.path.relpath(report.write_json("small_jobs", results)))
    return 0


if __name__ == "__main__":
    sys.exit(main())
