import asyncio
import shutil

import pytest

from crawlerd.daemon.shards.shard import Shard
from crawlerd.model.errors import CrawlerdError
from crawlerd.store.layout import layout_of, read_identity
from tests.support.harness import eventually
from tests.support.wide_web import publish, seeds_of, state, twin


@pytest.mark.slow
async def test_a_pause_of_a_crawl_outlasts_a_shards_restart(crawler, web):
    crawler.shards, crawler.settings["fetch.delay_s"] = 2, 0.5
    async with crawler.running(*seeds_of(publish(web)), once=True) as daemon:
        await eventually(lambda: daemon.quick_status()["pages"])
        await daemon.perform("pause", {})
        member = daemon.members.all[1]
        await member.handle.call(Shard.stop)
        await eventually(lambda: member.lives == 2 and not member.trouble)
        assert [row["state"] for row in daemon.quick_status()["shards"]] == ["paused", "paused"]


@pytest.mark.slow
async def test_pages_since_the_last_heartbeat_of_a_stopped_shard_are_counted(crawler, web):
    crawler.shards, crawler.settings["fetch.delay_s"] = 2, 0.1
    sites = publish(web)
    async with crawler.running(*seeds_of(sites), once=True) as daemon:
        await eventually(lambda: all(len(site.paths()) > 2 for site in sites))
        await daemon.members.all[1].handle.call(Shard.stop)
        await eventually(lambda: daemon.members.all[1].lives == 2)
        await eventually(daemon.lifecycle.has_stopped)
    assert daemon.summary()["pages"] == daemon.summary()["by_status"]["fetched"] == 48


@pytest.mark.slow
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


@pytest.mark.slow
async def test_a_shard_that_is_down_holds_up_no_other_and_gets_its_mail(crawler, web, sites):
    single, crawler.shards = twin(crawler, web), 2
    for site in sites:
        site.robots("User-agent: *\nDisallow: /private")
    await single.crawl(*seeds_of(sites))
    async with crawler.running() as daemon:
        # Nothing is fetched until shard 1 is down, so that shard 0 is sure to have mail for it.
        await daemon.perform("pause", {})
        await daemon.perform("inject", {"seeds": [{"url": url} for url in seeds_of(sites)]})
        card = layout_of(crawler.directory).folder(crawler.directory, 1) / "SHARD"
        hidden = card.rename(card.with_name("hidden"))
        await daemon.members.all[1].handle.call(Shard.stop)
        await daemon.perform("resume", {"shard": 0})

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
        assert isinstance((await daemon.perform("activity", {})).hosts, list)
        hidden.rename(card)
        await eventually(lambda: shards()[1]["state"] != "down")
    await crawler.crawl()
    assert state(crawler) == state(single)
