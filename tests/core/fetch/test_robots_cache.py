"""When robots.txt is fetched, and what follows from its answer."""

import asyncio

import pytest

from crawlerd.model.records import Result
from crawlerd.plugins.protocols.base import FetchError, Trouble
from tests.support.fetching import FetchRig
from tests.support.web import Reply, chain_of, gaps, redirect

REFUSED = FetchError(Trouble.UNREACHABLE, "connection refused")


async def test_banned_pages_are_never_asked_for(crawler, site):
    site.robots("User-agent: *\nDisallow: /private")
    site.add("/moved", redirect("/private/b"))
    await crawler.crawl(site.add_page("/", links=["/private/a", "/moved"]))
    assert site.paths() == ["/", "/moved"]
    record = crawler.record(site.url("/private/b"))
    assert (record.status, record.reason) == ("blocked", "robots.txt line 2: Disallow: /private")


async def test_a_robots_redirect_is_polite_to_its_target(crawler, web):
    crawler.settings["fetch.delay_s"] = 0.05
    bare, www = web.site(), web.site()
    bare.add("/robots.txt", redirect(www.url("/robots.txt")))
    www.robots("User-agent: *\nDisallow: /1")
    await crawler.crawl(chain_of(www, 5, delay_s=0.03), chain_of(bare, 2))
    assert bare.paths() == ["/0"]
    assert min(gaps(www)) >= 0.05


def test_a_robots_redirect_to_a_resting_host_does_not_hang():
    rig = FetchRig()
    bare, www = rig.site(), rig.site()
    bare.add("/robots.txt", Reply(status=301, headers={"Location": www.url("/other.txt")}, delay_s=0.3))
    www.robots("User-agent: *\nCrawl-delay: 3600")
    rig.run(bare.url(), www.url(), seconds=1)
    assert not rig.fetcher.visits
    assert set(rig.queues.left_waiting(longer_than_s=55)) == {bare.name, www.name}
    assert bare.paths() == []
    assert www.paths() == []


@pytest.mark.slow
async def test_robots_503_makes_the_host_wait(crawler, site):
    site.add("/robots.txt", Reply(status=503), Reply("", content_type="text/plain"))
    await crawler.crawl(site.add_page("/"))
    assert [seen.path for seen in site.log] == ["/robots.txt", "/robots.txt", "/"]
    assert gaps(site)[0] >= 1


def test_forgetting_lifts_a_withdrawn_ban_on_the_named_hosts_alone():
    rig = FetchRig()
    named, other = rig.site(), rig.site()
    for site in (named, other):
        site.add("/robots.txt", Reply("User-agent: *\nDisallow: /"), Reply(""))

    async def forget_and_retry():
        rig.robots_cache.forget([named.name, "unknown.test"])
        rig.add(named.url(), other.url())
        await asyncio.sleep(10)

    rig.run(named.url(), other.url(), then=forget_and_retry)
    assert rig.parsed == [named.url()]


def test_forgetting_ends_the_wait_for_a_server_that_was_down_but_no_wait_that_was_asked_for():
    rig = FetchRig()
    was_down, asked = rig.site(), rig.site()
    was_down.add("/robots.txt", FetchError(Trouble.MISCONFIGURED, "bad certificate"), Reply(""))
    asked.add("/robots.txt", Reply(status=503, headers={"Retry-After": 600}), Reply(""))

    async def forget_and_retry():
        assert [outcome.result for outcome in rig.outcomes()] == [Result.DEFERRED] * 51
        rig.robots_cache.forget(None)
        rig.add(asked.url())
        await asyncio.sleep(5)
        assert was_down.paths()
        await asyncio.sleep(600)

    rig.run(*was_down.urls(60), asked.url(), seconds=10, then=forget_and_retry)
    assert asked.paths() == ["/"]
    assert gaps(asked)[0] == pytest.approx(600, abs=0.01)


def test_a_server_that_stops_answering_is_probed_by_robots_txt_and_not_by_its_urls():
    rig = FetchRig()
    site = rig.site()
    site.add("/robots.txt", Reply(""), REFUSED)
    site.fallback = REFUSED
    rig.run(*site.urls(5), seconds=4.5)
    assert [asked.path for asked in site.log] == ["/robots.txt", "/0", "/1", "/robots.txt", "/robots.txt"]
    assert [outcome.result for outcome in rig.outcomes()] == [Result.RETRY] * 2 + [Result.DEFERRED] * 2


async def test_a_url_that_is_asked_for_by_name_is_not_banned_by_an_older_robots_txt(crawler, web):
    relented, firm = web.site(), web.site()
    ban = Reply("User-agent: *\nDisallow: /")
    relented.add("/robots.txt", ban, Reply(""))
    firm.add("/robots.txt", ban)
    urls = [relented.add_page("/"), firm.add_page("/")]
    await crawler.crawl(*urls)
    await asyncio.to_thread(crawler.cli, "freegen", *urls)
    await crawler.crawl()
    assert relented.paths() == ["/"]
    assert [seen.path for seen in firm.log] == ["/robots.txt"] * 2
    assert crawler.record(firm.url()).status == "blocked"
