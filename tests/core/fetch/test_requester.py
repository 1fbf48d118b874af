"""An owner's way past robots.txt, which holds for every kind of request."""

import pytest

from tests.support.harness import eventually
from tests.support.web import Reply, gaps

BANS_ALL = "User-agent: *\nDisallow: /"


def own(site, path="/"):
    return [{"url": site.url(path).removesuffix("/"), "obey_robots_txt": False}]


@pytest.mark.slow
async def test_blocked_pages_come_and_go_with_the_setting(crawler, site):
    site.robots(BANS_ALL)
    seed = site.add_page("/", "inside", links=["/more"])
    site.add_page("/more", "inside too")
    await crawler.crawl(seed)
    assert site.paths() == []
    assert "obey_robots_txt = false" in crawler.json("report")[0]["problems"][0]["advice"]

    crawler.settings["sites"] = own(site)
    await crawler.crawl()
    assert len(crawler.found("inside")) == 2
    assert "inside" in crawler.cli("parsechecker", seed).stdout
    assert "obey_robots_txt = false" in crawler.cli("explain", seed).stdout

    site.log.clear()
    crawler.settings["sites"] = []
    await crawler.crawl()
    assert crawler.found("inside") == []
    assert crawler.record(seed).status == "blocked"
    assert "Disallow" in crawler.cli("parsechecker", seed, status=1).stderr
    assert site.paths() == []


@pytest.mark.parametrize("robots", [Reply(BANS_ALL), Reply(status=500)], ids=["bans", "fails"])
async def test_an_entry_covers_only_its_own_urls(crawler, web, robots):
    mine, longer_name = web.site("own.test"), web.site("own.test.other.test")
    for site in (mine, longer_name):
        site.add("/robots.txt", robots)
    crawler.settings |= {"fetch.allow_networks": ["127.0.0.0/8"]}
    crawler.settings["sites"] = [*own(mine, "/docs"), {"url": "http://own.test", "obey_robots_txt": False}]
    mine.add_page("/docs/2")
    seeds = [
        mine.add_page("/docs/1", links=["/docs/2"]),
        mine.add_page("/private"),
        longer_name.add_page("/docs/1"),
    ]
    async with crawler.running(*seeds):
        await eventually(lambda: "/docs/2" in mine.paths() and longer_name.log)
    assert mine.paths() == ["/docs/1", "/docs/2"]
    assert longer_name.paths() == []


async def test_a_site_whose_robots_txt_fails_is_not_called_failing(crawler, site):
    site.add("/robots.txt", Reply(status=500))
    crawler.settings["sites"] = own(site)
    assert "inside" in crawler.cli("parsechecker", site.add_page("/", "inside")).stdout
    await crawler.crawl(site.url())
    assert crawler.found("inside") == [site.url()]
    assert "robots.txt" not in crawler.cli("status").stdout


async def test_the_crawl_delay_still_holds(crawler, site):
    site.robots(f"{BANS_ALL}\nCrawl-delay: 0.1")
    crawler.settings["sites"] = own(site)
    await crawler.crawl(site.add_page("/"), site.add_page("/more"))
    assert len(site.paths()) == 2
    assert min(gaps(site)) >= 0.1
