import pytest

from crawlerd.core.fetch import robots_cache
from crawlerd.features.shards import robots_relay
from crawlerd.model.errors import ShardDown
from tests.support.web import gaps, redirect
from tests.support.wide_web import apart, seeds_of


@pytest.mark.slow
async def test_a_robots_txt_on_a_shard_that_is_away_is_waited_for(crawler, web, monkeypatch):
    hub, *others = [web.site() for _ in range(5)]
    for site in others:
        site.add("/robots.txt", redirect(hub.url("/rules.txt")))
    real, refusals = robots_cache.RobotsCache.get, [ShardDown("away")] * 20

    async def away_for_a_while(self, url):
        if refusals:
            raise refusals.pop()
        return await real(self, url)

    monkeypatch.setattr(robots_cache.RobotsCache, "get", away_for_a_while)
    monkeypatch.setattr(robots_relay, "SHARD_WAIT_S", 0.02)
    crawler.shards = 2
    summary = await crawler.crawl(*(site.add_page("/") for site in [hub, *others]))
    assert summary["pages"] == 5
    assert refusals == []


@pytest.mark.slow
async def test_robots_txt_that_moves_to_another_shard_keeps_that_hosts_delay(crawler, web):
    hub, *others = [web.site() for _ in range(7)]
    hub.robots("User-agent: *\nDisallow: /private")
    hub.add("/rules.txt", *hub.routes["/robots.txt"])
    hub.add_graph({page: [page + 1] for page in range(5)})
    for site in others:
        site.add("/robots.txt", redirect(hub.url("/rules.txt")))
        site.add_page("/0", links=["/private"])
    crawler.shards, crawler.settings["fetch.delay_s"] = 3, 0.1
    await crawler.crawl(*seeds_of([hub, *others]))
    assert apart(crawler, [hub, *others])
    assert hub.paths().count("/rules.txt") == len(others)
    assert min(gaps(hub)) >= 0.1
    assert all(crawler.statuses(site) == {"/0": "fetched", "/private": "blocked"} for site in others)
