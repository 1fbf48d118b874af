import fcntl
import tarfile

import pytest

import crawlerd
from crawlerd.model.errors import CrawlerdError
from crawlerd.operations.table import Search
from crawlerd.plugins.urls.bans import Ban
from crawlerd.search.query.schema import is_format_1
from tests.support.harness import ROOT


@pytest.fixture
def old(sim):
    """The directory of a crawl whose index has format 1."""
    with tarfile.open(ROOT / "tests" / "formats" / "format-1.tar.gz") as tar:
        tar.extractall(sim.directory, filter="data")
    sim.real_index = True
    return sim.directory


def found(directory, query="pages"):
    with crawlerd.open_crawl(directory) as crawl:
        return sorted(hit.url for hit in crawl.search(query, 100))


def test_an_index_of_format_1_answers_as_it_is(old):
    assert found(old) == found(old, "pgae") == found(old, '"page"') != []
    with pytest.raises(CrawlerdError, match="earlier release"):
        found(old, "page lang:en")
    assert is_format_1(old / "indexes")


def test_the_next_run_replaces_it(old, sim):
    expected = found(old)
    sim.open().settle()
    assert sorted(hit.url for hit in Search("pages after:2000", 100).run(sim.reads).hits) == expected
    assert sim.problems() == []


def test_a_page_that_is_purged_meanwhile_is_in_neither_index(old, sim):
    purged, *kept = found(old)
    sim.open()
    sim.ban(Ban("url", purged, erases=True))
    sim.settle()
    assert [path for path in (old / "indexes").iterdir() if path.is_dir()] == []
    assert sorted(hit.url for hit in Search("pages", 100).run(sim.reads).hits) == kept


def test_the_index_opens_again_while_a_starting_process_still_has_its_lock(sim):
    sim.real_index = True
    sim.open().add_page("http://a.test/", "some pages")
    sim.inject("http://a.test/")
    sim.crawl()
    sim.close()
    with (sim.directory / "indexes" / ".tantivy-writer.lock").open() as inherited:
        fcntl.flock(inherited, fcntl.LOCK_EX | fcntl.LOCK_NB)
        files = {path.name for path in (sim.directory / "indexes").glob("*.term")}
        sim.open().close()
    assert files & {path.name for path in (sim.directory / "indexes").glob("*.term")}
    assert found(sim.directory) == ["http://a.test/"]
