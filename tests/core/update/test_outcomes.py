import pytest


@pytest.mark.slow
async def test_a_dead_server_burns_no_urls_and_empties_nothing(crawler, web, site, monkeypatch):
    monkeypatch.setattr("crawlerd.core.fetch.host.PROBE_WAITS_S", (0.1, 0.1, 0.1, 120))
    urls = [site.add_page(f"/{n}") for n in range(120)]
    await crawler.crawl(*urls)
    web.stop(site)
    for _ in range(3):
        summary = await crawler.recrawl()
        assert "refused" in summary["hosts_left"][0]["reason"]
    assert {(record.status, record.retries) for record in crawler.records().values()} == {("fetched", 0)}
    assert len(crawler.found("page")) == 120
    await crawler.recrawl()  # Down at four times far apart, and for probe after probe.
    assert crawler.found("page") == []
    web.start(site)
    await crawler.recrawl(days=1.1)
    assert len(crawler.found("page")) == 120


async def test_a_banned_page_leaves_the_index(crawler, site):
    await crawler.crawl(site.add_page("/", "visible"))
    site.robots("User-agent: *\nDisallow: /")
    await crawler.recrawl()
    assert (site.paths(), crawler.found("visible")) == (["/"], [])
