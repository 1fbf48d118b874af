import shutil

import pytest

from crawlerd.daemon.shards import reshard
from crawlerd.plugins.loading import Context
from crawlerd.store.lasting_settings import SettingsSource
from crawlerd.store.layout import layout_of
from tests.support.wide_web import publish, seeds_of, state, twin, unordered


def history(crawler):
    with crawler.open() as crawl:
        segments = crawl.segments
        return {
            "content": sorted(
                (url, each.http_status, each.body) for s in segments for url, each in s.content
            ),
            "visits": sorted((url, line["at"]) for s in segments for url, line in s.crawl_fetch),
            "seeds": sorted(url for s in segments for url, line in s.crawl_generate if "inject" in line),
            "records": {
                url: (r.fetched_at, r.due_at, r.signature, r.metadata, r.reason)
                for url, r in crawl.crawldb.items()
            },
        }


@pytest.mark.slow
async def test_nothing_is_lost_from_one_to_three_to_two_and_back(crawler, web):
    sites = publish(web)
    crawler.settings["segments.max_bytes"] = 20_000
    await crawler.crawl(*seeds_of(sites))
    sites[0].add_page("/3", "common, in a second version", [(sites[1].url("/2"), "word7")])
    await crawler.recrawl()
    crawler.cli("exclude", "/7$")
    crawler.cli("host", sites[2].address, "--delay", 3)
    expected = state(crawler), history(crawler), unordered(crawler.json("status", "--hosts"))
    for count in (3, 2, 1):
        assert crawler.json("reshard", count)[0]["shards"] == count
        assert (state(crawler), history(crawler), unordered(crawler.json("status", "--hosts"))) == expected
        assert crawler.json("verify")[0]["ok"]
        assert [path.name for path in crawler.directory.glob("shards-*")] == [f"shards-{count}"] * (count > 1)
    crawler.cli("rebuild", "crawldb")
    assert state(crawler)["inlinks"] == expected[0]["inlinks"]
    assert crawler.json("exclude", "--list")[0]["value"] == "/7$"


@pytest.mark.slow
async def test_a_crawl_goes_on_across_reshards_with_mail_on_its_way(crawler, web):
    sites, single = publish(web), twin(crawler, web)
    await crawler.crawl(*seeds_of(sites), max_pages=10)
    for crawler.shards in (2, 3):
        crawler.cli("reshard", crawler.shards)
        await crawler.crawl(max_pages=20)
    await crawler.crawl()
    assert all(
        len(paths := [p for p in site.paths() if "robots" not in p]) == len(set(paths)) for site in sites
    )
    await single.crawl(*seeds_of(sites))
    assert state(crawler) == state(single)


@pytest.mark.slow
async def test_duplicates_are_elected_in_each_shard(crawler, web):
    sites = [web.site() for _ in range(4)]
    for site in sites:
        site.add_page("/0", "common to all")
    await crawler.crawl(*seeds_of(sites))
    for count in (2, 1):
        crawler.cli("reshard", count)
        assert len(crawler.found("common")) == count


@pytest.mark.slow
@pytest.mark.parametrize("step", ["_switch", "_tidy"])
@pytest.mark.parametrize(("before", "after"), [(1, 2), (2, 1)])
async def test_a_crash_leaves_the_old_crawl_or_the_new(crawler, web, monkeypatch, step, before, after):
    crawler.shards, sites = before, publish(web, hosts=4, pages=3)
    await crawler.crawl(*seeds_of(sites))
    expected, crashed, real = state(crawler), twin(crawler, web, "crashed"), getattr(reshard, step)

    def copy_first(*arguments):
        shutil.rmtree(crashed.directory, ignore_errors=True)
        shutil.copytree(crawler.directory, crashed.directory)
        return real(*arguments)

    monkeypatch.setattr(reshard, step, copy_first)
    settings = SettingsSource(crawler.directory, None, crawler.overrides()).load()
    reshard.reshard(Context(settings, crawler.directory), after, print)
    assert bool(layout_of(crashed.directory)) == ((after if step == "_tidy" else before) > 1)
    if step == "_tidy":
        assert "rebuild index" in crashed.cli("search", "common", status=1).stderr
    crashed.cli("rebuild", "index")
    assert state(crashed) == expected
    assert len([*crashed.directory.glob("shards-*"), *crashed.directory.glob("segments")]) == 1


async def test_damage_stops_it_before_anything_changes(crawler, web):
    await crawler.crawl(*seeds_of(publish(web, hosts=3, pages=3)))
    (warc,) = crawler.directory.glob("segments/*/content/*")
    data = bytearray(warc.read_bytes())
    data[len(data) // 2] ^= 0xFF
    warc.write_bytes(data)
    assert "crawlerd verify" in crawler.cli("reshard", 2, status=1).stderr
    assert not list(crawler.directory.glob("[Ss][Hh]*"))
    assert len(crawler.found("common")) == 9
