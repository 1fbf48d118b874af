"""An operator's questions: how long is left, what is failing and why, and what to do about it."""

import asyncio
import re
import shlex
from collections import Counter

import pytest

from crawlerd.operations.report import added_up
from crawlerd.operations.table import GetReport, GetStatus, SteerHost
from tests.daemon.web.test_dashboard import dashboard_of, dead_site, terminal
from tests.support.browsing import ask, with_browser
from tests.support.harness import eventually
from tests.support.web import Reply, html, redirect

pytestmark = pytest.mark.slow
COUNTS = ("by_state", "by_kind", "failing_urls", "untried_urls", "failing_hosts", "paused", "due_urls")


@pytest.fixture(autouse=True)
def listening(crawler):
    crawler.settings["web.listen"] = "127.0.0.1:0"
    crawler.directory = crawler.directory.with_name("it's a $crawl")


async def run_advice(crawler, command):
    """The command must name the crawl itself, since only its own words are given."""
    program, name, *arguments = shlex.split(command)
    assert (program, arguments[-2:]) == ("crawlerd", ["--dir", str(crawler.directory)])
    await terminal(crawler, name, *arguments[:-2])


def with_pages(site, count):
    paths = [f"/{number}" for number in range(count)]
    for path in paths:
        site.add_page(path, f"page {path} of {site.address}")
    return site.add_page("/", f"home of {site.address}", paths)


@with_browser
async def test_the_time_left_follows_the_slowest_host_and_then_the_crawl_is_finished(crawler, web):
    fast, slow, dead = web.site(), web.site(), dead_site(web)
    slow.robots("User-agent: *\nCrawl-delay: 1")
    seeds = with_pages(fast, 40), with_pages(slow, 10), dead.url()
    async with crawler.running(*seeds) as daemon, dashboard_of(daemon) as tab:
        await eventually(lambda: daemon.quick_status()["pages"] > 41)
        await daemon.call(SteerHost(slow.address, delay_s=600))
        await tab.locator("#time-left", has_text=re.compile(r"About \d+ min left")).wait_for()
        minutes, urls = map(int, re.findall(r"\d+", await tab.locator("#time-left").inner_text())[:2])
        assert minutes == 10 * urls
        assert slow.address in await tab.locator("#time-left").inner_text()
        assert f"About {minutes} min left" in (await terminal(crawler, "status")).stdout

        await daemon.call(SteerHost(slow.address, delay_s=0))
        await tab.locator("#state:not(.bad)", has_text="finished").wait_for()
        assert dead.address in await tab.locator("#failing:not(.alarm)").inner_text()
    assert "The crawl is finished" in (await terminal(crawler, "status")).stdout


@with_browser
async def test_the_command_for_a_failing_host_retries_that_host_alone(crawler, web):
    well, broken, dead = web.site(), web.site(), web.site()
    await crawler.crawl(with_pages(well, 2), with_pages(broken, 8), with_pages(dead, 2))
    crawler.settings["fetch.attempts"] = 1
    web.stop(dead)
    for number in range(8):
        broken.add(f"/{number}", Reply(status=500))
    await terminal(crawler, "recrawl", "--pattern", r"/\d$")
    async with crawler.running() as daemon, dashboard_of(daemon) as tab:
        await eventually(lambda: daemon.quick_status()["by_kind"] == {"searchable/stale": 10})
        await tab.locator("#flawed b", has_text="10").wait_for()
        assert await tab.locator("#problems li").count() == 0
        asked = {well.address: len(well.paths())}
        for site, cause in ((broken, "HTTP 500"), (dead, "refused")):
            row = tab.locator("#failing li").filter(
                has=tab.get_by_role("link", name=site.address, exact=True)
            )
            assert cause in await row.inner_text()
            command = await row.locator(".command").inner_text()
            for name in ("status", "report"):
                assert command in (await terminal(crawler, name)).stdout
            assert command in (await terminal(crawler, "explain", site.url("/0"))).stdout
            asked[site.address] = len(site.paths())  # A failing host is probed until it is mended.
            with_pages(site, 8)
            if site is dead:
                web.start(dead)
            await run_advice(crawler, command)
            await row.wait_for(state="detached")
        await tab.locator("#state.good", has_text="finished").wait_for()
    assert len(well.paths()) == asked[well.address]
    assert sorted(broken.paths()[asked[broken.address] :]) == [f"/{number}" for number in range(8)]


@with_browser
async def test_a_paused_host_is_named_with_the_command_that_resumes_it(crawler, site):
    await crawler.crawl(with_pages(site, 3), max_pages=1)
    await terminal(crawler, "host", site.address, "--pause")
    async with crawler.running() as daemon, dashboard_of(daemon) as tab:
        assert await tab.locator("#state.warn").inner_text() == "paused"
        assert f"{site.address} is paused" in await tab.locator("#summary").inner_text()
        command = await tab.locator("#paused .command").inner_text()
        assert command in (await terminal(crawler, "status")).stdout
        await run_advice(crawler, command)
        await tab.locator("#state.good", has_text="finished").wait_for()
        await daemon.set_paused(True)
        command = await tab.locator("#paused .command").inner_text()
        assert command in (await terminal(crawler, "status")).stdout
        await run_advice(crawler, command)
        assert daemon.quick_status()["state"] == "running"


async def crawl_with_every_trouble(crawler, web):
    """Leaves the crawl paused. Returns the host that has never answered."""
    site, paused, lost, dead = web.site(), web.site(), web.site(), dead_site(web)
    site.robots("User-agent: *\nDisallow: /banned")
    replies = {
        "/broken": Reply(status=500),
        "/missing": Reply(status=404),
        "/private": Reply(status=403),
        "/hidden": Reply(html("hidden", head="<meta name=robots content=noindex>")),
        "/shell": Reply("<div id=app>Loading</div><script src=/app.js></script>"),
        "/picture": Reply("<img src=/a.png>"),
        "/archive": Reply(b"\0\1\2", content_type="application/x-unknown"),
        "/away": redirect("http://elsewhere.test/"),
        "/moved": redirect("/same"),
        "/same": Reply(html("same")),
        "/same-again": Reply(html("same")),
    }
    for path, reply in replies.items():
        site.add(path, reply)
    crawler.settings["render.mode"] = "off"
    await crawler.crawl(site.add_page("/", "home", [*replies, "/banned"]), with_pages(lost, 3))
    web.stop(lost)
    async with crawler.running() as daemon:
        await daemon.call(SteerHost(paused.address, paused=True))
        seeds = [paused.url(), f"http://{site.address}:1/", *(dead.url(f"/{n}") for n in range(60))]
        await daemon.perform("inject", {"seeds": [{"url": url} for url in seeds]})
        await daemon.perform("recrawl", {"host": lost.address})
        await eventually(lambda: daemon.quick_status()["failing_hosts"] == 3)
        await daemon.set_paused(True)
        await daemon.perform("inject", {"seeds": [{"url": site.url("/new")}]})
    return dead


@with_browser
async def test_each_count_is_the_length_of_its_list_after_a_restart_while_paused(crawler, web):
    await check_every_count(crawler, web)


@with_browser
async def test_each_count_is_the_length_of_its_list_with_shards(crawler, web):
    crawler.shards = 2
    await check_every_count(crawler, web)


async def check_every_count(crawler, web):
    dead = await crawl_with_every_trouble(crawler, web)
    stopped = await asyncio.to_thread(crawler.status)
    async with crawler.running() as daemon, dashboard_of(daemon) as tab:
        status = await daemon.call(GetStatus())
        assert "refused" in await tab.locator("#failing li").first.inner_text()
        assert await tab.locator("#failing li").count() == 3
        assert "The next try" not in (await terminal(crawler, "status")).stdout
        pages = ["dashboard", *(await ask(daemon, "hosts")).values("//a[starts-with(@href, 'host?')]/@href")]
        counts = {}
        for page in (*pages, "hosts"):
            await tab.goto(daemon.web.url + page)
            links = await tab.locator("main a[href^=urls]").evaluate_all(
                "links => links.map(link => [link.getAttribute('href'), link.textContent])"
            )
            counts |= {
                (href, text): int(n[-1])
                for href, text in links
                if (n := re.findall(r"\b\d+\b(?= [A-Za-z]|\s*$)", text))
            }
        assert len(counts) > 70
        assert await tab.locator("#listed .badge.bad").count() == 3
        for (href, _), count in counts.items():
            assert len((await ask(daemon, href)).values("//*[@id='listed']//li")) == count, href
        parts = [await daemon.call(GetReport())]
        while parts[-1].after is not None:
            parts.append(await daemon.call(GetReport(parts[-1].after)))
    assert status["by_state"] == {"searchable": 8, "untried": 2, "failing": 62, "left_out": 7, "other": 1}
    assert sum(status["by_state"].values()) == status["urls"]
    assert [stopped[name] for name in COUNTS] == [status[name] for name in COUNTS]
    assert stopped["failing"][0]["host"] == dead.address
    report = added_up(parts)
    reported, counted = Counter(), Counter()
    for lack in report.problems:
        reported[lack.kind] += lack.count
    for name, count in status["by_kind"].items():
        counted[name.partition("/")[2]] += count
    assert (reported, report.searchable) == (counted, status["by_state"]["searchable"])
    assert reported["failing"] == status["failing_urls"]
    await terminal(crawler, "verify")


async def test_a_site_in_an_outage_is_not_missing_from_search_and_its_command_ends_the_outage(crawler, site):
    await crawler.crawl(with_pages(site, 8))
    for path in ("/", *(f"/{number}" for number in range(8))):
        site.add(path, Reply(status=404))
    await crawler.recrawl()
    async with crawler.running() as daemon:
        await eventually(lambda: daemon.quick_status()["outages"] and daemon.quick_status()["finished"])
        page = await ask(daemon, "dashboard")
        assert page.texts("//*[@id='figure-searchable']/b") == page.texts("//*[@id='flawed']//b") == ["9"]
        assert not page.texts("//*[@id='problems']//li")
        with_pages(site, 8)
        await run_advice(crawler, *page.texts("//*[@id='failing']//*[@class='command']"))
        await eventually(lambda: not (daemon.quick_status()["outages"] or daemon.quick_status()["by_kind"]))


async def test_a_failing_url_on_a_host_that_works_comes_with_a_command(crawler, site):
    site.add("/bad", Reply(status=500))
    await crawler.crawl(site.add_page("/", "home", ["/bad"]))
    site.add_page("/bad", "mended")
    async with crawler.running() as daemon:
        path = "//*[@id='problems']//*[@class='command']"
        (for_host,) = (await ask(daemon, "host", name=site.address)).texts(path)
        assert f"--failing --host {site.address}" in for_host
        await run_advice(crawler, *(await ask(daemon, "dashboard")).texts(path))
        await eventually(lambda: daemon.quick_status()["by_state"]["searchable"] == 2)


async def test_a_small_site_that_gives_only_errors_has_no_green_badge(crawler, site):
    crawler.settings["fetch.attempts"] = 1
    seeds = [site.add(f"/{number}", Reply(status=500)) for number in range(5)]
    async with crawler.running(*seeds) as daemon:
        await eventually(lambda: daemon.quick_status()["failing_urls"] == 5)
        page = await ask(daemon, "dashboard")
    assert page.values("//*[@id='state']/@class") != ["badge good"]
    assert "5 URLs cannot be fetched." in page.texts("//*[@id='summary']/strong")


async def test_a_pause_by_hand_is_shown_though_the_disk_is_short_too(crawler, site, monkeypatch):
    await crawler.crawl(site.add_page("/"))
    monkeypatch.setattr("crawlerd.engine.engine.shortage", lambda *_: "low disk space")
    async with crawler.running() as daemon:
        assert not (await ask(daemon, "dashboard")).texts("//*[@id='paused']")
        await daemon.set_paused(True)
        (command,) = (await ask(daemon, "dashboard")).texts("//*[@id='paused']//*[@class='command']")
    assert command.startswith("crawlerd resume")
