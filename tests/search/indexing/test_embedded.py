import asyncio
import os
import tarfile
from pathlib import Path

import pytest

import crawlerd
from crawlerd.api.backup import back_up
from crawlerd.api.client import Client
from crawlerd.model.errors import CrawlerdError
from crawlerd.operations.table import Search
from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.bans import Ban
from crawlerd.search.indexing.embedded import EmbeddedWriter
from crawlerd.search.query.schema import is_format_1
from crawlerd.store.lasting_settings import SettingsSource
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


def test_it_answers_until_the_new_index_is_whole(old, sim):
    expected = found(old)
    sim.open()
    assert sorted(hit.url for hit in Search("pages", 100).run(sim.reads).hits) == expected
    assert sim.problems() == []
    sim.settle()
    assert not (old / "indexes" / "previous").exists()
    assert sorted(hit.url for hit in Search("pages after:2000", 100).run(sim.reads).hits) == expected
    assert sim.problems() == []


def test_a_backup_that_is_made_meanwhile_answers_too(old, tmp_path_factory):
    expected = found(old)
    writer = EmbeddedWriter(Context(directory=old))
    writer.open(None)
    writer.close()
    copy = tmp_path_factory.mktemp("backup")
    with Client(SettingsSource(old)) as client:
        asyncio.run(back_up(client, copy))
    assert found(copy) == expected


def test_a_page_that_is_purged_meanwhile_leaves_both_copies(old, sim):
    purged, *kept = found(old)
    sim.open()
    sim.ban(Ban("url", purged, erases=True))
    sim.tend()
    assert sorted(hit.url for hit in Search("pages", 100).run(sim.reads).hits) == kept
    sim.settle()
    assert [path for path in (old / "indexes").iterdir() if path.is_dir()] == []
    assert sorted(hit.url for hit in Search("pages", 100).run(sim.reads).hits) == kept


class Crash(BaseException):
    pass


def test_a_crash_at_any_step_of_the_move_loses_nothing(old, sim, monkeypatch):
    expected = found(old)
    steps_left = 0

    def crashing(function):
        def call(*arguments, **options):
            nonlocal steps_left
            function(*arguments, **options)
            steps_left -= 1
            if steps_left == 0:
                raise Crash

        return call

    monkeypatch.setattr(os, "link", crashing(os.link))
    monkeypatch.setattr(Path, "rename", crashing(Path.rename))
    monkeypatch.setattr(Path, "unlink", crashing(Path.unlink))
    files = len(list((old / "indexes").iterdir()))
    # In the middle of the links, after the rename, and then after each of the first deletions.
    for steps in (2, files + 1, 1, 1, files - 3, 1):
        steps_left = steps
        with pytest.raises(Crash):
            EmbeddedWriter(Context(directory=old)).open(None)
        assert found(old) == expected
    sim.open().settle()
    sim.close()
    assert found(old, "pages after:2000") == expected
