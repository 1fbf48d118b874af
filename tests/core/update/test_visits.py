from tests.support.harness import data_file
from tests.support.stored import warc_records
from tests.support.web import Reply, chunked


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
