import pytest

from benchmarks.freshness import compare
from crawlerd.model import rfc3339
from tests.support.harness import DAY_S, data_file
from tests.support.sim import url_of
from tests.support.stored import warc_records
from tests.support.web import Reply, chunked, html, redirect

URLS = [f"http://a.test/{n}" for n in range(30)]


def urlset(*entries, root="urlset", item="url"):
    items = "".join(f"<{item}><loc>{url}</loc><lastmod>{date}</lastmod></{item}>" for url, date in entries)
    return Reply(f"<{root}>{items}</{root}>", content_type="application/xml")


async def test_unchanged_pages_cost_a_revisit_record(crawler, site):
    site.add("/etag", Reply("<p>tagged", headers={"ETag": '"1"'}), Reply(status=304))
    site.add(
        "/dated",
        Reply("<p>dated", headers={"Last-Modified": "Sun, 06 Nov 1994 08:49:37 GMT"}),
        Reply(status=304),
    )
    site.add("/chunks", chunked(b"<p>one body", 2), chunked(b"<p>one body", 7))
    site.add(
        "/token",
        Reply('<meta name="csrf" content="1"><p>same'),
        Reply('<meta name="csrf" content="2"><p>same'),
    )
    await crawler.crawl(*map(site.url, site.routes))
    await crawler.recrawl()
    assert set(crawler.statuses(site).values()) == {"notmodified"}
    asked = {seen.path: seen.headers for seen in site.log}
    assert (asked["/etag"]["if-none-match"], asked["/dated"]["if-modified-since"][:3]) == ('"1"', "Sun")
    versions = {}
    for kind, fields, _ in warc_records(crawler.directory):
        versions.setdefault(fields["WARC-Target-URI"], []).append((kind, fields["WARC-Payload-Digest"]))
    for path in ("/etag", "/dated", "/chunks"):
        (_, digest), second = versions[site.url(path)]
        assert second == ("revisit", digest)
    assert len(crawler.found(f"host:{site.address}")) == 4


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


@pytest.mark.parametrize(
    "outage", [Reply(html("Back soon")), Reply(""), redirect("http://a.test/maintenance"), "with an id"]
)
def test_a_host_that_turns_into_one_page_keeps_its_documents_for_the_grace_period(sim, outage):
    sim.open(schedule__mode="fixed").add_graph(dict.fromkeys(URLS, ()))
    sim.inject(*URLS)
    sim.crawl()
    before = {url: doc["content"] for url, doc in sim.docs.items()}
    noisy = {
        url: Reply(html(f"Back soon. Request {1e9 + n:.0f}f at 10:{n:02}")) for n, url in enumerate(URLS)
    }
    sim.pages = noisy if outage == "with an id" else dict.fromkeys(URLS, outage)
    for days in (8, 1, 1, 1):
        sim.recrawl(days)
        assert {url: doc["content"] for url, doc in sim.docs.items()} == before
    assert "maintenance" in sim.row(URLS[0])["reason"]
    sim.recrawl(5)
    assert not any(doc["content"].startswith("page") for doc in sim.docs.values())


def test_a_few_pages_may_become_alike_and_all_may_change(sim):
    sim.open(schedule__mode="fixed").add_graph(dict.fromkeys(URLS, ()))
    sim.inject(*URLS)
    sim.crawl()
    for n, url in enumerate(URLS):
        sim.add_page(url, "sold out" if n % 8 == 0 else f"new {n}")
    sim.recrawl()
    assert sorted(doc["content"][:3] for doc in sim.docs.values()) == ["new"] * 26 + ["sol"]


@pytest.mark.parametrize("reply", [Reply(html("still")), Reply(status=404)])
def test_the_next_fetch_always_lies_ahead(sim, reply):
    sim.open().pages[url_of("a")] = reply
    sim.inject("a")
    for _ in range(25):
        assert len(sim.recrawl(days=91)) == 1
        assert sim.time_s < sim.datum("a").due_at <= sim.time_s + 90 * DAY_S
    assert sim.datum("a").interval_s > 30 * DAY_S


def test_the_default_schedule_keeps_more_pages_fresh_for_the_same_requests():
    result = compare("wide", pages=150, days=365, seed=1)
    assert result["fixed_requests"] >= result["adaptive_requests"]
    assert result["adaptive"] > result["fixed"]


async def test_a_dead_server_burns_no_urls_and_empties_nothing(crawler, web, site, monkeypatch):
    monkeypatch.setattr("crawlerd.fetch.host.PROBE_WAITS_S", (0.1, 0.1, 0.1, 120))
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


async def test_nutchs_test_site(crawler, site):
    for path in data_file("nutch-site").iterdir():
        site.add(
            f"/{path.name}",
            Reply(path.read_bytes(), content_type="text/html" if path.suffix == ".html" else "text/plain"),
        )
    await crawler.crawl(*(site.url(f"/{name}.html") for name in ("index", "nested_spider_trap", "exception")))
    statuses = crawler.statuses(site)
    assert (statuses["/pagea.html"], statuses["/dup_of_pagea.html"]) == ("fetched", "duplicate")
    assert {statuses[f"/{name}.html"] for name in ("index", "pageb", "nested_spider_trap", "exception")} == {
        "fetched"
    }
    assert len(site.paths()) == len(set(site.paths()))
