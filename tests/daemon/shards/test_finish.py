import pytest

from tests.support.wide_web import seeds_of


@pytest.mark.parametrize("hosts", [pytest.param(1, id="all-on-one-shard"), pytest.param(6, id="spread")])
@pytest.mark.slow
async def test_max_pages_counts_the_whole(crawler, sites, hosts):
    crawler.shards = 3
    summary = await crawler.crawl(*seeds_of(sites[:hosts]), max_pages=7)
    assert sum(not seen.path.endswith("robots.txt") for site in sites for seen in site.log) == 7
    assert summary["out_of_pages"]
