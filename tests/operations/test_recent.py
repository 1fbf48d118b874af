import pytest
from msgspec.structs import replace

from crawlerd.operations.table import ListChanges, ListSites
from crawlerd.plugins.urls.bans import Ban
from crawlerd.store import keys
from tests.support.sim import url_of
from tests.support.web import Reply, redirect

FEED = '<rss version="2.0"><channel><title>%s</title><item><link>http://a.test/</link></item></channel></rss>'


def changes(sim, **arguments):
    rows = ListChanges(**arguments).run(sim.reads)
    return [(row.kind, row.url.removeprefix("http://").removesuffix(".test/")) for row in rows]


def pages_by_host(sim, **arguments):
    return {site.host: site.pages for site in ListSites(**arguments).run(sim.reads).largest}


@pytest.fixture
def crawled(sim):
    sim.real_index = True
    sim.open().add_graph({"a": ["b", "c", "feed", "missing", "moved"], "b": "", "c": ""})
    sim.pages[url_of("feed")] = Reply(FEED % "One", content_type="application/rss+xml")
    sim.pages[url_of("moved")] = redirect(url_of("b"))
    sim.inject("a")
    sim.crawl()
    sim.time_s += 10
    return sim


def test_only_pages_are_added(crawled):
    assert changes(crawled) == [("added", "a"), ("added", "b"), ("added", "c")]
    assert pages_by_host(crawled) == {"a.test": 1, "b.test": 1, "c.test": 1}


def test_added_pages_can_be_listed_apart_and_a_move_names_its_target(crawled):
    crawled.pages[url_of("c")] = redirect(url_of("b"))
    crawled.recrawl()
    assert changes(crawled, added=True) == [("added", "a"), ("added", "b")]
    assert changes(crawled) == [("removed", "c"), ("added", "a"), ("added", "b")]
    (moved,) = ListChanges(added=False).run(crawled.reads)
    assert (moved.url, moved.moved_to) == (url_of("c"), url_of("b"))


def test_a_fetch_without_change_a_new_score_and_a_changed_feed_are_no_changes(crawled):
    before = ListChanges().run(crawled.reads)
    fetched_at = ListSites().run(crawled.reads).largest[0].fetched_at
    crawled.pages[url_of("feed")] = Reply(FEED % "Two", content_type="application/rss+xml")
    crawled.add_page("b", head="<script>token = 2</script>")
    crawled.inject("c", mode="overwrite", score=100)
    crawled.recrawl()
    crawled.pages[url_of("feed")] = Reply(status=410)
    crawled.recrawl()
    assert ListChanges().run(crawled.reads) == before
    assert ListSites().run(crawled.reads).largest[0].fetched_at > fetched_at


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        pytest.param(Reply("<p>Other words</p>"), "changed", id="edited"),
        pytest.param(Reply(status=410), "removed", id="gone"),
        pytest.param(redirect(url_of("c")), "removed", id="moved"),
        pytest.param(Reply("<meta name=robots content=noindex><p>page b</p>"), "removed", id="noindex"),
    ],
)
def test_the_latest_change_comes_first(crawled, reply, kind):
    crawled.pages[url_of("b")] = reply
    crawled.visit("b")
    assert changes(crawled) == [(kind, "b"), ("added", "a"), ("added", "c")]
    assert changes(crawled, since=crawled.time_s) == changes(crawled, name="b.test") == [(kind, "b")]
    assert ("b.test" in pages_by_host(crawled)) is (kind == "changed")
    (first,) = ListChanges(limit=1).run(crawled.reads)
    assert changes(crawled, after=first.place, limit=1) == [("added", "a")]
    crawled.settle()
    assert crawled.problems() == []


def test_a_removed_page_keeps_its_title_and_may_come_back(crawled):
    page = crawled.pages[url_of("b")] = Reply("<title>Pumps</title><p>About pumps</p>")
    crawled.visit("b")
    for reply, kind in ((Reply(status=410), "removed"), (page, "added")):
        crawled.time_s += 1
        crawled.pages[url_of("b")] = reply
        crawled.visit("b")
        (change,) = ListChanges(name="b.test").run(crawled.reads)
        assert (change.kind, change.title) == (kind, "Pumps")


def test_duplicates_are_added_once_whichever_is_kept(sim):
    sim.open()
    for name in ("longer", "x", "longest"):
        sim.add_page(name, "The same words")
        sim.inject(name)
        sim.crawl()
    assert changes(sim) == [("added", "x")]
    sim.pages[url_of("longest")] = Reply(status=410)
    sim.recrawl()
    assert changes(sim) == [("added", "x")]
    assert pages_by_host(sim) == {"x.test": 1}


def test_a_purged_page_leaves_no_trace(crawled):
    crawled.ban(Ban("url", url_of("b"), erases=True))
    crawled.settle()
    assert changes(crawled) == [("added", "a"), ("added", "c")]
    assert "b.test" not in pages_by_host(crawled)
    assert not any("b.test" in name for name, _ in crawled.store.crawldb.scan(keys.RECENT))


def test_the_largest_sites_come_first_and_the_rest_are_counted(crawled):
    crawled.add_page("http://c.test/more")
    crawled.inject("http://c.test/more")
    crawled.crawl()
    sites = ListSites(limit=2).run(crawled.reads)
    assert (sites.hosts, sites.pages, [site.host for site in sites.largest]) == (3, 4, ["c.test", "a.test"])
    assert pages_by_host(crawled, name="b.") == {"b.test": 1}


def test_pages_of_an_earlier_release_are_listed_before_and_after_the_migration(crawled):
    crawled.add_page("c", "Other words")
    crawled.visit("c")
    crawled.settle()
    expected = ListChanges().run(crawled.reads), ListSites().run(crawled.reads)
    tx = crawled.reducer.tx
    for url in list(crawled.store.crawldb.urls()):
        tx.put(url, tx.get(url), replace(tx.get(url), last_change=None))
    for name, _ in list(crawled.store.crawldb.scan(keys.HOST)):
        tx.put_host(name, replace(tx.host(name), states={}, fetched_at=0.0))
    tx.meta.counted_after = ""
    tx.commit()
    assert (ListChanges().run(crawled.reads), ListSites().run(crawled.reads)) == expected
    crawled.settle()
    assert crawled.store.meta().counted_after is None
    assert (ListChanges().run(crawled.reads), ListSites().run(crawled.reads)) == expected
    assert crawled.problems() == []
