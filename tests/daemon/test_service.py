"""The daemon as a real process."""

import asyncio
import json
import os
import random
import shutil
import signal
import socket
import stat
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.support.harness import ROOT, Crawler, wait_for
from tests.support.web import Reply, gaps, redirect


def state(crawler):
    return crawler.json("status", plain=True)[0]["state"]


def test_systemd_hears_ready_watchdog_and_stopping(crawler, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0crawlerd-test-{os.getpid()}")
        systemd.settimeout(30)
        crawler.env = {"NOTIFY_SOCKET": f"@crawlerd-test-{os.getpid()}", "WATCHDOG_USEC": "400000"}

        def hear(field):
            while field not in systemd.recv(4096).decode().split("\n"):
                pass

        process = crawler.start("run")
        assert systemd.recv(4096) == b"READY=1"
        assert state(crawler) == "running"
        hear("WATCHDOG=1")
        process.send_signal(signal.SIGHUP)
        hear("RELOADING=1")
        hear("READY=1")
        hear("WATCHDOG=1")
        process.terminate()
        hear("STOPPING=1")
    assert process.wait(30) == 0


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_the_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "crawlerd.service"
    text = (ROOT / "systemd" / "crawlerd.service").read_text()
    unit.write_text(text.replace("/opt/crawlerd/bin", str(Path(sys.executable).parent)))
    for check in (["verify", "--recursive-errors=no"], ["security", "--offline=true", "--threshold=15"]):
        result = subprocess.run(["systemd-analyze", *check, unit], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(("command", "number"), [("run", signal.SIGTERM), ("crawl", signal.SIGINT)])
def test_a_signal_ends_it_cleanly_though_a_server_hangs(crawler, site, command, number):
    site.add("/hangs", Reply(delay_s=1000))
    process = crawler.start(command, site.add_page("/", "kept", ["/hangs"]), start_new_session=True)
    wait_for(lambda: "/hangs" in site.paths())
    os.killpg(process.pid, number)
    _, stderr = process.communicate(timeout=30)
    assert (process.returncode, "Traceback" in stderr) == (0, False)
    assert not (crawler.directory / "control.sock").exists()
    assert crawler.statuses(site) == {"/": "fetched", "/hangs": "unfetched"}
    assert crawler.found("kept") == [site.url()]


def test_pause_resume_and_stop(crawler, site):
    process = crawler.start_daemon()
    assert (
        stat.S_IMODE(wait_for(lambda: state(crawler) and (crawler.directory / "control.sock").stat()).st_mode)
        == 0o600
    )
    crawler.cli("pause")
    crawler.cli("inject", site.add_page("/"))
    crawler.cli("stop")
    assert (process.wait(30), state(crawler)) == (0, "stopped")
    crawler.start_daemon()
    assert (state(crawler), site.log) == ("paused", [])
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
        assert state(crawler) == "running"
    file.write_text("")
    crawler.cli("reload", plain=True)
    wait_for(lambda: site.paths() == ["/", "/later"])


def test_second_daemon_stale_socket_and_long_path(tmp_path, web):
    crawler = Crawler(tmp_path / ("long" * 40) / "crawl", web)
    try:
        first = crawler.start_daemon()
        assert f"in use by process {first.pid}" in crawler.cli("run", status=1).stderr
        assert state(crawler) == "running"
        first.kill()
        first.wait()
        assert state(crawler) == "stopped"
        assert "no daemon" in crawler.cli("pause", status=1).stderr
        crawler.start_daemon()
        wait_for(lambda: state(crawler) == "running")
    finally:
        crawler.close()


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        pytest.param(b"GET /record?url=x HTTP/1.0\r\n\r\n", 200, id="curl"),
        pytest.param(b"\x00\xffgarbage\r\n\r\n", 400, id="garbage"),
        pytest.param(b"GET /stop HTTP/1.0\r\n\r\n", 404, id="get-changes-nothing"),
        pytest.param(b"POST /_rows HTTP/1.0\r\n\r\n", 404, id="private-method"),
        pytest.param(
            b'POST /inject HTTP/1.0\r\nContent-Length: 12\r\n\r\n{"seeds": 1}', 400, id="wrong-type"
        ),
        pytest.param(
            b"POST /inject HTTP/1.0\r\nContent-Length: 34000000\r\n\r\n" + b" " * 34_000_000,
            413,
            id="oversized",
        ),
    ],
)
async def test_the_socket_answers_anything_and_is_not_harmed(crawler, request_bytes, status):
    async with crawler.running() as daemon:
        reader, writer = await asyncio.open_unix_connection(crawler.directory / "control.sock")
        writer.write(request_bytes)
        assert int((await reader.readline()).split()[1]) == status
        writer.transport.abort()
        assert (await daemon.perform("status", {}))["state"] == "running"


def snapshot(crawler, site):
    with crawler.open() as crawl:
        records = {
            url: (r.status, r.depth, sorted(map(tuple, crawl.linkdb.inlinks(url))))
            for url, r in crawl.crawldb.items()
        }
        payers = Counter(url for segment in crawl.segments for url, _ in segment.crawl_parse)
        return records, sorted(hit.url for hit in crawl.search(f"host:{site.address}", 1000)), payers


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
        process.communicate(
            timeout=30
        )  # Returns only when the workers, which share its stderr, are gone too.
    summary = json.loads(crawler.cli("crawl", site.url("/0"), "--delay", 0.01, "--json").stdout)
    assert 0 < summary["pages"] < 100
    assert snapshot(crawler, site) == snapshot(undisturbed, site)
    assert set(snapshot(crawler, site)[2].values()) == {1}
    assert min(gaps(site)) >= 0.01
