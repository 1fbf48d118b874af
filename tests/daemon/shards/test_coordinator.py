import asyncio

import pytest

from crawlerd.api import daemons
from crawlerd.store.lasting_settings import SettingsSource
from tests.support.harness import eventually
from tests.support.wide_web import publish, ranks, seeds_of, state, twin


@pytest.mark.slow
async def test_many_requests_at_once_need_no_daemon(crawler, web):
    crawler.shards = 2
    await crawler.crawl(*seeds_of(publish(web, hosts=3, pages=2)))
    daemon = daemons.maintaining(SettingsSource(crawler.directory, None, crawler.overrides()))

    async def job():
        answers = await asyncio.gather(*(daemon.perform("search", {"query": "common"}) for _ in range(50)))
        assert {answer.total for answer in answers} == {6}

    await daemon.run(job)


async def test_it_ends_as_a_single_daemon_does(crawler, single, sites):
    expected = state(single)
    assert state(crawler) == expected
    assert expected["cash"] == len(sites)
    assert expected["by anchor"]["heirloom0"] == sorted([sites[0].url("/0"), sites[4].url("/1")])
    assert ranks(crawler) == pytest.approx(ranks(single), rel=0.01)
    (status,) = crawler.json("status")
    assert all(shard["urls"] for shard in status["shards"])
    assert status["mail"]["waiting"] == 0
    assert status["urls"] == len(expected["records"])
    assert crawler.json("verify")[0]["ok"]


@pytest.mark.slow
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


@pytest.mark.slow
async def test_the_shards_keep_the_coordinators_time(crawler, site):
    crawler.shards = 2
    await crawler.crawl(site.add_page("/"))
    await crawler.recrawl()
    assert site.paths() == ["/", "/"]
