import tarfile
from collections import Counter
from pathlib import Path

import pytest

from crawlerd.model.records import PARSER_VERSION, Status
from crawlerd.operations.table import ExportPages
from crawlerd.plugins.urls.bans import Ban
from tests.maintenance.samples.make import BODIES
from tests.support.sim import url_of
from tests.support.web import Reply

NAMES = ["dddd", "ccc", "bb", "e"]


def page(menu, text):
    return Reply(f"<title>Title</title><nav><a href=#top>{menu}</a></nav><main><p>{text}</p></main>")


@pytest.fixture
def old(sim, monkeypatch):
    """A crawl as an earlier parser left it: menus are part of the text, and so only two pages are duplicates."""
    sim.pages = {url_of(name): page(f"menu {len(name) % 2}", "the same text") for name in NAMES[:3]}
    sim.pages[url_of("e")] = page("menu", "another text")
    with monkeypatch.context() as patch:
        patch.setattr("crawlerd.core.workers.page.PARSER_VERSION", 0)
        patch.setattr("crawlerd.maintenance.upgrade.PARSER_VERSION", 0)
        patch.setattr("crawlerd.model.records.PARSER_VERSION", 0)
        sim.open(parse__filters=[], schedule__mode="adaptive").inject(*NAMES)
        sim.crawl()
    assert len(sim.docs) == 3
    monkeypatch.setattr("crawlerd.maintenance.reparse.BATCH_RECORDS", 1)
    return sim.open(parse__filters=None)


def test_export_sends_each_page_once_however_often_it_runs(old):
    due = {name: old.datum(name).due_at for name in NAMES}
    _, cursor = old.export_since(None)
    sent = Counter()
    while old.stages.upgrader.is_running:
        old.upgrade_some()
        old.open().settle()
        urls, cursor = old.export_since(cursor)
        sent.update(urls)
    assert sent == dict.fromkeys(map(url_of, NAMES), 1)
    assert {url: doc["content"] for url, doc in old.docs.items()} == {
        url_of("bb"): "the same text",
        url_of("e"): "another text",
    }
    assert {name: old.datum(name).due_at for name in NAMES} == due
    assert not old.open().stages.upgrader.is_running


def test_a_real_change_is_exported_during_an_upgrade(old):
    _, cursor = old.export_since(None)
    old.pages[url_of("e")] = page("menu", "another text, and more of it")
    old.visit("e")
    assert old.export_since(cursor)[0] == [url_of("e")]


@pytest.mark.parametrize("answers_304", [False, True])
def test_a_visit_before_the_upgrade_finds_no_change(old, answers_304):
    before = old.datum("e")
    if answers_304:
        old.pages[url_of("e")] = Reply(status=304)
    old.time_s = before.due_at
    old.visit("e")
    after = old.datum("e")
    assert (after.status, after.modified_at) == (Status.NOTMODIFIED, before.modified_at)
    assert after.page.parser_version == PARSER_VERSION


def test_a_new_crawl_needs_no_upgrade(sim):
    assert not sim.open().stages.upgrader.is_running


@pytest.fixture(params=[1, 2], ids="format-{}".format)
def alike(sim, request):
    """Format 2 has merged most of these pages, and has taken the contact page for a soft 404."""
    with tarfile.open(Path(__file__).parent / "samples" / f"alike-format-{request.param}.tar.gz") as tar:
        tar.extractall(sim.directory, filter="data")
    sim.real_index = True
    sim.open().settle()
    return sim


def test_an_upgrade_leaves_out_only_true_copies(alike):
    mirror = {row["url"]: row for row in ExportPages().run(alike.reads).rows}
    _, cursor = alike.export_since(None)
    sent = Counter()
    while alike.stages.upgrader.is_running:
        alike.upgrade_some()
        alike.open().settle()
        mirror |= {row["url"]: row for row in ExportPages(since=cursor).run(alike.reads).rows}
        urls, cursor = alike.export_since(cursor)
        sent.update(urls)
    kept = BODIES.keys() - {"contact", "reach-us", "story-copy"}
    assert alike.docs.keys() == {f"http://a.test/{path}" for path in kept}
    assert max(sent.values()) == 1
    whole = {row["url"]: row for row in ExportPages().run(alike.reads).rows}
    assert {url: row for url, row in mirror.items() if not row["deleted"]} == whole
    assert alike.problems() == []


def test_a_purge_before_the_upgrade_erases_only_true_copies(alike):
    def copies(kind, value):
        return alike.reads.covered(Ban(kind, value)).duplicates

    assert copies("url", "http://a.test/story") == ["http://a.test/story-copy"]
    for path in ("gallery/1", "gallery/2", "album/1/", "shirt"):
        assert copies("url", f"http://a.test/{path}") == []
    assert copies("pattern", "gallery/1") == []
