"""Shards on a real Ray, through the command line. Each test runs itself again in a network namespace."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.harness import needs_ray, wait_for
from tests.support.isolation import isolated
from tests.support.machines import HEAD, two_machines
from tests.support.web import gaps
from tests.support.wide_web import publish, ranks, seeds_of, state, twin

pytestmark = [pytest.mark.slow, pytest.mark.timeout(240), needs_ray]


@pytest.fixture(autouse=True)
def own_ray(crawler, monkeypatch):
    crawler.may_fork = False
    with tempfile.TemporaryDirectory(prefix="ray") as scratch:  # Short, for Ray's sockets.
        for name in [name for name in os.environ if name.startswith("RAY")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("RAY_TMPDIR", scratch)
        monkeypatch.setenv("HOME", scratch)
        # Without this file, a head node asks cloud metadata services where it runs.
        Path(scratch, "ray_bootstrap_config.yaml").write_text("{}")
        yield


@contextmanager
def two_nodes():
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_AUTH_MODE="token", RAY_AUTH_TOKEN="a" * 64)
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        for _ in range(2):
            cluster.add_node(num_cpus=1, object_store_memory=100 << 20, include_dashboard=False)
        yield cluster
    finally:
        cluster.shutdown()


def shards_of(crawler):
    process = crawler.start("status", "--json", plain=True)
    return json.loads(process.communicate()[0] or "{}").get("shards", [])


@isolated
def test_two_nodes_end_as_one_daemon_does_even_if_a_shard_is_killed(crawler, web):
    sites = publish(web, hosts=8, pages=20)
    crawler.settings |= {"scoring.chain": ["opic", "depth", "linkrank"], "scoring.linkrank.tolerance": 0.001}
    single, killed = twin(crawler, web), twin(crawler, web, "killed")
    single.cli("crawl", *seeds_of(sites))
    with two_nodes() as cluster:
        spread = "--shards", 2, "--ray", cluster.address
        crawler.cli("crawl", *seeds_of(sites), *spread)
        for site in sites:
            site.log.clear()
        crawling = killed.start("crawl", *seeds_of(sites), "--delay", 0.4, "--json", *spread)
        wait_for(lambda: sum(len(site.log) for site in sites) > 40, 60)
        shards = shards_of(killed)
        assert len({shard["node"] for shard in shards}) == 2
        os.kill(shards[1]["pid"], signal.SIGKILL)
        assert sum(len(site.log) for site in sites) < 180
        summary, log = crawling.communicate(timeout=120)
        assert "shard 1 is back" in log
        assert json.loads(summary)["by_status"]["fetched"] == 160
        assert crawling.returncode == 0

        killed.env["RAY_AUTH_TOKEN"] = "b" * 64
        assert "wants its token" in killed.cli("crawl", *spread, status=1).stderr
        crawler.directory.joinpath("shards-2", "0").rename(crawler.directory.with_name("away"))
        assert "shards-2/0) is missing" in crawler.cli("crawl", *spread, status=1).stderr
        crawler.directory.with_name("away").rename(crawler.directory / "shards-2" / "0")
    assert min(gap for site in sites for gap in gaps(site)) >= 0.4
    for each in (crawler, killed):
        assert state(each) == state(single)
        assert ranks(each) == pytest.approx(ranks(single), rel=0.01)
        assert each.json("verify")[0]["ok"]


@isolated
def test_a_shard_whose_node_is_lost_goes_on_where_its_directory_is(crawler, web):
    sites = publish(web, hosts=8, pages=6)
    with two_nodes() as cluster:
        crawling = crawler.start(
            "crawl", *seeds_of(sites), "--delay", 0.3, "--shards", 2, "--ray", cluster.address
        )
        wait_for(lambda: sum(len(site.log) for site in sites) > 16, 60)
        cluster.remove_node(*cluster.worker_nodes)
        assert "is back" in crawling.communicate(timeout=120)[1]
    assert len(crawler.found("common")) == 48
    assert min(gap for site in sites for gap in gaps(site)) >= 0.3


@isolated
def test_a_cut_link_loses_nothing_and_counts_no_page_twice(crawler, web, tmp_path):
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN="a" * 64)
    # Ray then calls a silent node dead after 15 s, and not after a minute.
    os.environ.update(RAY_health_check_period_ms="1000", RAY_health_check_timeout_ms="2000")
    disk, single = tmp_path / "second disk", twin(crawler, web)
    with two_machines(web) as machines:
        sites = publish(machines, hosts=8, pages=20)

        def requests():
            return Counter(site.url(path) for site in sites for path in site.paths())

        def wait_for_requests(count):
            wanted = requests().total() + count
            wait_for(lambda: requests().total() >= wanted, 60)

        def is_lost():
            return any("has left the cluster" in (shard["trouble"] or "") for shard in shards_of(crawler))

        single.cli("crawl", *seeds_of(sites))
        undisturbed = requests()
        for site in sites:
            site.log.clear()
        machines.give_second_its_own(crawler.directory, disk)
        machines.start_head()
        machines.join_second()
        crawling = crawler.start("crawl", *seeds_of(sites), "--delay", 0.5, "--shards", 2, "--ray", HEAD)
        wait_for_requests(16)
        with machines.link_cut():
            wait_for_requests(16)
        wait_for_requests(16)
        (far,) = disk.glob("shards-2/*")
        with machines.link_cut():
            assert requests().total() < undisturbed.total() and (far / "control.sock").exists()
            wait_for(lambda: not (far / "control.sock").exists(), 60)  # The shard stops by itself.
            wait_for(is_lost, 60)
        machines.join_second()
        log = crawling.communicate(timeout=120)[1]
        assert crawling.returncode == 0 and "is back" in log, log
    assert requests() == undisturbed
    assert min(gap for site in sites for gap in gaps(site)) >= 0.5
    far.rename(crawler.directory / "shards-2" / far.name)
    assert crawler.status()["visits"] == single.status()["visits"]
    assert state(crawler) == state(single)
    assert crawler.json("verify")[0]["ok"]


@isolated
def test_a_local_ray_is_private_and_ends_with_its_daemon(crawler, web):
    sites = publish(web, hosts=4, pages=4)
    before = running_programs()
    daemon = crawler.start_daemon(*seeds_of(sites), "--shards", 2)
    wait_for(lambda: sum(len(site.log) for site in sites) > 4, 60)
    wait_for(lambda: len(crawler.found("common")) == 16)
    listening = [
        line.split()[1].partition(":")[0]
        for table in ("tcp", "tcp6")
        for line in Path("/proc/net", table).read_text().splitlines()
        if line.split()[3] == "0A"
    ]
    assert len(listening) > len(sites)
    assert all(address.endswith("7F") for address in listening)  # 127.x.x.x, its bytes reversed.
    (raylet,) = [pid for pid, line in running_programs().items() if line.split()[0].endswith("/raylet")]
    assert b"RAY_USAGE_STATS_ENABLED=0" in Path(f"/proc/{raylet}/environ").read_bytes().split(b"\0")
    address = re.search(r"--gcs-address=(\S+)", running_programs()[raylet])[1]
    stranger = f"from ray._raylet import GcsClient; GcsClient({address!r}).get_all_node_info()"
    guess = os.environ | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "a" * 64}
    refused = subprocess.run([sys.executable, "-c", stranger], env=guess, capture_output=True, text=True)
    assert "AuthenticationError" in refused.stderr
    assert not [line for line in running_programs().values() if "dashboard.py" in line]
    own = [line for line in running_programs().values() if os.environ["RAY_TMPDIR"] in line]
    assert own
    assert not [line for line in own if "monitor.py" in line]
    (folder,) = Path(os.environ["RAY_TMPDIR"]).glob("ray*/")
    assert folder.stat().st_mode & 0o777 == 0o700
    daemon.terminate()
    assert daemon.communicate(timeout=30)[1].count("\n") == 2  # The seeds, and that it is running.
    assert daemon.returncode == 0
    wait_for(lambda: running_programs().keys() <= before.keys())
    assert not folder.exists()


@isolated
def test_uv_run_does_not_make_ray_upload_the_working_directory(crawler, web, tmp_path):
    """Ray knows `uv run` by the command line of a parent process, and would start its workers with it."""
    sites = publish(web, hosts=4, pages=2)
    (tmp_path / "uv").symlink_to("/bin/sh")
    (tmp_path / "run").write_text('echo "$@" >> "$HOME/uv.log"; "$@"; exit $?')
    settings = [f"--set={override}" for override in crawler.overrides()]
    crawl = [sys.executable, "-m", "crawlerd", "crawl", "--shards=2", f"--dir={crawler.directory}", *settings]
    command = [tmp_path / "uv", "run", *crawl, *seeds_of(sites)]
    subprocess.run(command, cwd=tmp_path, timeout=60, check=True)
    assert len(Path.home().joinpath("uv.log").read_text().splitlines()) == 1
    assert len(crawler.found("common")) == 8


def running_programs():
    found = {}
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if line := path.read_bytes():
                found[path.parent.name] = line.replace(b"\0", b" ").decode()
        except OSError:
            continue
    return found
