"""Backups, rebuilds, full disks, clocks and limits, with the real daemon."""

import asyncio
import json
import os
import resource
import shutil
import signal
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest

from tests.formats.make import contents
from tests.support.harness import Crawler, eventually, wait_for
from tests.support.stored import flip
from tests.support.web import Reply, gaps


def endless_site(site, size=0):
    def page(seen):
        number = int(seen.path.strip("/") or 0)
        links = "".join(f"<a href=/{3 * number + n}>next{n}</a>" for n in (1, 2, 3))
        return Reply(f"<p>page n{number} {os.urandom(size).hex()} {links}")

    site.fallback = page
    site.robots("")
    return site.url()


def status(crawler):
    return crawler.json("status")[0]


def test_a_running_crawl_verifies_and_its_backup_opens(crawler, site, web, tmp_path):
    crawler.settings["fetch.delay_s"] = 0.005
    crawler.start_daemon(endless_site(site))
    wait_for(lambda: len(site.log) > 50 and crawler.found("page"))
    crawler.cli("verify")
    acknowledged = status(crawler)["visits"]
    copy = Crawler(tmp_path / "copy", web)
    crawler.cli("backup", copy.directory)
    assert "not empty" in crawler.cli("backup", copy.directory, status=2).stderr
    for what in ("linkdb", "index"):
        crawler.cli("rebuild", what)
    assert "in use" in crawler.cli("rebuild", "crawldb", status=1).stderr
    crawler.cli("compact")
    assert crawler.json("verify")[0]["notes"] == []
    crawler.cli("stop")
    assert copy.json("verify")[0]["checked"]["documents"] > 0
    assert status(copy)["visits"] >= acknowledged
    copy.cli("crawl", "--max-pages", 5)
    assert len(copy.found("page", 10_000)) == status(copy)["by_status"]["fetched"]


def test_verify_names_a_damaged_page_and_the_next_crawl_fetches_it_again(crawler, site):
    crawler.cli("crawl", site.add_page("/", links=[site.add_page("/last")]))
    flip(next(crawler.directory.glob("segments/*/content/*")), -30)
    assert site.url("/last") in crawler.cli("verify", status=1).stdout
    crawler.cli("crawl")
    assert site.paths() == ["/", "/last", "/last"]
    assert crawler.cli("verify").stdout.startswith("ok")


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=60m", "tmpfs", folder], capture_output=True
    ).returncode:
        pytest.skip("needs to mount a small file system")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("warned", [True, False], ids=["paused-in-time", "a-write-fails"])
def test_a_full_disk_pauses_the_crawl_and_it_resumes_by_itself(small_disk, crawler, site, warned):
    crawler.directory = small_disk / "crawl"
    crawler.settings |= {"fetch.delay_s": 0.01} | ({} if warned else {"storage.min_free_bytes": 0})
    process = crawler.start_daemon(endless_site(site, 5000))
    wait_for(lambda: len(site.log) > 20)
    with (small_disk / "ballast").open("wb") as ballast:
        os.posix_fallocate(
            ballast.fileno(), 0, shutil.disk_usage(small_disk).free - (8_000_000 if warned else 1_000_000)
        )
    paused = wait_for(lambda: (now := status(crawler))["state"] == "paused" and now)
    assert "disk" in paused["paused_because"]
    if not warned:
        assert "disk" in crawler.cli("inject", site.url("/9999"), status=1).stderr
    (small_disk / "ballast").unlink()
    wait_for(lambda: status(crawler)["visits"] > paused["visits"] + 30)
    crawler.cli("stop")
    assert ("the disk is full" in process.stderr.read()) is not warned
    crawler.cli("verify")


@pytest.mark.parametrize("jump_days", [-400, 400])
async def test_a_clock_that_jumps_neither_breaks_politeness_nor_stalls(crawler, site, jump_days):
    def fail_and_jump(seen):
        crawler.clock.advance(jump_days * 86_400)
        return Reply("<p>jumped")

    crawler.settings["fetch.delay_s"] = 0.1
    site.add("/flaky", Reply(status=500), Reply("<p>recovered"))
    site.add("/jump", Reply("<a href=/later>x</a>", delay_s=0.4))
    site.add("/later", fail_and_jump, Reply("<p>jumped"))
    async with crawler.running(site.url("/flaky") + "\tnutch.score=2", site.url("/jump")):
        await eventually(lambda: len(crawler.found("recovered OR jumped")) == 2)
    assert min(gaps(site)) >= 0.1


def test_pages_scheduled_by_a_clock_that_was_far_ahead_fall_due(sim):
    sim.open().add_page("a")
    sim.inject("a")
    sim.recrawl(days=4000)
    sim.time_s -= 4000 * 86_400
    assert len(sim.open().crawl()) == 1


def test_open_files_stay_under_the_limit(crawler, web):
    seeds = [web.site().add_page("/", delay_s=0.05) for _ in range(300)]
    result = crawler.cli(
        "crawl", *seeds, "--json", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (160, 160))
    )
    assert json.loads(result.stdout)["results"] == {"fetched": 300}


def test_a_killed_worker_is_replaced_and_a_stuck_one_dies_with_the_daemon(crawler, site):
    def workers():
        return [
            int(pid) for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        ]

    process = crawler.start_daemon(site.add_page("/", "first"))
    wait_for(lambda: crawler.found("first"))
    os.kill(workers()[0], signal.SIGKILL)
    crawler.cli("inject", site.add_page("/next", "second"))
    wait_for(lambda: crawler.found("second"))
    os.kill(workers()[0], signal.SIGSTOP)
    process.kill()
    process.communicate(timeout=30)  # The worker shares its stderr, so this returns only when that is gone.


async def test_the_watchdog_starves_while_the_update_thread_is_stuck(crawler, monkeypatch):
    fed, stuck = [], threading.Event()
    monkeypatch.setenv("WATCHDOG_USEC", "100000")
    monkeypatch.setattr(
        "crawlerd.daemon.service.notify", lambda *fields: fed.extend(f for f in fields if f == "WATCHDOG=1")
    )
    async with crawler.running() as daemon:
        await eventually(lambda: fed)
        daemon.engine.update.call(stuck.wait)
        await eventually(lambda: daemon.engine.update.busy_since)
        await asyncio.sleep(0.2)
        fed.clear()
        await asyncio.sleep(0.5)
        starved = not fed
        stuck.set()
        await eventually(lambda: fed)
    assert starved


@pytest.mark.parametrize(
    "archive", sorted((Path(__file__).parents[1] / "formats").glob("*.tar.gz")), ids=lambda path: path.name
)
def test_a_directory_of_each_released_format_opens_whole(crawler, archive):
    with tarfile.open(archive) as tar:
        tar.extractall(crawler.directory, filter="data")
    expected = json.loads(archive.with_suffix("").with_suffix(".json").read_text())
    assert crawler.json("verify")[0]["checked"] == expected.pop("checked")
    assert contents(crawler.directory) == expected
    crawler.settings = {"scope.mode": "web", "agent.contact": "tests@example.org"}
    if "shards" in archive.name:
        assert crawler.json("status")[0]["mail"]["waiting"]
        crawler.cli("rebuild", "linkdb")
        assert not crawler.json("status")[0]["mail"]["waiting"]
        assert contents(crawler.directory) == expected
    crawler.cli("rebuild", "crawldb")
    assert contents(crawler.directory) == expected
