import json

import pytest
import tantivy

from crawlerd.operations.table import Search
from crawlerd.plugins.urls.bans import Ban
from crawlerd.search.indexing import scrub
from crawlerd.search.query.schema import SCHEMA, open_for_searching, open_for_writing
from tests.support.sim import url_of


def holds_term(index, field, word):
    """A term's frequency also counts deleted documents, for as long as they are in the files."""
    return open_for_searching(index).searcher().doc_freq(field, word) > 0


def unused_files(index):
    segments = json.loads((index / "meta.json").read_bytes())["segments"]
    used = ("meta.json", ".", *(segment["segment_id"].replace("-", "") for segment in segments))
    return [path.name for path in index.iterdir() if not path.name.startswith(used)]


@pytest.mark.parametrize("sizes", [[3], [25_000, 5], [4] * 7], ids=["small", "large-and-small", "many"])
def test_deleted_documents_leave_segments_of_any_size(tmp_path, sizes):
    writer = open_for_writing(tmp_path).writer(15_000_000, num_threads=1)
    for size in sizes:
        writer.add_document(tantivy.Document(id="gone", content="secret"))
        for _ in range(size):
            writer.add_document(tantivy.Document(id="kept", content="public"))
        writer.commit()
    writer.delete_documents_by_term("id", "gone")
    writer.commit()
    writer.wait_merging_threads()
    assert holds_term(tmp_path, "content", "secret")

    scrub.drop_deleted(tmp_path)

    assert not holds_term(tmp_path, "content", "secret")
    searcher = open_for_searching(tmp_path).searcher()
    assert searcher.num_docs == sum(sizes)
    assert searcher.search(tantivy.Query.term_query(SCHEMA, "content", "public"), 1).count == sum(sizes)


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


def test_a_purge_erases_text_and_anchors_and_sends_only_the_page_that_lost_an_anchor(indexed):
    indexed.docs_sent = 0
    indexed.ban(Ban("url", url_of("secret"), erases=True))
    indexed.settle()
    assert indexed.docs_sent == 1
    assert_erased(indexed)


@pytest.mark.parametrize("step", ["_merge", "sync_directory"])
def test_a_scrub_that_is_cut_short_is_done_at_the_next_start(indexed, monkeypatch, step):
    def crash(*arguments, **options):
        raise KeyboardInterrupt

    indexed.ban(Ban("url", url_of("secret"), erases=True))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(scrub, step, crash)
        patch.setattr(scrub.shutil, "rmtree", lambda path, **options: None)
        indexed.settle()
    indexed.open().settle()
    assert_erased(indexed)
