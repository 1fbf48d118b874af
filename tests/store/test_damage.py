"""The crawl mends what damage it can, and stops for the rest."""

import shutil

import pytest

from crawlerd.maintenance.rebuild import rebuild_crawldb
from crawlerd.model.errors import CrawlerdError, DamageError
from crawlerd.model.records import Part
from crawlerd.operations.table import Search
from crawlerd.plugins.urls.bans import Ban
from crawlerd.store.directory import mark_for_rebuild
from crawlerd.store.segments import part_path
from tests.support.ready_crawl import copy_of_two_editions
from tests.support.sim import url_of
from tests.support.small_web import publish
from tests.support.stored import flip
from tests.support.web import Reply


@pytest.fixture
def crawl(sim, tmp_path_factory):
    return copy_of_two_editions(sim, tmp_path_factory)


@pytest.mark.parametrize("part", Part)
@pytest.mark.parametrize("missing", [False, True])
def test_damage_to_a_segment_costs_only_the_pages_in_it(crawl, part, missing):
    before, datum = crawl.state(), crawl.datum("d")
    ref = getattr(datum.page, part, None) or getattr(datum.visit, part)
    path = part_path(crawl.directory / "segments", ref.segment, part)
    path.unlink() if missing else flip(path, ref.offset + ref.length // 2)
    problems = " ".join(crawl.open().problems())
    assert f"segment {ref.segment} is damaged in {part}" in problems
    assert (url_of("d") in problems) is hasattr(datum.page, part)
    crawl.reducer.tx.note_damage(ref.segment)  # As the `verify` command does.
    refetched = crawl.crawl()
    assert refetched == ([url_of("d")] if hasattr(datum.page, part) else [])
    assert (crawl.problems(), crawl.state()) == ([], before)


def test_seeds_and_bans_outlive_damage_to_their_log(crawl):
    crawl.ban(Ban("host", "e.test", erases=True))
    crawl.settle()
    before = crawl.state()
    for path in crawl.directory.glob("segments/*/crawl_generate/*"):
        path.write_bytes(b"")
    crawl.open().settle()
    crawl.close()
    rebuild_crawldb(crawl.context, lambda text: None)
    crawl.open().settle()
    assert (crawl.state(), crawl.datum("a").seed, len(crawl.reducer.policy.bans.all)) == (before, True, 1)
    assert list(crawl.directory.glob("set-aside/crawldb-*"))


def test_segments_on_a_disk_that_is_not_mounted_are_not_taken_for_lost(crawl):
    crawl.close()
    (crawl.directory / "segments").rename(crawl.directory.with_name("away"))
    with pytest.raises(CrawlerdError, match="no segment"):
        rebuild_crawldb(crawl.context, lambda text: None)
    with pytest.raises(CrawlerdError, match="mount it"):
        crawl.open()


def test_a_304_for_a_damaged_copy_is_asked_for_again(crawl):
    ref, page = crawl.datum("d").page.content, crawl.pages[url_of("d")]
    flip(part_path(crawl.directory / "segments", ref.segment, Part.CONTENT), ref.offset + 30)
    crawl.pages[url_of("d")] = Reply(status=304)
    crawl.visit("d")
    crawl.pages[url_of("d")] = page
    assert (crawl.crawl(), crawl.problems()) == ([url_of("d")], [])


def table_of(sim, name):
    getattr(sim.store, name).level.compact_range(start=b"\0", stop=b"\xff")
    sim.close()
    return max((sim.directory / name).glob("*.ldb"))


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda sim: flip(table_of(sim, "linkdb"), 40), id="linkdb-flipped"),
        pytest.param(lambda sim: table_of(sim, "linkdb").unlink(), id="linkdb-file-missing"),
        pytest.param(
            lambda sim: (sim.directory / "indexes" / "meta.json").write_text("{"), id="index-unreadable"
        ),
        pytest.param(lambda sim: mark_for_rebuild(sim.directory / "indexes"), id="index-marked-for-rebuild"),
    ],
)
def test_a_damaged_follower_is_rebuilt(crawl, damage):
    before = crawl.state()
    damage(crawl)
    assert crawl.open().crawl() == []
    assert (crawl.problems(), crawl.state()) == ([], before)
    assert Search("edition").run(crawl.reads).total == 1


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda table: flip(table, 40), id="flipped"),
        pytest.param(lambda table: table.unlink(), id="file-missing"),
        pytest.param(lambda table: shutil.rmtree(table.parent), id="all-missing"),
    ],
)
@pytest.mark.parametrize("compacted", [False, True])
def test_a_damaged_crawldb_stops_the_start_and_the_segments_give_it_back(crawl, damage, compacted):
    publish(crawl, 3)
    crawl.recrawl()
    crawl.inject("later", score=2, metadata={"topic": "x"})
    if compacted:
        crawl.compact()
    before = crawl.state()
    damage(table_of(crawl, "crawldb"))
    for _ in range(2):
        with pytest.raises(DamageError, match="rebuild crawldb"):
            crawl.open()
    crawl.close()
    rebuild_crawldb(crawl.context, lambda text: None)
    crawl.open().settle()
    assert (crawl.problems(), crawl.state()) == ([], before)
    assert (crawl.row("later")["metadata"], crawl.crawl()) == ({"topic": "x"}, [url_of("later")])
