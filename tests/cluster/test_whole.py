"""A sharded crawl against a single daemon's. Here the shards run in one process; test_ray.py has them apart."""

import asyncio
import shutil

import pytest

from crawlerd.cluster.shard import Shard
from crawlerd.errors import CrawlerdError
from crawlerd.scoring.ledger import Ledger
from crawlerd.store.layout import layout_of
from crawlerd.store.store import Store
from tests.support.harness import eventually
from tests.support.web import Reply, gaps, html, redirect
from tests.support.wide_web import publish, ranks, seeds_of, state, total_cash, twin, unordered

WITH_RANKS = {"scoring.chain": ["opic", "depth", "urlmeta", "linkrank"], "scoring.linkrank.tolerance": 0.001}


@pytest.fixture
def sites(web):
    return publish(web, hosts=7)


@pytest.fixture
async def single(crawler, web, sites):
    """`crawler` has three shards, and this has none. Both have crawled the sites."""
    crawler.settings |= WITH_RANKS
    single, crawler.shards = twin(crawler, web), 3
    for each in (single, crawler):
        await each.crawl(*seeds_of(sites))
    return single


def apart(crawler, sites):
    """Two sites on different shards."""
    partition = layout_of(crawler.directory).partition(crawler.directory)
    return sites[0], next(
        s for s in sites if partition.shard_of(s.url()) != partition.shard_of(sites[0].url())
    )


async def test_it_ends_as_a_single_daemon_does(crawler, single, sites):
    expected = state(single)
    assert state(crawler) == expected
    assert expected["cash"] == len(sites)
    assert expected["by anchor"]["heirloom0"] == sorted([sites[0].url("/0"), sites[4].url("/1")])
    assert ranks(crawler) == pytest.approx(ranks(single), rel=0.01)
    (status,) = crawler.json("status")
    assert all(shard["urls"] for shard in status["shards"])
    assert (status["mail"]["waiting"], status["urls"]) == (0, len(expected["records"]))
    assert crawler.json("verify")[0]["ok"]


async def test_links_that_go_are_taken_from_other_shards(crawler, single, sites):
    for site in sites:
        site.add_page("/0", f"common again {site.origin}", ["/1", (sites[2].url("/3"), "word7")])
        site.add("/older", redirect(sites[1].url("/2")))
        site.routes.pop("/5")
    for each in (single, crawler):
        each.cli("freegen", *(site.url(path) for site in sites for path in ("/0", "/older", "/5")))
        await each.crawl()
    assert state(crawler) == state(single)
    assert state(crawler)["by anchor"]["heirloom0"] == []
    assert ranks(crawler) == pytest.approx(ranks(single), rel=0.01)
    assert crawler.json("verify")[0]["ok"]


async def test_commands_answer_for_the_whole(crawler, single, sites):
    def same(*command, keep=None):
        rows = [
            [{k: row[k] for k in keep or row} for row in each.json(*command)] for each in (crawler, single)
        ]
        assert rows[0]
        assert unordered(rows[0]) == unordered(rows[1])

    same("export", "links")
    same("export", "broken")
    same("export", keep=("url", "status", "text"))
    same("status", "--hosts")
    same("readlinkdb", sites[3].url("/1").removeprefix("http://"))
    same("readseg", "--url", sites[4].url("/2"))
    same("linkrank", "--top", 1000, keep=("url", "inlinks", "outlinks"))
    same("explain", "http://elsewhere.test/", keep=("verdict", "checks"))
    for site in sites:
        (row,) = crawler.json("explain", site.url("/older"))
        assert (len(row["path"]), row["path"][0][-2:]) == (3, "/0")
        assert [each["from"] for each in row["contributors"]] == [row["path"][1]]
    scores = [hit["score"] for hit in crawler.json("search", "common", "--limit", 30)]
    assert len(scores) == 30
    assert scores == sorted(scores, reverse=True)
    with crawler.open() as ours, single.open() as theirs:
        stored = [
            sorted(url for each in crawl.segments for url, _ in each.content) for crawl in (ours, theirs)
        ]
    assert stored[0] == stored[1]


async def test_an_export_goes_on_from_its_cursor(crawler, sites, tmp_path):
    crawler.shards, cursor = 2, tmp_path / "cursor"
    await crawler.crawl(*seeds_of(sites))
    assert len(crawler.json("export", "--cursor-file", cursor)) == 56
    changed = [site.add_page("/2", f"new on {site.origin}") for site in apart(crawler, sites)]
    crawler.cli("freegen", *changed)
    await crawler.crawl()
    assert sorted(row["url"] for row in crawler.json("export", "--cursor-file", cursor)) == sorted(changed)
    crawler.cli("reshard", 1)
    assert "reshard" in crawler.cli("export", "--cursor-file", cursor, status=1).stderr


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


async def test_scope_follows_a_seed_from_shard_to_shard(crawler, web):
    *hops, last, outside = [web.site() for _ in range(7)]
    for site, after in zip(hops, [*hops[1:], last], strict=True):
        site.add("/", redirect(after.url("/")))
    last.add_page("/", links=["/inner", outside.url()])
    crawler.shards, crawler.settings["fetch.allow_networks"] = 3, ["127.0.0.0/8"]
    await crawler.crawl(hops[0].url())
    assert (last.paths(), outside.log) == (["/", "/inner"], [])
    crawler.cli("exclude", "nothing$")
    for count in (3, 1):
        crawler.cli("reshard", count)
        crawler.cli("rebuild", "crawldb")
        assert crawler.found(f"host:{last.address}") == [last.url()]


async def test_a_later_seed_opens_links_that_other_shards_have_stored(crawler, web, sites):
    single, crawler.shards = twin(crawler, web), 3
    for each in (single, crawler):
        await each.crawl(*seeds_of(sites[:3]))
        await each.crawl(*seeds_of(sites[3:]))
    assert state(crawler) == state(single)


@pytest.mark.parametrize("hosts", [pytest.param(1, id="all-on-one-shard"), pytest.param(6, id="spread")])
async def test_max_pages_counts_the_whole(crawler, sites, hosts):
    crawler.shards = 3
    summary = await crawler.crawl(*seeds_of(sites[:hosts]), max_pages=7)
    assert sum(not seen.path.endswith("robots.txt") for site in sites for seen in site.log) == 7
    assert summary["out_of_pages"]


async def test_a_shard_that_is_down_holds_up_no_other_and_gets_its_mail(crawler, web, sites):
    single, crawler.shards = twin(crawler, web), 2
    for site in sites:
        site.robots("User-agent: *\nDisallow: /private")
    await single.crawl(*seeds_of(sites))
    await crawler.crawl(*seeds_of(sites), max_pages=1)
    async with crawler.running() as daemon:
        await daemon.perform("pause", {})
        card = layout_of(crawler.directory).folder(crawler.directory, 1) / "SHARD"
        hidden = card.rename(card.with_name("hidden"))
        await daemon.perform("resume", {"shard": 0})
        await daemon.members.all[1].handle.call(Shard.stop)

        def shards():
            return daemon.quick_status()["shards"]

        await eventually(
            lambda: "is missing" in (shards()[1]["trouble"] or "") and shards()[0]["mail_waiting"]
        )
        with pytest.raises(CrawlerdError, match="shard 1 is down"):
            await daemon.perform("search", {"query": "common"})
        for operation in ("pause", "records"):
            with pytest.raises(CrawlerdError, match="shard 1 is down"):
                await daemon.perform(operation, {})
        assert (await daemon.perform("status", {}))["state"] == "running"
        assert "hosts" in await daemon.perform("activity", {})
        hidden.rename(card)
        await eventually(lambda: shards()[1]["state"] != "down")
    await crawler.crawl()
    assert state(crawler) == state(single)


async def test_a_running_crawl_is_steered_and_backed_up_as_one(crawler, web, sites, tmp_path):
    single, copy = twin(crawler, web), twin(crawler, web, "copy")
    await single.crawl(*seeds_of(sites))
    crawler.shards = copy.shards = 2
    crawler.settings["fetch.delay_s"] = 0.2

    async def cli(*command, **options):
        return await asyncio.to_thread(crawler.json, *command, **options)

    async with crawler.running(*seeds_of(sites)) as daemon:
        await eventually(lambda: daemon.quick_status()["pages"])
        await cli("backup", copy.directory)
        await cli("pause")
        assert {row["state"] for row in (await cli("status"))[0]["shards"]} == {"paused"}
        (crawler.directory / "crawlerd.toml").write_text('fetch.queue_mode = "ip"')
        assert (
            "cannot work with shards"
            in (await asyncio.to_thread(crawler.cli, "reload", plain=True, status=2)).stderr
        )
        (crawler.directory / "crawlerd.toml").write_text('agent.name = "renamed"')
        await cli("reload", plain=True)
        seen = [len(site.log) for site in sites]
        await cli("resume")
        await eventually(lambda: all(len(site.log) > count for site, count in zip(sites, seen, strict=True)))
        assert all(site.log[-1].headers["user-agent"].startswith("renamed") for site in sites)
        assert (await cli("top"))[0]["status"]["shards"]
        assert b'crawlerd_shard_up{shard="1"} 1.0' in await daemon.metrics()
    await copy.crawl()
    assert state(copy) == state(single)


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
    assert (crawler.found("unspeakable"), crawler.inlinks(other.url("/0"))) == ([], [])
    assert total_cash(crawler.directory) == 4
    assert crawler.json("verify")[0]["ok"]
    crawler.cli("purge", other.url("/0"), "--yes")  # The first shard has nothing of this one.
    assert len(crawler.json("purge", "--list")) == 2


async def test_a_shard_builds_its_linkdb_again_by_itself(crawler, single):
    folder = layout_of(crawler.directory).folder(crawler.directory, 1)
    for name in ("linkdb", "indexes"):
        shutil.rmtree(folder / name)
    await crawler.crawl()
    assert state(crawler) == state(single)
    assert ranks(crawler) == pytest.approx(ranks(single), rel=0.01)


async def test_a_lost_crawldb_is_rebuilt_from_all_the_segments(crawler, single):
    shutil.rmtree(layout_of(crawler.directory).folder(crawler.directory, 1) / "crawldb")
    crawler.cli("rebuild", "crawldb")
    assert state(crawler) == state(single)
    assert crawler.json("verify")[0]["ok"]


async def test_ranks_on_demand_need_no_daemon(crawler, web, sites):
    crawler.settings["scoring.linkrank.tolerance"] = 0.001
    single, crawler.shards = twin(crawler, web), 2
    for each in (single, crawler):
        await each.crawl(*seeds_of(sites))
    ours, theirs = (
        {r["url"]: r["rank"] for r in each.json("linkrank", "--top", 999)} for each in (crawler, single)
    )
    assert ours == pytest.approx(theirs, rel=0.01)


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


async def test_a_rebuild_keeps_payments_between_shards(crawler, web):
    sites, crawler.shards = [web.site() for _ in range(6)], 3
    hub = sites[0].add_page("/hub", links=["/0"])
    await crawler.crawl(*(site.add_page("/0", links=[hub]) for site in sites))
    before = total_received(crawler, hub)
    crawler.cli("rebuild", "crawldb")
    assert total_received(crawler, hub) == pytest.approx(before)
    assert before >= len(sites)


def total_received(crawler, url):
    layout = layout_of(crawler.directory)
    with Store(layout.folder(crawler.directory, layout.partition(crawler.directory).shard_of(url))) as store:
        return sum(Ledger(store.meta().scoring["opic"]).read(store.crawldb.get(url)))
