import gzip

import pytest

from tests.support.web import Reply, gaps, html, redirect


def sitemap_of(*urls):
    return f"<urlset>{''.join(f'<url><loc>{url}</loc></url>' for url in urls)}</urlset>"


@pytest.mark.parametrize("how", ["plain", "gzip", "large", "redirect", "on shards"])
async def test_a_sitemap_that_nothing_names_is_found_and_fetched_once_a_run(crawler, site, how):
    crawler.shards = 2 if how == "on shards" else 1
    body = sitemap_of(site.add_page("/unlinked", "hermit")).encode()
    path = "/sitemap.xml"
    if how == "gzip":
        body = gzip.compress(body)
    elif how == "large":
        body += b" " * 2_000_000
    elif how == "redirect":
        site.add(path, redirect("/sitemap_index.xml"))
        path = "/sitemap_index.xml"
    site.add(path, Reply(body))
    await crawler.crawl(site.add_page("/"))
    assert crawler.found("hermit") == [site.url("/unlinked")]
    assert set(crawler.statuses(site)) == {"/", path, "/unlinked"}
    assert site.paths().count(path) == 1
    await crawler.recrawl()
    assert site.paths().count(path) == 2


@pytest.mark.parametrize(
    "answer",
    [
        Reply(status=404),
        Reply(status=500),
        Reply(html("home", ["/other"])),
        redirect("/other"),
        lambda seen: None,
    ],
    ids=["404", "500", "page", "redirect", "hang-up"],
)
async def test_a_wrong_guess_leaves_no_trace_and_is_not_soon_repeated(crawler, site, answer):
    site.add("/sitemap.xml", answer)
    site.add_page("/a")
    summary = await crawler.crawl(site.add_page("/", links=["/a"]), max_pages=2)
    assert crawler.statuses(site) == {"/": "fetched", "/a": "fetched"}
    assert "sitemap" not in str(summary)
    assert set(site.paths()) == {"/", "/sitemap.xml", "/a"}
    site.log.clear()
    await crawler.crawl(site.add_page("/b"))
    assert site.paths() == ["/b"]


async def test_a_guess_keeps_the_delay_and_is_repeated_after_a_month(crawler, site):
    crawler.settings["fetch.delay_s"] = 0.05
    await crawler.crawl(site.add_page("/"))
    assert min(gaps(site)) >= 0.045
    await crawler.recrawl(days=10)
    assert (len(site.paths()), len(site.guesses)) == (2, 1)
    await crawler.recrawl(days=100)
    assert len(site.guesses) == 2


@pytest.mark.parametrize(
    ("robots", "settings"),
    [
        ("User-agent: *\nDisallow: /sitemap", {}),
        ("Sitemap: /map.xml", {}),
        ("", {"fetch.sitemaps": False}),
        ("", {"scope.exclude": ["xml$"]}),
        ("", {"scoring.depth.max": 2}),
    ],
)
async def test_no_guess_is_made(crawler, site, robots, settings):
    site.robots(robots)
    crawler.settings |= settings
    await crawler.crawl(site.add_page("/"))
    assert not site.guesses
    assert "/sitemap.xml" not in crawler.statuses(site)
