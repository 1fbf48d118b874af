import asyncio
import os
import pty
import re

import pytest

from tests.support.endless import endless_site
from tests.support.harness import eventually, wait_for
from tests.support.web import Reply, gaps


@pytest.mark.slow
def test_a_hosts_pause_and_delay_apply_at_once_and_survive_a_restart(crawler, web):
    steered, other = web.site(), web.site()
    crawler.settings["fetch.delay_s"] = 0.02
    crawler.start_daemon(endless_site(steered), endless_site(other))
    wait_for(lambda: len(steered.log) > 3)
    crawler.cli("host", steered.url(), "--pause", "--delay", 0.2)
    told_at = len(other.log)
    wait_for(lambda: len(other.log) > told_at + 5)  # By then, any request that had begun has been logged.
    paused_at = len(steered.log)
    for restart in (False, True):
        if restart:
            crawler.cli("stop")
            crawler.start_daemon()
        enough = len(other.log) + 15
        wait_for(lambda: len(other.log) > enough)  # noqa: B023
        assert len(steered.log) == paused_at
    rows = {row["host"]: row for row in crawler.json("status", "--hosts")}
    assert rows[steered.address]["paused"] is True
    assert rows[steered.address]["delay_s"] == 0.2
    assert rows[other.address]["visits_per_s"] > 0
    wait_for(lambda: crawler.status()["limit"] == "politeness")
    steered.log.clear()
    crawler.cli("host", steered.address, "--resume")
    wait_for(lambda: len(steered.log) > 3)
    assert min(gaps(steered)) >= 0.2


@pytest.mark.slow
def test_exclude_clears_the_queue_and_the_index_and_can_be_undone(crawler, site):
    site.add_graph({"": ["keep", "ads/1", "ads/2"], "keep": "", "ads/1": "", "ads/2": ""})
    crawler.cli("crawl", site.url(), "--max-pages", 2)
    assert site.url("/ads/1") in crawler.found("page")
    crawler.cli("exclude", "/ads/")
    assert crawler.found("page") == [site.url()]
    crawler.cli("crawl")
    assert site.paths() == ["/", "/ads/1", "/keep"]
    assert crawler.json("exclude", "--list")[0]["value"] == "/ads/"
    assert "regular expression" in crawler.cli("exclude", "(", status=2).stderr
    crawler.cli("exclude", "/ads/", "--undo")
    crawler.cli("crawl")
    assert len(crawler.found("page")) == 4
    assert len(site.paths()) == 4


def test_top_shows_hosts_and_errors_as_text_and_q_leaves(crawler, site):
    site.add("/[red]x", Reply(status=403))
    crawler.start_daemon(site.add_page("/", links=["/[red]x"]))
    wait_for(lambda: crawler.json("top")[0]["errors"])
    assert re.search(r"/\[red\]x +HTTP 403", crawler.cli("top").stdout)
    terminal, inner = pty.openpty()
    crawler.env["TERM"] = "xterm"
    process, screen = crawler.start("top", stdin=inner, stdout=inner), b""
    while b"Recent errors" not in screen:
        screen += os.read(terminal, 65536)
    os.write(terminal, b"q")
    assert process.wait(30) == 0
    os.close(inner)
    os.close(terminal)


@pytest.mark.slow
async def test_a_new_delay_or_pause_reaches_a_host_that_is_already_waiting(crawler, web):
    crawler.settings |= {"fetch.queue_mode": "ip", "fetch.delay_s": 2}
    backing_off, queued = web.site(), web.site()
    backing_off.add("/", Reply(status=429, headers={"Retry-After": 4}))
    async with crawler.running(backing_off.url(), queued.add_page("/")) as daemon:
        await daemon.perform("host", {"name": queued.address, "delay_s": 0})
        await eventually(lambda: queued.log)
        await asyncio.sleep(0.1)  # Its page now waits at the gate of its address.
        await daemon.perform("host", {"name": queued.address, "paused": True})
        await eventually(backing_off.paths)
        await daemon.perform("host", {"name": backing_off.address, "delay_s": 300})
        await asyncio.sleep(5)  # Past both the Retry-After and the address's delay.
        (host,) = [
            each for each in (await daemon.perform("activity", {})).hosts if each.host == backing_off.address
        ]
        assert host.wait_s > 200
    assert backing_off.paths() == ["/"]
    assert queued.paths() == []
