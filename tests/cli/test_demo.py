import pytest


@pytest.mark.slow
def test_demo_can_be_repeated_but_replaces_no_real_crawl(crawler):
    for _ in range(2):
        assert "/asyncio" in crawler.cli("demo").stdout
    crawler.cli("inject", "http://a.test/")
    assert "another --dir" in crawler.cli("demo", status=2).stderr
