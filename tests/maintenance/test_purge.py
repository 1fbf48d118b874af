import pytest

from crawlerd.operations.table import PreviewBan
from crawlerd.plugins.urls.bans import Ban
from crawlerd.store.store import Store
from tests.support.login_site import everything_in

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


@pytest.mark.slow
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


def files_with(directory, text):
    return [str(path) for path in directory.rglob("*") if path.is_file() and text in path.read_bytes()]


@pytest.mark.parametrize("shards", [1, 2])
async def test_none_of_a_purged_pages_text_is_in_any_file(crawler, site, shards):
    crawler.shards = shards
    # The anchors are those of the first and the last link of all, which LevelDB quotes as its files' bounds.
    links = [
        ("http://0.test/", "zyxquince first"),
        ("http://zzz.test/", "zyxquince last"),
        ("/", "zyxquince"),
    ]
    page = site.add_page("/private", "zyxquince in the text", links, "zyxquince title")
    await crawler.crawl(site.add_page("/", links=[page]))
    if shards == 1:
        crawler.start_daemon()
    assert files_with(crawler.directory, b"zyxquince")
    crawler.cli("purge", page, "--yes", plain=True)
    assert files_with(crawler.directory, b"zyxquince") == []
    assert crawler.json("verify", plain=True)[0]["ok"]
    if shards == 1:
        crawler.cli("stop", plain=True)
    assert b"zyxquince" not in everything_in(crawler.directory)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_the_last_key_that_leveldb_has_compacted_is_forgotten(tmp_path, depth):
    with Store(tmp_path / "crawl", may_create=True) as store:
        level = store.linkdb.level
        for _ in range(depth + 1):  # Each file comes to lie a level above the one before it.
            level.put(b"i a", b"")
            level.put(b"i zyxquince", b"")
            level.compact_range(start=b"\xff", stop=b"\xff")
        level.compact_range(start=b"a", stop=b"z")
        level.delete(b"i zyxquince")
        store.compact_levels()
        store.renew_linkdb_manifest()
        assert files_with(tmp_path, b"zyxquince") == []
