import pytest

from tests.support.wide_web import publish, seeds_of, twin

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
