"""Under full load: how soon a fetched page can be found, and how long a stop takes."""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.cases.conformance import Verdict
from benchmarks.fixtures.sites import Host, Served, serve
from benchmarks.harness.coverage import searchable_count
from benchmarks.harness.daemon import run_daemon
from crawlerd.api.client import Client
from crawlerd.model.records import Seed
from crawlerd.operations.table import Inject
from crawlerd.store.lasting_settings import SettingsSource

LIMIT_S = 5.0
_PROBES = 3
_GIVE_UP_S = 60.0


def check(folder: Path) -> Iterator[Verdict]:
    directory = folder / "crawl"
    with serve(mirrors=12) as served:
        probes, load = served.hosts[:_PROBES], served.hosts[_PROBES:]
        _inject(directory, load)
        with run_daemon(directory, ["fetch.delay_s=0", "dedup.mode=off"]) as daemon:
            time.sleep(4)
            found_s = max(_time_to_find(directory, served, host) for host in probes)
            rate = daemon.status()["pages_per_s"]
            began = time.monotonic()
            daemon.stop()
            stop_s = time.monotonic() - began
    for seconds, claim in ((found_s, "a page is searchable"), (stop_s, "SIGTERM ends it")):
        late = [f"that is over {LIMIT_S:g} s"] if seconds > LIMIT_S else []
        yield Verdict(f"at {rate:.0f} pages/s, {claim} within {seconds:.1f} s", late)


def _inject(directory: Path, hosts: list[Host]) -> None:
    with Client(SettingsSource(directory), may_create=True) as client:
        client.call(Inject([Seed(host.seed) for host in hosts]))


def _time_to_find(directory: Path, served: Served, host: Host) -> float:
    """From the end of the host's first page in nginx's log, to the first hit on that host."""
    _inject(directory, [host])
    give_up = time.monotonic() + _GIVE_UP_S
    while not searchable_count(directory, host) and time.monotonic() < give_up:
        time.sleep(0.1)
    found_at = time.time()
    ends = [
        request.end_ms for request in served.log.take() if request.address == host.address and request.is_page
    ]
    return found_at - min(ends, default=0) / 1000
