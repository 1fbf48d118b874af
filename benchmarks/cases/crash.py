"""One finite crawl, and how to tell that a disturbed run of it has ended like an undisturbed one."""

import math
import shutil
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import crawlerd
from benchmarks.fixtures.live_web import Spec, Web, breaches
from benchmarks.harness.commands import crawlerd_crawl
from benchmarks.harness.daemon import inject
from benchmarks.harness.measure import measure
from benchmarks.harness.watching import Row, verify
from crawlerd.plugins.scoring.ledger import Ledger
from crawlerd.store.store import Store

HOSTS = 8


def spec_for(pages: int) -> Spec:
    return Spec(hosts=HOSTS, pages_per_host=pages // HOSTS, names=True, latency_s=(0.001, 0.004))


@dataclass(frozen=True, slots=True)
class Ending:
    """What a finished crawl holds.

    Which page of a duplicate group is kept may depend on scores, and so on the order of fetches.
    So a group counts as one page here, under its least URL.
    """

    statuses: dict[str, str]
    depths: dict[str, int]
    inlinks: dict[str, frozenset[tuple[str, str]]]
    groups: dict[str, frozenset[str]]
    searchable: dict[str, int]
    cash: float
    visits: int

    def differences(self, expected: "Ending", refetches: int) -> list[str]:
        found = []
        for name in ("statuses", "depths", "inlinks", "groups", "searchable"):
            ours, theirs = getattr(self, name), getattr(expected, name)
            if urls := sorted(url for url in {*ours, *theirs} if ours.get(url) != theirs.get(url)):
                found.append(f"the {name} of {len(urls):,} URLs differ, such as {urls[0]}")
        if not math.isclose(self.cash, expected.cash, rel_tol=1e-6):
            found.append(f"the total cash is {self.cash:.9g}, not {expected.cash:.9g}")
        if self.visits != expected.visits + refetches:
            found.append(f"{self.visits:,} fetches were counted, not {expected.visits + refetches:,}")
        return found


class Case:
    """The first host is also crawled by its address, which makes each of its pages a duplicate."""

    def __init__(self, web: Web, directory: Path, delay_s: float, *settings: str) -> None:
        self.directory, self._web, self._delay_s = directory, web, delay_s
        self._delay_setting, self._page_requests = f"fetch.delay_s={delay_s}", 0
        self.settings = [
            *web.settings,
            self._delay_setting,
            "fetch.queue_mode=ip",
            "segments.keep_versions=1",
            "segments.max_bytes=4194304",
            *settings,
        ]
        self.missing_url = web.pages.url(1, web.spec.pages_per_host)
        port = int(web.pages.origin(0).rpartition(":")[2])
        seeds = [*web.seeds, f"{Spec().origin(0, port)}/", self.missing_url]
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
            print(*seeds, sep="\n", file=file, flush=True)
            inject(Path(file.name), len(seeds), directory, self.settings)
        web.log.take()

    def finish(self) -> Ending:
        measure(
            crawlerd_crawl([], self.directory, delay_s=self._delay_s, settings=self.settings), timeout_s=600
        )
        return self._ending()

    def judge(self, expected: Ending, refetches: int = 0) -> tuple[Row, list[str]]:
        """Finish the crawl. Returns some figures, and what is wrong."""
        ending = self.finish()
        failures = ending.differences(expected, refetches) + verify(self.directory, self.settings)
        failures += self.breaches()
        return {"visits": ending.visits, "page_requests": self._page_requests}, failures

    def breaches(self) -> list[str]:
        """Of politeness, since the last call."""
        requests = self._web.log.take()
        self._page_requests += sum(request.page >= 0 for request in requests)
        rude = breaches(requests, self._delay_s)
        return [f"{len(rude)} breaches of politeness, such as {rude[0]}"] if rude else []

    def hurry(self) -> None:
        """Let `finish` take what is left with no delay."""
        self._delay_s = 0
        self.settings.remove(self._delay_setting)

    def lost_since(self, reported: Row) -> list[str]:
        """Reads a copy of the crawldb, so that the next daemon still finds it as the kill left it."""
        with tempfile.TemporaryDirectory(prefix="bench-copy-") as copy:
            shutil.copy(self.directory / "FORMAT", copy)
            shutil.copytree(self.directory / "crawldb", Path(copy, "crawldb"))
            with crawlerd.open_crawl(copy) as crawl:
                return losses(reported, crawl.status())

    def _ending(self) -> Ending:
        groups: defaultdict[str, set[str]] = defaultdict(set)
        with Store(self.directory) as store:
            meta, records = store.meta(), dict(store.crawldb.items())
        ledger = Ledger(meta.scoring["opic"])
        for url, datum in records.items():
            groups[datum.duplicate_of or url].add(url)
        group_of = {url: min(group) for group in groups.values() for url in group}
        inlinks: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        searchable: defaultdict[str, int] = defaultdict(int)
        with crawlerd.open_crawl(self.directory) as crawl:
            for url in records:
                links = crawl.linkdb.inlinks(url)
                inlinks[group_of[url]].update((link.source, link.anchor) for link in links)
            for host in range(HOSTS):
                for page in range(self._web.spec.pages_per_host):
                    for hit in crawl.search(f"h{host}p{page}"):
                        searchable[group_of[hit.url]] += 1
        return Ending(
            statuses={
                min(group): " ".join(sorted(records[url].status for url in group))
                for group in groups.values()
            },
            depths={url: datum.depth for url, datum in records.items()},
            inlinks={url: frozenset(links) for url, links in inlinks.items()},
            groups={min(group): frozenset(group) for group in groups.values() if len(group) > 1},
            searchable=dict(searchable),
            cash=math.fsum(ledger.read(datum)[0] for datum in records.values()) + ledger.totals["pool"],
            visits=meta.visits,
        )


def losses(earlier: Row, later: Row) -> list[str]:
    """What one status reported that a later one lacks."""

    def counts(status: Row) -> dict[str, int]:
        visited = status["urls"] - status["by_status"].get("unfetched", 0)
        return {"URLs": status["urls"], "visits": status["visits"], "visited URLs": visited}

    before, after = counts(earlier), counts(later)
    return [
        f"{name} fell from {before[name]} to {after[name]}" for name in before if after[name] < before[name]
    ]
