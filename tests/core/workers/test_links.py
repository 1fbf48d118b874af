"""The limits on a page's links."""

import pytest

from crawlerd.core.messages import ParseTask
from crawlerd.core.workers.page import Processor
from crawlerd.model.records import CrawlDatum
from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.base import Response
from crawlerd.settings.file import from_table

PROCESSOR = Processor(Context(), ["http"])
LONG = "x" * 4000
SHORT_LINKS = "".join(f"<a href={n}>" for n in range(50_000))


def report_on(body, url="http://a.test/", processor=PROCESSOR):
    return processor.process(ParseTask(url, CrawlDatum(), 1.0, 0.0, Response(200, {}, body.encode())))


def sitemap(locations):
    return f"<urlset>{''.join(f'<url><loc>{location}</loc></url>' for location in locations)}</urlset>"


@pytest.mark.parametrize(
    ("url", "body"),
    [
        pytest.param("http://a.test/", f"<html><base href=/{LONG}/>{SHORT_LINKS}", id="long-base"),
        pytest.param(f"http://a.test/{LONG}/", f"<html>{SHORT_LINKS}", id="long-folder"),
        pytest.param(f"http://a.test/?{LONG}", f"<html>{SHORT_LINKS}", id="long-source"),
        pytest.param(f"http://a.test/{LONG}/", sitemap(range(50_000)), id="sitemap"),
    ],
)
def test_a_small_page_cannot_multiply_into_links_without_bound(url, body):
    report = report_on(body, url)
    links = report.parse.outlinks
    assert 15_000_000 < sum(len(url) + len(link.url) for link in links) <= 16_000_000
    assert links[0].url.endswith("/0")
    assert f"only its first {len(links)} links are kept" in report.outcome.reason
    assert report.size > sum(len(link.url) for link in links)


def test_refused_links_count_too():
    processor = Processor(Context(from_table({"scope": {"exclude": ["/x"]}})), ["http"])
    report = report_on(f"<html><base href=/{LONG}/>{SHORT_LINKS}", processor=processor)
    assert 15_000_000 < sum(map(len, report.refused)) <= 16_000_000


def test_a_base_that_is_longer_than_any_url_leaves_the_absolute_links():
    report = report_on(f"<html><base href=/{LONG * 200}/>{SHORT_LINKS[:9000]}><a href=http://b.test/>")
    assert [link.url for link in report.parse.outlinks] == ["http://b.test/"]


@pytest.mark.slow
def test_a_full_sitemap_of_long_urls_is_kept_whole():
    report = report_on(sitemap(f"http://a.test/{n:0350}" for n in range(50_000)), "http://a.test/sitemap.xml")
    assert len(report.parse.outlinks) == 50_000
