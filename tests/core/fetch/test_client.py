"""Politeness, as the servers see it."""

import pytest

from tests.support.fetching import FetchRig
from tests.support.web import Reply, chain_of, gaps, most_at_once


@pytest.mark.slow
async def test_one_request_at_a_time_with_the_delay_between(crawler, web):
    crawler.settings["fetch.delay_s"] = 0.05
    plain, asks = web.site(), web.site()
    other_port = web.site(address=plain.address)
    asks.robots("User-agent: *\nCrawl-delay: 0.15")
    summary = await crawler.crawl(*(chain_of(site, 6, delay_s=0.01) for site in (plain, other_port, asks)))
    assert summary["pages"] == 18
    assert min(gaps(plain, other_port)) >= 0.05
    assert min(gaps(asks)) >= 0.15
    assert [seen.path for seen in asks.log].count("/robots.txt") == 1
    assert asks.log[0].headers["user-agent"].startswith("crawlerd/")


def test_the_delay_runs_from_the_end_of_one_request_to_the_start_of_the_next():
    rig = FetchRig()
    plain, asks = rig.site(), rig.site()
    other_port = rig.site(plain.name, 8080)
    asks.robots("User-agent: *\nCrawl-delay: 15")
    for site in (plain, other_port, asks):
        site.fallback = Reply("page", delay_s=0.2)
    rig.run(*plain.urls(3), *other_port.urls(3), *asks.urls(3))
    assert gaps(plain, other_port) == pytest.approx([1] * 7, abs=0.01)
    assert gaps(asks) == pytest.approx([15] * 3, abs=0.01)


async def test_the_delay_holds_from_one_run_to_the_next(crawler, site):
    site.robots("User-agent: *\nCrawl-delay: 600")
    await crawler.crawl(site.add_page("/"))
    summary = await crawler.crawl()
    assert [seen.path for seen in site.log] == ["/robots.txt"]
    assert 500 < summary["hosts_left"][0]["wait_s"] <= 600
    crawler.clock.advance(600)
    await crawler.crawl()
    assert [seen.path for seen in site.log] == ["/robots.txt", "/"]


async def test_a_long_crawl_delay_is_obeyed_and_reported(crawler, site):
    site.robots("User-agent: *\nCrawl-delay: 600")
    summary = await crawler.crawl(site.add_page("/"))
    assert site.paths() == []
    assert [(left["host"], left["reason"]) for left in summary["hosts_left"]] == [
        (site.address, "Crawl-delay: 600")
    ]


def test_concurrency_limits():
    rig = FetchRig()
    rig.fetch_settings |= {"per_host": 3, "concurrency": 5, "delay_s": 0}
    first, second = rig.site(), rig.site()
    first.fallback = Reply("page", delay_s=0.1)
    second.fallback = Reply("page", delay_s=0.13)
    rig.run(*first.urls(16), *second.urls(16))
    assert len(rig.parsed) == 32
    assert most_at_once(first) == 3
    assert most_at_once(second) == 3
    assert most_at_once(first, second) == 5


def test_retry_after_is_obeyed():
    rig = FetchRig()
    site = rig.site()
    rig.run(site.add("/busy", Reply(status=429, headers={"Retry-After": "200"})), site.url("/next"))
    assert site.paths() == ["/busy", "/next"]
    assert gaps(site)[-1] == pytest.approx(200, abs=0.01)


async def test_retry_after_is_obeyed_across_runs(crawler, site):
    site.add("/", Reply(status=503, headers={"Retry-After": "3600"}), Reply("<p>in"))
    summary = await crawler.crawl(site.url())
    assert [left["host"] for left in summary["hosts_left"]] == [site.address]
    await crawler.crawl(site.url("/other"))
    assert site.paths() == ["/"]
    crawler.clock.advance(3600)
    await crawler.crawl()
    assert crawler.found("in") == [site.url()]


def test_pages_that_are_always_slower_than_robots_txt_earn_no_extra_rest():
    rig = FetchRig()
    rig.fetch_settings["delay_s"] = 0
    site = rig.site()
    site.add("/robots.txt", Reply(status=404, delay_s=0.01))
    site.fallback = Reply("page", delay_s=0.8)
    rig.run(*site.urls(4))
    assert len(site.paths()) == 4
    assert max(gaps(site)) < 0.01


@pytest.mark.parametrize(
    ("mode", "names"), [("domain", ["a.one.test", "b.one.test"]), ("ip", ["one.test", "two.test"])]
)
async def test_queue_modes(crawler, web, mode, names):
    crawler.settings["fetch.allow_networks"] = ["127.0.0.0/8"]
    crawler.settings |= {"fetch.queue_mode": mode, "fetch.delay_s": 0.05}
    sites = [web.site(name, "127.0.9.9" if mode == "ip" else None) for name in names]
    assert (await crawler.crawl(*(chain_of(site, 4, delay_s=0.02) for site in sites)))["pages"] == 8
    assert min(gaps(*sites)) >= 0.05


async def test_one_address_has_a_cap_however_many_names(crawler, web):
    crawler.settings["fetch.allow_networks"] = ["127.0.0.0/8"]
    crawler.settings["fetch.per_ip"] = 3
    sites = [web.site(f"h{n}.test", "127.0.9.9") for n in range(10)]
    assert (await crawler.crawl(*(site.add_page("/", delay_s=0.2) for site in sites)))["pages"] == 10
    assert most_at_once(*sites) == 3


@pytest.mark.slow
async def test_another_origin_does_not_cancel_a_hosts_crawl_delay(crawler, web):
    asks = web.site()
    silent = web.site(address=asks.address)
    asks.robots("User-agent: *\nCrawl-delay: 0.2")
    await crawler.crawl(asks.add_page("/"))
    await crawler.crawl(silent.add_page("/"))
    await crawler.crawl(chain_of(asks, 3))
    assert min(gaps(asks, silent)) >= 0.2
