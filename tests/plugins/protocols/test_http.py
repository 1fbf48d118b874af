"""What servers really send."""

import gzip

import pytest

from tests.support.stored import warc_records
from tests.support.web import Reply, endless


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        pytest.param(endless(b"text/html", b"<p>more" * 1000), "fetch.max_bytes", id="endless"),
        pytest.param(endless(b"text/html", b"x", 0.05), "fetch.timeout_s", id="dripping"),
        pytest.param(endless(b"video/mp4", bytes(2000), 0.05), "no parser", id="unreadable-is-cut-short"),
        pytest.param(
            Reply(gzip.compress(b" " * 1_000_000) * 90, headers={"Content-Encoding": "gzip"}),
            "decompressed",
            id="bomb",
        ),
        pytest.param(
            lambda seen: seen.writer.write(b"SSH-2.0-nope\r\n\r\n"), "not valid HTTP", id="not-http"
        ),
    ],
)
async def test_a_bad_response_ends_with_a_reason_and_the_next_url_succeeds(crawler, site, reply, reason):
    crawler.settings |= {"fetch.max_bytes": 500_000, "fetch.timeout_s": 1, "fetch.attempts": 1}
    await crawler.crawl(site.add("/bad", reply) + "\tnutch.score=2", site.add_page("/good"))
    assert reason in crawler.record(site.url("/bad")).reason
    assert crawler.found(f"host:{site.address}") == [site.url("/good")]


async def test_odd_headers(crawler, site):
    await crawler.crawl(
        site.add_page(
            "/", "kept", headers={"X-Big": "x" * 12_000, "X-Name": "caf\xe9 \xff", "ETag": '"\xe9"'}
        )
    )
    await crawler.recrawl()
    assert crawler.record(site.url()).status == "notmodified"
    assert len(warc_records(crawler.directory)) == 4


@pytest.mark.slow
async def test_a_cut_body_never_replaces_a_whole_one(crawler, site):
    crawler.settings |= {"fetch.attempts": 1, "fetch.timeout_s": 1}
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 999\r\n\r\n<p>half"
    cuts = {
        "/closed": lambda seen: seen.writer.write(head),
        "/silent": Reply("<p>half", headers={"Content-Length": 999}),
        "/coded": Reply(
            gzip.compress(b"<p>half " + bytes(range(256)))[:-20], headers={"Content-Encoding": "gzip"}
        ),
    }
    await crawler.crawl(*(site.add(path, Reply(f"<p>whole {path}"), cut) for path, cut in cuts.items()))
    await crawler.recrawl()
    assert len(site.paths()) == 6
    assert len(crawler.found("whole")) == 3
    assert crawler.found("half") == []


@pytest.mark.parametrize(
    ("languages", "header"), [([], None), (["de-CH", "de", "en"], "de-CH,de;q=0.9,en;q=0.8,*;q=0.7")]
)
async def test_languages(crawler, site, languages, header):
    crawler.settings["fetch.languages"] = languages
    await crawler.crawl(site.add_page("/"))
    assert site.log[-1].headers.get("accept-language") == header
