import json

import pytest

from crawlerd.operations.table import Search
from crawlerd.plugins.urls.bans import Ban
from crawlerd.search.query.schema import open_for_searching
from tests.support.sim import url_of


def holds_term(index, field, word):
    """A term's frequency also counts deleted documents, for as long as they are in the files."""
    return open_for_searching(index).searcher().doc_freq(field, word) > 0


def unused_files(index):
    segments = json.loads((index / "meta.json").read_bytes())["segments"]
    used = ("meta.json", "WHOLE", ".", *(segment["segment_id"].replace("-", "") for segment in segments))
    return [path.name for path in index.iterdir() if not path.name.startswith(used)]


@pytest.fixture
def indexed(sim):
    sim.real_index = True
    sim.open().add_page("a", links=["secret", *"bcdef"])
    sim.add_page("secret", "zqxjkvbw", links=[("b", "wvkjxqzy")])
    for name in "bcdef":
        sim.add_page(name)
    sim.inject("a")
    sim.crawl()
    assert holds_term(sim.directory / "indexes", "content", "zqxjkvbw")
    assert holds_term(sim.directory / "indexes", "anchor", "wvkjxqzy")
    return sim


def assert_erased(sim):
    assert unused_files(sim.directory / "indexes") == []
    assert not holds_term(sim.directory / "indexes", "content", "zqxjkvbw")
    assert not holds_term(sim.directory / "indexes", "anchor", "wvkjxqzy")
    assert len(Search("page", 100).run(sim.reads).hits) == 6
    assert sim.problems() == []


def test_a_purge_erases_text_and_anchors(indexed):
    indexed.ban(Ban("url", url_of("secret"), erases=True))
    indexed.settle()
    assert_erased(indexed)


def test_a_purge_is_erased_though_the_settings_change_before_the_index_hears_of_it(indexed):
    indexed.ban(Ban("url", url_of("secret"), erases=True))
    indexed.open(index__filters=["basic", "anchor"]).settle()
    assert_erased(indexed)


@pytest.mark.parametrize("commits", [1, 2, 3])
def test_search_answers_during_a_purge_and_a_restart_finishes_it(indexed, commits):
    commit = indexed.writer.commit
    left = iter(range(commits - 1))

    def commit_and_search(cursor):
        commit(cursor)
        assert len(Search("page", 100).run(indexed.reads).hits) >= 6
        if next(left, None) is None:
            raise KeyboardInterrupt

    indexed.writer.commit = commit_and_search
    indexed.ban(Ban("url", url_of("secret"), erases=True))
    with pytest.raises(KeyboardInterrupt):
        indexed.settle()
    indexed.open().settle()
    assert_erased(indexed)
