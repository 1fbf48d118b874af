import pytest

from crawlerd.operations.table import Complete, ListSegments
from tests.support.web import Reply


@pytest.mark.slow
async def test_shards_correct_count_and_fall_back_as_one_crawl(crawler, web):
    crawler.shards = 2
    texts = [
        "The shrinkwrap file.",
        "Run python -m venv -xyz now.",
        "A table.",
        "Tables, a cable.",
        "A tablet.",
        "An e-mail.",
        "Some email.",
    ]
    texts += [f"A cable, number {number}." for number in range(7)]
    urls = []
    for text in texts:
        site = web.site()
        page = f"<html lang=en><main><p>{text}</p></main><footer>Shrinkwrap 555 0199</footer>"
        urls.append(site.add("/", Reply(page)))
    await crawler.crawl(*urls)
    with crawler.open() as crawl:
        assert len({segment.shard for segment in crawl._client.call(ListSegments())}) == 2
        assert [hit.url for hit in crawl.search("shrinkwrap")][:1] == urls[:1]
        assert crawl.results("shrinkwrap").total == len(urls)
        assert crawl.results("555 0199").total == len(urls)
        assert crawl.results("tablet").corrected is None
        assert crawl.results("xable").corrected == "cable"
        assert [hit.url for hit in crawl.search("tables")] == [urls[3], urls[2]]
        assert [hit.url for hit in crawl.search("venv -xyz")] == urls[1:2]
        assert [hit.url for hit in crawl.search("email")] == [urls[6], urls[5]]
        assert [hit.url for hit in crawl.search("e-mail")] == [urls[5], urls[6]]
        assert crawl.results("cable", counts=True).counts["lang"] == {"en": 8}
        assert crawl._client.call(Complete("tab")) == ["table", "tables", "tablet"]
