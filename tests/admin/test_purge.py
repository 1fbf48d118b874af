import pytest

from crawlerd.operations.table import PreviewBan
from crawlerd.urls.bans import Ban

KEEPER = "http://a.test/x"
COPIES = ["http://a.test/x?print=1", "http://mirror.test/x"]


@pytest.mark.parametrize(
    ("ban", "duplicates"),
    [
        pytest.param(Ban("url", KEEPER), COPIES, id="the-keeper"),
        pytest.param(Ban("url", COPIES[1]), [KEEPER, COPIES[0]], id="a-copy-by-name"),
        pytest.param(Ban("host", "a.test"), COPIES[1:], id="the-keepers-host"),
        pytest.param(Ban("pattern", "print=1"), [], id="a-pattern-for-copies-spares-the-original"),
    ],
)
def test_a_purge_lists_the_duplicates_that_would_bring_the_text_back(sim, ban, duplicates):
    sim.open()
    for url in [KEEPER, *COPIES]:
        sim.add_page(url, "secret")
        sim.inject(url)
    sim.crawl()
    assert sorted(PreviewBan(ban).run(sim.reads).duplicates) == duplicates


@pytest.mark.parametrize("excluded", [KEEPER, COPIES[1]])
def test_a_purge_lists_a_copy_that_is_out_of_search_for_now(sim, excluded):
    sim.open()
    for url in [KEEPER, *COPIES]:
        sim.add_page(url, "secret")
        sim.inject(url)
    sim.crawl()
    sim.ban(Ban("url", excluded))
    sim.settle()
    assert sorted(PreviewBan(Ban("url", KEEPER)).run(sim.reads).duplicates) == COPIES


async def test_purge_erases_the_whole_group_and_undo_lets_it_back(crawler, site):
    urls = [site.add_page(path, "secret words") for path in ("/a", "/copy", "/other-copy")]
    await crawler.crawl(site.add_page("/", links=urls))
    done = crawler.cli("purge", urls[0], "--yes", plain=True)
    assert all(url in done.stderr for url in urls)
    await crawler.recrawl()
    assert crawler.found("secret") == []
    assert list(crawler.records()) == [site.url("/")]
    crawler.cli("purge", urls[0], "--undo", plain=True)
    await crawler.recrawl()
    assert len(crawler.records()) == 4
