import time

from crawlerd.store import keys
from crawlerd.store.level import open_level, seek_value
from tests.support.sim import G


def test_a_seek_gives_what_get_does(tmp_path):
    with open_level(tmp_path / "db", create=True) as level:
        for key in (b"b", b"bb", b"deleted", b"e"):
            level.put(key, key[1:])
        level.delete(b"deleted")
        for key in (b"a", b"b", b"ba", b"bb", b"deleted", b"e", b"z"):
            assert seek_value(level, key) == level.get(key)


def test_seeks_for_missing_rows_set_off_no_compaction_though_gets_do(tmp_path):
    for value in (b"old", b"new", b""):  # Each start makes a file of what the one before it wrote.
        level = open_level(tmp_path / "db", create=True)
        if value:
            level.put(b"a", value)
            level.put(b"z", value)
            level.close()
    with level:
        for _ in range(5000):
            seek_value(level, b"missing")
        assert level.get_property(b"leveldb.num-files-at-level0") == b"2"
        for _ in range(5000):
            level.get(b"missing")
        while level.get_property(b"leveldb.num-files-at-level0") != b"0":  # The test's timeout bounds this.
            time.sleep(0.01)


def test_a_large_crawldb_is_read_by_seeks_with_the_same_result(sim, monkeypatch):
    monkeypatch.setattr("crawlerd.store.store.LARGE_CRAWLDB_BYTES", -1)
    sim.real_index = True
    sim.open().add_graph(G)
    sim.inject("a")
    sim.crawl()
    sim.open().recrawl()
    assert sim.store.crawldb.reads_by_seek
    assert all(sim.store.crawldb.raw(fence) == b"" for fence in keys.FENCES)
    assert {sim.row(name)["status"] for name in G} == {"notmodified"}
    assert not sim.problems()
