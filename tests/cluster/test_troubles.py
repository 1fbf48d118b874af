"""Shards that restart, stay away, or come back as copies."""

import asyncio
import shutil

import pytest

from crawlerd import daemons
from crawlerd.cluster import robots_relay
from crawlerd.cluster.shard import Shard
from crawlerd.errors import CrawlerdError, ShardDown
from crawlerd.fetch import robots_cache
from crawlerd.settings_file import SettingsSource
from crawlerd.store.layout import layout_of, read_identity
from tests.support.harness import eventually
from tests.support.web import redirect
from tests.support.wide_web import publish, seeds_of, state


async def test_a_pause_of_a_crawl_outlasts_a_shards_restart(crawler, web):
    crawler.shards, crawler.settings["fetch.delay_s"] = 2, 0.5
    async with crawler.running(*seeds_of(publish(web)), once=True) as daemon:
        await eventually(lambda: daemon.quick_status()["pages"])
        await daemon.perform("pause", {})
        member = daemon.members.all[1]
        await member.handle.call(Shard.stop)
        await eventually(lambda: member.lives == 2 and not member.trouble)
        assert [row["state"] for row in daemon.quick_status()["shards"]] == ["paused", "paused"]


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
    monkeypatch.setattr(robots_relay, "_SHARD_WAIT_S", 0.02)
    crawler.shards = 2
    summary = await crawler.crawl(*(site.add_page("/") for site in [hub, *others]))
    assert (summary["pages"], refusals) == (5, [])


async def test_many_requests_at_once_need_no_daemon(crawler, web):
    crawler.shards = 2
    await crawler.crawl(*seeds_of(publish(web, hosts=3, pages=2)))
    daemon = daemons.maintaining(SettingsSource(crawler.directory, None, crawler.overrides()))

    async def job():
        answers = await asyncio.gather(*(daemon.perform("search", {"query": "common"}) for _ in range(50)))
        assert {answer.total for answer in answers} == {6}

    await daemon.run(job)


async def test_copies_are_only_read_and_a_change_makes_them_old(crawler, web, tmp_path):
    crawler.shards, sites, folder = 2, publish(web, hosts=3, pages=2), crawler.directory / "shards-2"
    await crawler.crawl(*seeds_of(sites))
    shutil.copytree(folder.rename(tmp_path / "originals"), folder)
    assert len(crawler.found("common")) == 6
    for command in (["linkrank"], ["host", sites[0].address, "--pause"]):
        assert "is a copy" in crawler.cli(*command, status=1).stderr
    folder.rename(tmp_path / "copies")
    (tmp_path / "originals").rename(folder)
    crawler.cli("host", sites[0].address, "--pause")
    shutil.rmtree(folder)
    (tmp_path / "copies").rename(folder)
    assert "is an old copy" in crawler.cli("status", status=1).stderr


async def test_a_shard_that_is_old_or_lost_is_noticed_and_salvaged(crawler, web, tmp_path):
    crawler.shards, sites = 2, publish(web, hosts=4, pages=3)
    async with crawler.running() as daemon:
        await asyncio.to_thread(crawler.cli, "backup", tmp_path / "backup")
        await daemon.perform("inject", {"seeds": [{"url": url} for url in seeds_of(sites)]})
        await eventually(
            lambda: daemon.quick_status()["pages"] == 12 and not daemon.quick_status()["mail"]["waiting"]
        )
    folder, pages = layout_of(crawler.directory).folder(crawler.directory, 1), state(crawler)["records"]
    shutil.rmtree(folder)
    shutil.copytree(tmp_path / "backup" / "shards-2" / "1", folder)
    assert "shard 1: it is older" in crawler.cli("verify", status=1).stdout
    (card := read_identity(folder)).save(folder)  # As if restored in place.
    with pytest.raises(CrawlerdError, match="shard 1, on here, is older"):
        await crawler.crawl()
    assert read_identity(folder).starts == card.starts
    shutil.rmtree(folder)
    assert "is missing" in crawler.cli("rebuild", "crawldb", status=1).stderr
    crawler.cli("rebuild", "crawldb", "--salvage")
    await crawler.crawl(*seeds_of(sites))
    assert crawler.records().keys() >= {url for url, (status, _) in pages.items() if status == "fetched"}
    assert len(crawler.found("common")) == 12
    assert crawler.json("verify")[0]["ok"]
