import random
from collections import Counter

import pytest
from msgspec.structs import replace

from crawlerd.maintenance.rebuild import rebuild_crawldb
from crawlerd.model.errors import CrawlerdError
from crawlerd.operations.table import ExportPages, ExportPurged, GetDiff, GetExportCursor, GetHistory
from crawlerd.plugins.urls.bans import Ban
from crawlerd.store import keys
from crawlerd.store.level import count_keys
from crawlerd.store.versions import KEPT_STATES, Versions, trim
from tests.support.patching import patched
from tests.support.sim import url_of
from tests.support.web import Reply, redirect

URL = url_of("a")
FEED = '<rss version="2.0"><channel><title>%s</title></channel></rss>'


def page(text, token=0):
    return Reply(
        f"<title>Prices</title><script>{token}</script><main><p>Intro</p><div id=x>{text}</div></main>"
    )


def publish(sim, *replies, name="a"):
    for reply in replies:
        sim.time_s += 3600
        sim.pages[url_of(name)] = page(reply) if isinstance(reply, str) else reply
        sim.visit(name)
    sim.settle()


def history(sim):
    return [(row.change, row.stored) for row in GetHistory(URL).run(sim.reads).versions]


def changed_lines(sim, *versions):
    lines = GetDiff(URL, *versions).run(sim.reads).diff.split("\n")[2:]
    return [line for line in lines if line.startswith(("+", "-"))]


def export(sim, cursor):
    return {row["url"]: row for row in ExportPages(cursor, markdown=True, diff=True).run(sim.reads).rows}


def reparse(sim):
    work, _ = sim.stages.reparser.plan("", Counter())
    reports = [sim.processor.process(task) for task, _ in work]
    sim.stages.reparser.apply([ref for _, ref in work], reports, Counter())


@pytest.fixture
def seeded(sim):
    sim.real_index = True
    sim.open().inject("a")
    return sim


def test_each_change_is_a_version_and_a_rebuild_gives_them_back(seeded):
    publish(seeded, "one", page("one", token=1), "two", "two", "one", redirect(url_of("b")), "three")
    versions = GetHistory(URL).run(seeded.reads).versions
    assert [
        (row.version, row.change, row.lines_added, row.lines_removed, row.moved_to) for row in versions
    ] == [
        (1, "added", 3, 0, None),
        (2, "changed", 1, 1, None),
        (3, "changed", 1, 1, None),
        (4, "removed", 0, 3, url_of("b")),
        (5, "added", 1, 1, None),
    ]
    assert changed_lines(seeded) == ["-one", "+three"]
    assert changed_lines(seeded, 2, 5) == ["-two", "+three"]
    assert changed_lines(seeded, None, 2) == ["-one", "+two"]
    assert changed_lines(seeded, 1, 3) == []
    with pytest.raises(CrawlerdError, match="does not exist"):
        changed_lines(seeded, 6)
    seeded.close()
    rebuild_crawldb(seeded.context, lambda text: None)
    assert GetHistory(URL).run(seeded.open().reads).versions == versions


@pytest.mark.parametrize("signature", ["text", "md5"])
def test_a_new_token_or_age_is_no_version_and_a_first_crawl_stores_no_state(seeded, signature):
    publish(seeded.open(parse__signature=signature), "6 minutes ago", page("66 minutes ago", token=1))
    assert history(seeded) == [("added", True)]
    assert GetDiff(URL).run(seeded.reads).diff is None
    assert count_keys(seeded.store.crawldb.level, keys.STATE, keys.PARSE) == 0


def test_a_reparse_is_no_change_but_the_export_has_its_diff(seeded):
    publish(seeded, "one", "two")
    seen = export(seeded, None)[URL]["markdown"]
    cursor = GetExportCursor().run(seeded.reads)
    reparse(seeded.open(sites=[{"url": URL, "main": "#x"}]))
    assert history(seeded) == [("added", True), ("changed", True)]
    assert changed_lines(seeded) == ["-one", "+two"]
    row = export(seeded, cursor)[URL]
    assert patched(seen, row["diff"]) == row["markdown"] == "two"


def test_compaction_keeps_the_latest_versions_and_says_that_the_others_are_gone(seeded):
    publish(seeded, "one")
    cursor = GetExportCursor().run(seeded.reads)
    publish(seeded, "two", "three", page("three", token=1), page("three", token=2))
    for _ in range(2):
        seeded.compact(keep_versions=2)
        assert history(seeded) == [("added", False), ("changed", True), ("changed", True)]
        assert changed_lines(seeded) == ["-two", "+three"]
        assert seeded.problems() == []
    lost = GetDiff(URL, 1).run(seeded.reads)
    assert lost.diff is None and "gone" in lost.note
    assert export(seeded, cursor)[URL].items() >= {"diff": None, "earlier_version": "gone"}.items()


def test_compaction_bounds_the_history(seeded):
    publish(seeded, "first")
    cursor = GetExportCursor().run(seeded.reads)
    publish(seeded, *map(str, range(KEPT_STATES + 5)))
    seeded.compact(keep_versions=2)
    assert count_keys(seeded.store.crawldb.level, keys.STATE, keys.PARSE) == 2 * KEPT_STATES
    assert "gone" in GetHistory(URL).run(seeded.reads).earlier
    assert changed_lines(seeded) == [f"-{KEPT_STATES + 3}", f"+{KEPT_STATES + 4}"]
    assert export(seeded, cursor)[URL]["earlier_version"] == "gone"
    assert seeded.problems() == []


def test_a_purged_version_never_comes_back(seeded):
    publish(seeded, "secret", "hidden")
    cursor = GetExportCursor().run(seeded.reads)
    ban = Ban("url", URL, erases=True)
    seeded.ban(ban)
    seeded.settle()
    assert count_keys(seeded.store.crawldb.level, keys.STATE, keys.PARSE) == 0
    seeded.ban(ban, lifted=True)
    seeded.inject("a")
    publish(seeded, Reply(status=404))
    assert [row["url"] for row in ExportPurged(cursor).run(seeded.reads).rows] == [URL]
    publish(seeded, "public")
    assert history(seeded) == [("added", True)]
    assert export(seeded, cursor)[URL]["diff"] is None


def test_a_follower_gets_each_change_once(seeded):
    publish(seeded, "one")
    start = seeded.store.meta().feed_head
    publish(seeded, "two", "two", Reply(status=410), "two")
    versions = Versions(seeded.store.crawldb, seeded.reducer.tx.reader)
    entries = range(start, seeded.store.meta().feed_head)
    steps = [step for seq in entries for step in versions.changes(URL, seq, seq + 1)]
    assert [step.kind for step in steps] == ["changed", "removed", "added"]
    assert "-one\n" in versions.step_diff(URL, steps[0])
    assert versions.at(URL, 0) is None
    assert versions.at(URL, start) == steps[0].before


@pytest.mark.parametrize("seed", range(3))
def test_diffs_keep_a_mirror_exact_and_only_pages_are_deleted(sim, seed):
    pick = random.Random(seed)
    names = "abcd"
    sim.open().inject(*names)
    mirror = {}
    cursor = GetExportCursor().run(sim.reads)
    for _ in range(12):
        may_have = set(mirror)
        for _ in range(pick.randrange(1, 8)):
            no_pages = [
                Reply(status=410),
                redirect(url_of("elsewhere")),
                Reply(FEED % pick.random(), content_type="application/rss+xml"),
            ]
            pages = [page("<p>".join(pick.choices("xy", k=2)), token=pick.randrange(2)) for _ in range(7)]
            publish(sim, pick.choice(no_pages + pages), name=pick.choice(names))
            may_have |= set(export(sim, None))
        for url, row in export(sim, cursor).items():
            if row["deleted"]:
                assert url in may_have
                mirror.pop(url, None)
            elif url in mirror:
                mirror[url] = patched(mirror[url], row["diff"])
            else:
                assert (row["diff"], row["earlier_version"]) == (None, "none")
                mirror[url] = row["markdown"]
        assert mirror == {url: row["markdown"] for url, row in export(sim, None).items()}
        cursor = GetExportCursor().run(sim.reads)
        if pick.random() < 0.3:
            sim.compact(keep_versions=1)


def test_the_versions_of_a_crawl_without_history_are_found_in_its_segments(seeded):
    publish(seeded.open(segments__max_age_s=5000), "one", page("one", token=1), "two", "one", "three")
    expected = GetHistory(URL).run(seeded.reads)
    tx = seeded.reducer.tx
    trim(tx, URL, seeded.datum("a"), kept=0)
    tx.put(URL, tx.get(URL), replace(tx.get(URL), history=None))
    for _ in range(2):  # A second search, as after a reshard, changes nothing.
        seeded.reducer.tx.put_raw(keys.VERSION_SEARCH, None)
        seeded.reducer.commit()
        seeded.open().settle()
        assert GetHistory(URL).run(seeded.reads) == expected
    assert changed_lines(seeded, 2, 3) == ["-two", "+one"]
    assert seeded.problems() == []


def test_a_follower_may_stop_within_a_large_commit(sim):
    names = [f"p{number}" for number in range(260)]
    sim.open().inject(*names)
    sim.add_graph(dict.fromkeys(names, ""))
    start = sim.store.meta().feed_head
    sim.visit(*names)
    versions = Versions(sim.store.crawldb, sim.reducer.tx.reader)
    assert sim.store.meta().feed_head == start + 2
    for seq in (start, start + 1):
        _, urls = sim.store.crawldb.feed(seq, seq + 1, 1000)
        assert all(len(versions.changes(url, seq, seq + 1)) == 1 for url in urls)
