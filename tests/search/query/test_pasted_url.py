import pytest

from crawlerd.operations.table import Search
from tests.support.web import Reply


@pytest.mark.parametrize("shards", [1, 2])
async def test_a_pasted_url_finds_its_page_first(crawler, web, shards):
    crawler.shards = shards
    site = web.site()
    other = web.site()
    url = site.add("/wiki/Caf%C3%A9_(a)?id=7", Reply("<title>Coffee</title><p>Beans are roasted."))
    quoting = other.add("/", Reply(f"<title>{url}</title><p>See {url} and {url}."))
    moved = other.add("/old", Reply("", status=301, headers={"Location": url}))
    hidden = site.add("/hidden", Reply("<meta name=robots content=noindex><p>Secret."))
    await crawler.crawl(url, quoting, moved, hidden)
    with crawler.open() as crawl:

        def found(query, **options):
            return [hit.url for hit in crawl._client.call(Search(query, **options)).hits]

        results = crawl.results(url, counts=True)
        assert [hit.url for hit in results.hits] == [url, quoting]
        assert (results.total, results.corrected, results.missing) == (2, None, ())
        assert results.counts["type"] == {"text/html": 2}
        assert found(url, offset=1) == [quoting]
        assert found(url, exact=True) == [url, quoting]
        for spelling in (
            f" <{url}> ",
            f"{url}&utm_source=mail#part",
            url.removeprefix("http://"),
            url.replace("%C3%A9", "é"),
            moved,
        ):
            assert found(spelling)[0] == url
        assert hidden not in found(hidden)
        assert found(url, filters={"url": quoting}) == [quoting]
