import gzip
import json

import pytest

from crawlerd.model import Content, rfc3339
from crawlerd.parsers.sitemap import SitemapParser
from crawlerd.plugins import Context
from tests.support.harness import data_file
from tests.support.parsing import SITEMAP, parse

KINDS = {"urlset": "sitemap", "text": "sitemap", "index": "sitemap_index", "rss": "feed", "atom": "feed"}


def test_public_sitemaps():
    cases = json.loads(data_file("sitemaps/expected.json").read_text())
    assert len(cases) == 22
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
