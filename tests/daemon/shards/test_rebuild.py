import shutil

import pytest

from crawlerd.plugins.scoring.ledger import Ledger
from crawlerd.store.layout import layout_of
from crawlerd.store.store import Store
from tests.support.wide_web import state


@pytest.mark.slow
async def test_a_lost_crawldb_is_rebuilt_from_all_the_segments(crawler, single):
    shutil.rmtree(layout_of(crawler.directory).folder(crawler.directory, 1) / "crawldb")
    crawler.cli("rebuild", "crawldb")
    assert state(crawler) == state(single)
    assert crawler.json("verify")[0]["ok"]


@pytest.mark.slow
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
