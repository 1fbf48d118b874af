import shutil

import pytest

from crawlerd.store.layout import layout_of
from tests.support.web import Reply, html, redirect
from tests.support.wide_web import apart, ranks, seeds_of, state, total_cash, twin


@pytest.mark.slow
async def test_links_that_go_are_taken_from_other_shards(crawler, single, sites):
    for site in sites:
        site.add_page("/0", f"common again {site.origin}", ["/1", (sites[2].url("/3"), "word7")])
        site.add("/older", redirect(sites[1].url("/2")))
        site.routes.pop("/5")
    for each in (single, crawler):
        each.cli("freegen", *(site.url(path) for site in sites for path in ("/0", "/older", "/5")))
        await each.crawl()
        await each.recrawl()  # Each crawl has asked witnesses of its own choice, and this evens that out.
    assert state(crawler) == state(single)
    assert state(crawler)["by anchor"]["heirloom0"] == []
    assert ranks(crawler) == pytest.approx(ranks(single), rel=0.01)
    assert crawler.json("verify")[0]["ok"]


@pytest.mark.slow
async def test_scope_follows_a_seed_from_shard_to_shard(crawler, web):
    *hops, last, outside = [web.site() for _ in range(7)]
    for site, after in zip(hops, [*hops[1:], last], strict=True):
        site.add("/", redirect(after.url("/")))
    last.add_page("/", links=["/inner", outside.url()])
    crawler.shards, crawler.settings["fetch.allow_networks"] = 3, ["127.0.0.0/8"]
    await crawler.crawl(hops[0].url())
    assert last.paths() == ["/", "/inner"]
    assert outside.log == []
    crawler.cli("exclude", "nothing$")
    for count in (3, 1):
        crawler.cli("reshard", count)
        crawler.cli("rebuild", "crawldb")
        assert crawler.found(f"host:{last.address}") == [last.url()]


@pytest.mark.slow
async def test_a_later_seed_opens_links_that_other_shards_have_stored(crawler, web, sites):
    single, crawler.shards = twin(crawler, web), 3
    for each in (single, crawler):
        await each.crawl(*seeds_of(sites[:3]))
        await each.crawl(*seeds_of(sites[3:]))
    assert state(crawler) == state(single)


@pytest.mark.slow
async def test_a_purge_reaches_what_other_shards_hold(crawler, web):
    sites = [web.site() for _ in range(4)]
    for site in sites:
        site.add_page("/0")
    sites[0].add_page("/0", "unspeakable", [(site.url("/0"), "unspeakable") for site in sites])
    crawler.shards = 2
    await crawler.crawl(*seeds_of(sites))
    _, other = apart(crawler, sites)
    assert other.url("/0") in crawler.found("unspeakable")
    crawler.cli("purge", sites[0].url("/0"), "--yes")
    assert crawler.found("unspeakable") == []
    assert crawler.inlinks(other.url("/0")) == []
    assert total_cash(crawler.directory) == 4
    assert crawler.json("verify")[0]["ok"]
    crawler.cli("purge", other.url("/0"), "--yes")  # The first shard has nothing of this one.
    assert len(crawler.json("purge", "--list")) == 2


@pytest.mark.slow
async def test_a_shard_builds_its_linkdb_again_by_itself(crawler, single):
    folder = layout_of(crawler.directory).folder(crawler.directory, 1)
    for name in ("linkdb", "indexes"):
        shutil.rmtree(folder / name)
    await crawler.crawl()
    assert state(crawler) == state(single)
    assert ranks(crawler) == pytest.approx(ranks(single), rel=0.01)


@pytest.mark.slow
async def test_a_login_by_way_of_another_shard_gets_its_retry(crawler, web):
    home, *gates = [web.site() for _ in range(5)]
    for number, gate in enumerate(gates):
        for kind, back in (("direct", "direct"), ("callback", "back")):
            name = f"{kind}{number}"
            cookie = {"Set-Cookie": f"{name}=1"}
            away = redirect(gate.url(f"/{kind}"), 302, **cookie if kind == "direct" else {})
            home.add(
                f"/{name}",
                lambda seen, name=name, away=away: (
                    Reply(html(f"common {name}")) if name in seen.headers.get("cookie", "") else away
                ),
            )
            gate.add(f"/{kind}", redirect(home.url(f"/{back}{number}"), 302))
        home.add(f"/back{number}", redirect(f"/callback{number}", 302, **cookie))
    pages = sorted(home.url(f"/{kind}{number}") for kind in ("direct", "callback") for number in range(4))
    crawler.shards = 2
    await crawler.crawl(*pages, *(gate.add_page("/") for gate in gates))
    assert apart(crawler, [home, *gates])
    assert sorted(crawler.found("common")) == pages
