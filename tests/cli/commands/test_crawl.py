import pytest

from tests.support.web import Reply


def test_crawl_fails_with_the_reason_if_it_gets_nothing(crawler, site):
    site.add("/", Reply(status=403))
    result = crawler.cli("crawl", site.url(), "http://no-such-host.test/", status=1)
    assert "HTTP 403" in result.stderr
    assert "DNS knows no host named no-such-host.test" in result.stderr


@pytest.mark.slow
def test_depth_and_max_pages_then_resume(crawler, site):
    site.add_graph({n: [n + 1] for n in range(9)})
    crawler.cli("crawl", site.url("/0"), "--max-pages", 2)
    assert len(site.paths()) == 2
    crawler.cli("crawl", "--depth", 4)
    assert len(site.paths()) == 4
    assert "Nothing was due" in crawler.cli("crawl", "--depth", 4).stdout
    crawler.cli("crawl", "--depth", 6)
    assert site.paths() == [f"/{n}" for n in range(6)]
