import gzip
import json

import pytest

from crawlerd.model.records import Content, rfc3339
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.sitemap import SitemapParser
from tests.support.harness import data_file
from tests.support.parsing import SITEMAP, parse
from tests.support.web import Reply

KINDS = {"urlset": "sitemap", "text": "sitemap", "index": "sitemap_index", "rss": "feed", "atom": "feed"}


def test_public_sitemaps():
    cases = json.loads(data_file("sitemaps/expected.json").read_text())
    assert len(cases) == 22
    # The data counts a guid with isPermaLink="false". By RSS 2.0, that cannot be assumed to be a URL.
    cases["feed.rss"]["url_count"] -= 1
    for name, case in cases.items():
        found = parse(data_file(f"sitemaps/{name}").read_bytes(), "")
        urls = list(dict.fromkeys(link.url for link in found.outlinks))
        assert (name, found.kind, len(urls), urls[0]) == (
            name,
            KINDS[case["kind"]],
            case["url_count"],
            case["first_url"],
        )
        if "lastmods" in case:
            assert [rfc3339(link.modified_at) for link in found.outlinks] == [
                d and d[:19] + "Z" for d in case["lastmods"]
            ]


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        pytest.param(f"\n\n{SITEMAP}".encode(), {}, id="blank-line-first"),
        pytest.param(gzip.compress(SITEMAP.encode()), {}, id="gzip-file"),
        pytest.param(
            gzip.compress(SITEMAP.encode()), {"content_encoding": "gzip"}, id="gzip-file-called-coding"
        ),
        pytest.param(gzip.compress(gzip.compress(SITEMAP.encode())), {"content_encoding": "gzip"}, id="both"),
    ],
)
def test_sitemap_as_servers_send_it(body, headers):
    assert [link.url for link in parse(body, "application/x-gzip", **headers).outlinks] == [
        "http://a.test/p?a=1&b=2&c"
    ]


def test_an_html_entity_spoils_no_later_url():
    items = "<item><title>caf&eacute;&nbsp;&odd;</title><link>http://a.test/?a=1&amp;b=2&copy=3</link></item>"
    (link,) = parse(f"<rss><channel>{items}</channel></rss>", "text/xml").outlinks
    assert (link.url, link.anchor) == ("http://a.test/?a=1&b=2&copy=3", "café &odd;")


@pytest.mark.parametrize(
    ("root", "entry"),
    [("urlset", "<url><loc>http://a.test/{}</loc>"), ("rss", "<item><link>http://a.test/{}</link>")],
)
def test_entries_that_are_never_closed_all_count(root, entry):
    body = f"<{root}>" + "".join(entry.format(number) for number in range(5))
    assert [link.url for link in parse(body, "text/xml").outlinks] == [f"http://a.test/{n}" for n in range(5)]


@pytest.mark.parametrize(("root", "entry"), [("urlset", "<url><loc>x"), ("rss", "<item><description>x")])
def test_nested_entries_do_not_each_copy_the_innermost_text(root, entry):
    body = f"<{root}>{entry * 100}{'y' * 10_000}"
    found = SitemapParser(Context()).parse(Content("http://a.test/", body.encode(), "text/xml"))
    assert 10_000 < len(found.text) + sum(len(link.url) for link in found.outlinks) < 2 * len(body)


@pytest.mark.parametrize(
    ("body", "paths"),
    [
        ('<feed xml:base="/blog/"><entry xml:base="2020/"><link href="a"/></entry></feed>', ["/blog/2020/a"]),
        ('<feed><entry><link xml:base="../up/" href="é b"/></entry></feed>', ["/up/%C3%A9%20b"]),
        ('<feed><link rel="self" href="me"/><link rel="next" href="?p=2"/></feed>', ["/dir/page?p=2"]),
        ('<rss><item><guid isPermaLink="false">http://a.test/?p=1</guid></item></rss>', []),
        ("<rss><item><guid>http://a.test/1</guid></item></rss>", ["/1"]),
        (
            '<urlset><url><loc>/en</loc><x:link xmlns:x="x" rel="alternate" href="/de"/></url></urlset>',
            ["/en", "/de"],
        ),
        ("# our pages\nhttp://a.test/1\n\n http://a.test/2 \n", ["/1", "/2"]),
        ("http://a.test/1\nhttp://a.test/oops here\nhttp://a.test/2", ["/1", "/2"]),
        ("Our notes.\nSee these:\nhttp://a.test/1\nhttp://a.test/2\nhttp://a.test/3", []),
    ],
)
def test_what_a_list_names(body, paths):
    assert [link.url.removeprefix("http://a.test") for link in parse(body, "text/plain").outlinks] == paths


async def test_a_seed_that_is_a_sitemap_may_be_larger_than_a_page(crawler, site):
    crawler.settings["fetch.max_bytes"] = 10_000
    body = f"<urlset>{' ' * 32_000}<url><loc>{site.add_page('/a')}</loc></url></urlset>"
    await crawler.crawl(site.add("/pages.xml", Reply(body)))
    assert crawler.statuses(site) == {"/pages.xml": "fetched", "/a": "fetched"}


@pytest.mark.parametrize(("host", "is_due"), [("www.a.test", True), ("b.test", False)])
def test_only_its_own_hosts_sitemap_makes_a_page_due(sim, host, is_due):
    sim.open().add_page("a")
    sim.inject("a")
    sim.crawl()
    sim.time_s += 7200
    entry = f"<url><loc>http://a.test/</loc><lastmod>{rfc3339(sim.time_s)}</lastmod></url>"
    sim.pages[f"http://{host}/map"] = Reply(f"<urlset>{entry}</urlset>")
    sim.open().inject(f"http://{host}/map")
    assert ("http://a.test/" in sim.crawl()) is is_due


def test_an_advertised_feed_leads_to_pages_but_is_no_hit(sim):
    sim.open().add_page("a", head='<link rel="alternate" type="application/rss+xml" href="/feed">')
    sim.pages["http://a.test/feed"] = Reply("<rss><item><title>News</title><link>/post</link></item></rss>")
    sim.add_page("http://a.test/post")
    sim.inject("a")
    sim.crawl()
    assert set(sim.docs) == {"http://a.test/", "http://a.test/post"}
