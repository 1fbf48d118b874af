import asyncio
import errno
import json
import os
import random
import signal
import stat
import threading
from collections import Counter

import pytest

from crawlerd.daemon import recovery
from crawlerd.daemon.state import DaemonState
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.records import Seed
from crawlerd.operations.table import Inject, Mend
from crawlerd.store.lasting_settings import SettingsSource
from tests.support.fetching import parse_workers
from tests.support.harness import Crawler, eventually, wait_for
from tests.support.web import Reply, gaps, redirect


@pytest.mark.parametrize(("command", "number"), [("run", signal.SIGTERM), ("crawl", signal.SIGINT)])
@pytest.mark.slow
def test_a_signal_ends_it_cleanly_though_a_server_hangs(crawler, site, command, number):
    site.add("/hangs", Reply(delay_s=1000))
    process = crawler.start(command, site.add_page("/", "kept", ["/hangs"]), start_new_session=True)
    wait_for(lambda: "/hangs" in site.paths())
    os.killpg(process.pid, number)
    _, stderr = process.communicate(timeout=30)
    assert process.returncode == 0
    assert "Traceback" not in stderr
    assert not (crawler.directory / "control.sock").exists()
    assert crawler.statuses(site) == {"/": "fetched", "/hangs": "unfetched"}
    assert crawler.found("kept") == [site.url()]


def test_pause_resume_and_stop(crawler, site):
    process = crawler.start_daemon()
    assert (
        stat.S_IMODE(
            wait_for(
                lambda: crawler.status()["state"] and (crawler.directory / "control.sock").stat()
            ).st_mode
        )
        == 0o600
    )
    crawler.cli("pause")
    crawler.cli("inject", site.add_page("/"))
    crawler.cli("stop")
    assert process.wait(30) == 0
    assert crawler.status()["state"] == "stopped"
    crawler.start_daemon()
    assert crawler.status()["state"] == "paused"
    assert site.log == []
    crawler.cli("resume")
    wait_for(lambda: site.paths() == ["/"])


def test_a_bad_reload_keeps_the_old_settings_and_a_good_one_applies(crawler, site):
    crawler.directory.mkdir()
    file = crawler.directory / "crawlerd.toml"
    file.write_text('scope.exclude = ["/later"]')
    site.add_page("/later")
    crawler.start_daemon(site.add_page("/", links=["/later"]))
    wait_for(site.paths)
    for bad, cause in (
        ('scope.exclude = ["("]', "scope.exclude"),
        ("[scope", "TOML"),
        ('scoring.chain = ["no"]', "'no'"),
    ):
        file.write_text(bad)
        assert cause in crawler.cli("reload", status=2, plain=True).stderr
        assert crawler.json("config", plain=True)[0]["scope"]["exclude"] == ["/later"]
        assert crawler.status()["state"] == "running"
    file.write_text("")
    crawler.cli("reload", plain=True)
    wait_for(lambda: site.paths() == ["/", "/later"])


@pytest.mark.slow
def test_second_daemon_stale_socket_and_long_path(tmp_path, web):
    crawler = Crawler(tmp_path / ("long" * 40) / "crawl", web)
    try:
        first = crawler.start_daemon()
        assert f"in use by process {first.pid}" in crawler.cli("run", status=1).stderr
        assert crawler.status()["state"] == "running"
        first.kill()
        first.wait()
        assert crawler.status()["state"] == "stopped"
        assert "no daemon" in crawler.cli("pause", status=1).stderr
        crawler.start_daemon()
        wait_for(lambda: crawler.status()["state"] == "running")
    finally:
        crawler.close()


def snapshot(crawler, site):
    with crawler.open() as crawl:
        records = {
            url: (r.status, r.depth, sorted(map(tuple, crawl.linkdb.inlinks(url))))
            for url, r in crawl.crawldb.items()
        }
        payers = Counter(url for segment in crawl.segments for url, _ in segment.crawl_parse)
        return records, sorted(hit.url for hit in crawl.search(f"host:{site.address}", 1000)), payers


@pytest.mark.slow
def test_kill_9_changes_nothing_in_the_end(crawler, site, tmp_path, web):
    rng = random.Random(7)
    names = list(range(150))
    site.add_graph({n: [*rng.sample(names, 3), rng.choice(["moved", "missing", n + 1])] for n in names})
    site.add("/moved", redirect("/149"))
    undisturbed = Crawler(tmp_path / "undisturbed", web)
    undisturbed.cli("crawl", site.url("/0"))
    site.log.clear()
    for requests in (10, 60, 110):
        process = crawler.start("crawl", site.url("/0"), "--delay", 0.01)
        wait_for(lambda: len(site.log) >= requests)  # noqa: B023
        process.kill()
        # Returns only when the workers, which share its stderr, are gone too.
        process.communicate(timeout=30)
    summary = json.loads(crawler.cli("crawl", site.url("/0"), "--delay", 0.01, "--json").stdout)
    assert 0 < summary["pages"] < 100
    assert snapshot(crawler, site) == snapshot(undisturbed, site)
    assert set(snapshot(crawler, site)[2].values()) == {1}
    assert min(gaps(site)) >= 0.01


@pytest.mark.slow
def test_a_killed_worker_is_replaced_and_a_stuck_one_dies_with_the_daemon(crawler, site):
    process = crawler.start_daemon(site.add_page("/", "first"))
    wait_for(lambda: crawler.found("first"))
    parse_workers(process.pid)[0].kill()
    crawler.cli("inject", site.add_page("/next", "second"))
    wait_for(lambda: crawler.found("second"))
    parse_workers(process.pid)[0].suspend()
    process.kill()
    process.communicate(timeout=30)  # The worker shares its stderr, so this returns only when that is gone.


async def begin_reload(daemon, monkeypatch):
    """Starts a reload of `agent.name`, and holds it where it reads the file. Returns it, and what lets it go on."""
    reading = threading.Event()
    go_on = threading.Event()
    resolve = SettingsSource.resolve

    def resolve_slowly(*arguments, **options):
        reading.set()
        go_on.wait(30)
        return resolve(*arguments, **options)

    monkeypatch.setattr(SettingsSource, "resolve", resolve_slowly)
    (daemon.context.directory / "crawlerd.toml").write_text('agent.name = "renamed"')
    reloading = asyncio.create_task(daemon.reload())
    await eventually(reading.is_set)
    return reloading, go_on.set


async def agent_in_use(daemon, site):
    await daemon.call(Inject([Seed(site.add_page("/probe"))]))
    await eventually(lambda: "/probe" in site.paths())
    return site.log[-1].headers["user-agent"]


def fail_update_thread(daemon, error):
    def fail():
        raise error

    daemon.engine.update.call(fail).add_done_callback(lambda failed: failed.exception())


@pytest.mark.parametrize("first", ["rebuild", "reload"])
@pytest.mark.slow
async def test_a_reload_applies_though_a_rebuild_restarts_the_engine_too(crawler, site, monkeypatch, first):
    answer = threading.Event()

    async def hold(seen):  # A restart waits for this request.
        await asyncio.to_thread(answer.wait, 30)
        return Reply("<p>held")

    async with crawler.running(site.add("/held", hold)) as daemon:
        await eventually(site.paths)
        reloading, go_on = await begin_reload(daemon, monkeypatch)
        if first == "reload":
            go_on()
            await daemon.lifecycle.until(DaemonState.RESTARTING)
        rebuilding = asyncio.create_task(daemon.call(Mend(index=True)))
        await daemon.lifecycle.until(DaemonState.RESTARTING)
        go_on()
        await eventually(lambda: daemon.context.settings.agent.name == "renamed")
        answer.set()
        await asyncio.gather(reloading, rebuilding)
        assert (await agent_in_use(daemon, site)).startswith("renamed")
        await eventually(lambda: crawler.status()["index"]["embedded"]["caught_up"])
    assert crawler.found("held") == [site.url("/held")]


async def test_a_reload_applies_though_the_engine_fails_meanwhile(crawler, site, monkeypatch):
    monkeypatch.setattr(recovery, "RETRY_GAP_S", 0.2)
    async with crawler.running() as daemon:
        reloading, go_on = await begin_reload(daemon, monkeypatch)
        fail_update_thread(daemon, OSError(errno.ENOSPC, "No space left on device"))
        await daemon.lifecycle.until(DaemonState.WAITING_FOR_ROOM)
        go_on()
        await reloading
        await daemon.lifecycle.until(DaemonState.RUNNING)
        assert (await agent_in_use(daemon, site)).startswith("renamed")


async def test_a_reload_fails_if_the_engine_fails_for_good(crawler, monkeypatch):
    daemon = crawler.daemon()
    running = asyncio.create_task(daemon.run())
    await daemon.lifecycle.settled()
    reloading, go_on = await begin_reload(daemon, monkeypatch)
    fail_update_thread(daemon, ValueError("beyond repair"))
    await daemon.lifecycle.until(DaemonState.RESTARTING, DaemonState.STOPPED)
    go_on()
    with pytest.raises(CrawlerdError, match="stopped"):
        await reloading
    with pytest.raises(ValueError, match="beyond repair"):
        await running
