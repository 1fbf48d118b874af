from tests.support.stored import flip


def test_verify_names_a_damaged_page_and_the_next_crawl_fetches_it_again(crawler, site):
    crawler.cli("crawl", site.add_page("/", links=[site.add_page("/last")]))
    flip(next(crawler.directory.glob("segments/*/content/*")), -30)
    assert site.url("/last") in crawler.cli("verify", status=1).stdout
    crawler.cli("crawl")
    assert site.paths() == ["/", "/last", "/last"]
    assert crawler.cli("verify").stdout.startswith("ok")
