"""What `parse.max_outlinks` counts."""

import pytest

from crawlerd.core.workers.page import Processor
from crawlerd.plugins.loading import Context
from crawlerd.settings.file import from_table
from tests.core.workers.test_links import report_on, sitemap


def report_with_limit(body, mode="host"):
    table = {
        "parse": {"max_outlinks": 100},
        "scope": {"exclude": ["/private/"], "mode": mode},
        "agent": {"contact": "ops@a.test"},
    }
    return report_on(body, processor=Processor(Context(from_table(table)), ["http"]))


def page(hrefs):
    return "<html><p>Links" + "".join(f'<a href="{href}">x</a>' for href in hrefs)


def urls(report):
    return [link.url for link in report.parse.outlinks]


@pytest.mark.parametrize(
    "useless",
    [
        pytest.param("/private/{}", id="filtered"),
        pytest.param("ftp://a.test/{}", id="no-protocol"),
        pytest.param("/?utm_source={}", id="the-page-itself"),
        pytest.param("/one?utm_source={}", id="one-url-in-many-spellings"),
        pytest.param("http://b.test/{}", id="another-site"),
    ],
)
@pytest.mark.parametrize("count", [100, 500])
def test_links_that_are_not_followed_leave_room_for_one_that_is(useless, count):
    found = urls(report_with_limit(page([*map(useless.format, range(count)), "/good"])))
    assert found[-1] == "http://a.test/good"
    assert len(found) <= 101


def test_the_first_links_that_pass_are_kept():
    report = report_with_limit(page(href for n in range(150) for href in (f"/private/{n}", f"/{n}")))
    assert [url for url in urls(report) if url not in report.refused] == [
        f"http://a.test/{n}" for n in range(100)
    ]
    assert report.outcome.reason == "only 100 of its 300 links are kept (parse.max_outlinks)"


def test_in_a_crawl_of_the_web_all_sites_share_the_limit():
    hrefs = [f"http://b.test/{n}" for n in range(100)]
    assert urls(report_with_limit(page([*hrefs, "/late"]), mode="web")) == hrefs


@pytest.mark.parametrize(
    "write",
    [
        sitemap,
        "\n".join,
        lambda listed: sitemap(listed).replace("urlset", "sitemapindex").replace("url>", "sitemap>"),
    ],
    ids=["xml", "text", "index"],
)
def test_a_sitemap_is_spared(write):
    listed = [f"http://a.test/{n}" for n in range(300)]
    assert urls(report_with_limit(write(listed))) == listed
