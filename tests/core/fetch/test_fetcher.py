"""Which URL is fetched next, and that no host holds up another."""

import asyncio

import aiofiles
import pytest

from crawlerd.core.messages import VisitReport
from crawlerd.model.records import Outcome, Result
from crawlerd.plugins.protocols.download import Spool
from crawlerd.settings.schema import MIB
from tests.support.fetching import FetchRig
from tests.support.harness import eventually
from tests.support.web import Reply, chain_of, endless, redirect


def test_a_slow_host_holds_up_no_other():
    rig = FetchRig()
    rig.fetch_settings |= {"concurrency": 2, "delay_s": 0}
    slow, quick = rig.site(), rig.site()
    slow.fallback = Reply("slow", delay_s=10)
    rig.run(*slow.urls(500), *quick.urls(5), seconds=1)
    assert rig.parsed == quick.urls(5)


@pytest.mark.slow
async def test_a_slow_host_with_better_scores_does_not_use_up_a_page_budget(crawler, web):
    crawler.settings["fetch.concurrency"] = 2
    slow, quick = web.site(), web.site()
    slow.fallback = Reply("slow", delay_s=1)
    slow.robots("")
    await crawler.crawl(
        *(slow.url(f"/{n}\tnutch.score=9") for n in range(500)), chain_of(quick, 5), max_pages=7
    )
    assert len(quick.paths()) == 5


async def test_hosts_take_turns_by_sort_value(crawler, web):
    crawler.settings |= {"fetch.concurrency": 1, "generate.top_n": 2}
    sites = [web.site() for _ in range(3)]
    await crawler.crawl(*(f"{sites[n % 3].add_page(f'/{n}')}\tnutch.score={2**n}" for n in range(9)))
    log = sorted(
        (seen for site in sites for seen in site.log if seen.path != "/robots.txt"), key=lambda s: s.started
    )
    assert [seen.path for seen in log][:3] == ["/8", "/7", "/6"]
    assert len(log) == 9


@pytest.mark.slow
async def test_short_retries_are_part_of_a_crawl(crawler, site):
    site.add("/flaky", Reply(status=500), Reply("<p>at last"))
    site.add("/broken", Reply(status=500))
    await crawler.crawl(site.url("/flaky"), site.url("/broken"))
    assert site.paths().count("/broken") == 3
    broken = crawler.record(site.url("/broken"))
    assert broken.status == "unfetched"
    assert broken.retries == 3
    assert broken.reason == "HTTP 500 Internal Server Error"
    assert crawler.found("last") == [site.url("/flaky")]


@pytest.mark.slow
async def test_crawl_visits_each_url_once_however_soon_it_falls_due(crawler, site):
    crawler.settings |= {"schedule.interval_s": 0.01, "fetch.delay_s": 0.2}
    await crawler.crawl(chain_of(site, 5))
    assert sorted(site.paths()) == [f"/{n}" for n in range(5)]


@pytest.mark.slow
async def test_stalled_downloads_do_not_hold_up_a_large_page(crawler, web):
    stalled, quick = [web.site() for _ in range(6)], web.site()
    seeds = [site.add("/", endless(b"text/html", b"<p>x" * 100_000, 1000)) for site in stalled]
    quick.add_page("/", "large " * 100_000, delay_s=0.5)
    async with crawler.running(*seeds, quick.url()):
        await eventually(lambda: crawler.found("large"))


@pytest.mark.slow
async def test_dripping_downloads_beyond_the_buffer_do_not_hold_up_a_fast_host(crawler, web):
    crawler.settings["fetch.buffer_bytes"] = MIB
    dripping, fast = [web.site() for _ in range(6)], web.site()
    seeds = [site.add("/", endless(b"text/html", b"<p>x" * 300_000, 1000)) for site in dripping]
    async with crawler.running(*seeds) as daemon:
        await eventually(lambda: all(site.paths() for site in dripping))
        pages = [{"url": fast.add_page(f"/{n}", f"fast {n} " * 40_000)} for n in range(8)]
        await daemon.perform("inject", {"seeds": pages})
        await eventually(lambda: len(crawler.found("fast")) == 8)


def test_the_pool_is_paused_while_reports_fill_a_quarter_of_the_buffer():
    rig = FetchRig()
    report = VisitReport(Outcome("http://a.test/", Result.FETCHED, 0.0), link_bytes=20 * MIB)

    async def is_paused_after(action, *arguments):
        action(*arguments)
        await asyncio.sleep(1)
        return rig.is_pool_paused

    async def fill_and_take():
        assert not await is_paused_after(rig.commit_buffer.add_visit, None, report)
        assert await is_paused_after(rig.commit_buffer.add_visit, None, report)
        assert not await is_paused_after(rig.commit_buffer.take)

    rig.run(then=fill_and_take)


async def test_a_spool_that_cannot_be_written_costs_no_retry(crawler, site, monkeypatch):
    async def full_disk(spool):
        return await aiofiles.open("/dev/full", "wb")

    url = site.add_page("/", "large " * 200_000)
    with monkeypatch.context() as patch:
        patch.setattr(Spool, "new_file", full_disk)
        await crawler.crawl(url)
    record = crawler.record(url)
    assert record.retries == 0
    assert "No space left" in record.reason
    await crawler.recrawl(days=1)
    assert crawler.found("large") == [url]


async def test_large_bodies_pass_through_a_small_buffer(crawler, web):
    crawler.settings["fetch.buffer_bytes"] = 2
    summary = await crawler.crawl(*(web.site().add_page("/", f"large{n} " * 200_000) for n in range(5)))
    assert summary["pages"] == 5
    assert len(crawler.found("large3")) == 1


@pytest.mark.slow
async def test_a_reload_repeats_no_request_and_ends_no_pause(crawler, site):
    site.add_page("/", links=["/next"], delay_s=2.5)
    async with crawler.running(site.url()) as daemon:
        await eventually(site.paths)
        await daemon.perform("pause", {})
        await daemon.reload()
        status = await daemon.perform("status", {})
    assert status["state"] == "paused"
    assert status["by_status"] == {"fetched": 1, "unfetched": 1}
    assert site.paths() == ["/"]


async def test_redirects_keep_their_spelling(crawler, site):
    site.add("/a&b", redirect("/a%26b"))
    site.add("/a%26b", redirect("/caf\xe9"))
    site.add_page("/caf%E9", "arrived")
    await crawler.crawl(site.url("/a&b"))
    assert site.paths() == ["/a&b", "/a%26b", "/caf%E9"]
    assert crawler.found("arrived") == [site.url("/caf%E9")]


async def test_a_redirect_that_sets_a_cookie_may_come_back_once(crawler, web):
    own, by_login, looping = web.site(), web.site(), web.site()
    cookie = {"Set-Cookie": "ok=1; Path=/"}
    own.add(
        "/p",
        lambda seen: Reply("<p>inside one") if "cookie" in seen.headers else redirect("/p", 302, **cookie),
    )
    by_login.add(
        "/p", lambda seen: Reply("<p>inside two") if "cookie" in seen.headers else redirect("/login", 302)
    )
    by_login.add("/login", redirect("/p", 302, **cookie))
    looping.add("/p", redirect("/p", 302, **cookie))
    await crawler.crawl(*(site.url("/p") for site in (own, by_login, looping)))
    assert len(crawler.found("inside")) == 2
    assert by_login.paths() == ["/p", "/login", "/p"]
    assert looping.paths() == ["/p"] * 2
    assert "loop" in crawler.record(looping.url("/p")).reason
    await crawler.recrawl(days=8)  # A new run has no cookies.
    assert [crawler.record(site.url("/p")).status for site in (own, by_login)] == ["notmodified"] * 2


def sites_with_a_budget(count, pages):
    rig = FetchRig()
    rig.max_pages = pages
    return rig, [rig.site() for _ in range(count)]


def test_a_page_budget_contacts_no_more_hosts_than_it_has_pages():
    rig, sites = sites_with_a_budget(200, pages=10)
    rig.run(*(site.url() for site in sites), seconds=1.5)
    assert len(rig.parsed) == 10
    assert sum(bool(site.log) for site in sites) == 10


@pytest.mark.parametrize(
    ("robots", "seconds"),
    [
        pytest.param(Reply("User-agent: *\nDisallow: /"), 6, id="forbids"),
        pytest.param(Reply(status=500), 1.5, id="fails"),
        pytest.param(Reply("", delay_s=50), 15, id="slow"),
        pytest.param(Reply("User-agent: *\nCrawl-delay: 50"), 15, id="long-delay"),
    ],
)
def test_a_host_that_brings_no_page_is_replaced_within_a_page_budget(robots, seconds):
    rig, sites = sites_with_a_budget(200, pages=10)
    for site in sites[:40:2] + sites[1:40:4]:
        site.add("/robots.txt", robots)
    rig.run(*(site.url() for site in sites), seconds=seconds)
    assert len(rig.parsed) == 10
    assert sum(bool(site.log) for site in sites) <= 50
