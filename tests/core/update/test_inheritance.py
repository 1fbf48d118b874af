from crawlerd.model.records import rfc3339
from tests.support.harness import DAY_S
from tests.support.web import Reply, redirect


def urlset(*entries, root="urlset", item="url"):
    items = "".join(f"<{item}><loc>{url}</loc><lastmod>{date}</lastmod></{item}>" for url, date in entries)
    return Reply(f"<{root}>{items}</{root}>", content_type="application/xml")


async def test_sitemaps_lead_to_pages_and_lastmod_brings_a_recrawl_forward(crawler, site):
    crawler.settings["scope.mode"] = "prefix"
    site.robots(f"Sitemap: {site.url('/index.xml')}")
    site.add("/index.xml", urlset((site.url("/map.xml"), ""), root="sitemapindex", item="sitemap"))
    pages = [site.add_page(path) for path in ("/docs/a", "/docs/b", "/outside")]
    site.add("/map.xml", urlset(*((url, "2020-01-01") for url in pages)))
    await crawler.crawl(site.add_page("/docs/"))
    assert sorted(site.paths()) == ["/docs/", "/docs/a", "/docs/b", "/index.xml", "/map.xml"]
    assert len(crawler.found(f"host:{site.address}")) == 3
    site.log.clear()
    site.add("/map.xml", urlset((pages[0], rfc3339(crawler.clock() + DAY_S)), (pages[1], "2020-01-01")))
    await crawler.recrawl(days=2)
    assert sorted(site.paths()) == ["/docs/a", "/index.xml", "/map.xml"]


async def test_a_sitemap_that_is_really_a_page_is_indexed_if_it_is_in_scope(crawler, web):
    site, other = web.site(), web.site()
    crawler.settings["fetch.allow_networks"] = ["127.0.0.0/8"]
    site.robots(
        f"Sitemap: {site.add('/map.xml', redirect('/en/'))}\nSitemap: {other.add_page('/doc', 'words too')}"
    )
    await crawler.crawl(site.add_page("/", links=[site.add_page("/en/", "words")]))
    assert crawler.found("words") == [site.url("/en/")]


async def test_a_sitemap_as_seed_that_dates_everything_now(crawler, site):
    page = site.add_page("/page")
    site.add("/map.xml", lambda seen: urlset((page, rfc3339(crawler.clock() + 60)), (site.url("/new"), "")))
    await crawler.crawl(f"{page}\tnutch.score=9", site.url("/map.xml"))
    assert site.paths() == ["/page", "/map.xml", "/new"]
