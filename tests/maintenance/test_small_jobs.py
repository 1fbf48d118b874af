"""A small job reads as much in a large crawl as in a small one."""

import zlib
from collections import Counter

import pytest

from crawlerd.operations.table import ExportPages, GetExportCursor, PreviewBan
from crawlerd.plugins.urls.bans import Ban
from crawlerd.store import crawldb, transaction
from crawlerd.store.segments import SegmentReader

PAGES = 30
FEW = 10
ONE = "http://a.test/7"


def links_of(url):
    return ["http://new.test/deep"] if url == ONE else []


def text_of(url):
    """Long enough that an edit does not look like an outage page."""
    return " ".join(f"w{zlib.crc32(url.encode(), number)}" for number in range(80))


@pytest.fixture
def crawled(sim):
    """Each visit has a segment of its own."""
    sim.open(scope__mode="host", segments__max_bytes=1)
    urls = [f"http://a.test/{number}" for number in range(PAGES)]
    sim.add_page("a", links=urls)
    for url in urls:
        sim.add_page(url, text_of(url), links_of(url))
    sim.inject("a")
    sim.crawl()
    return sim.open()


@pytest.fixture
def reads(crawled, monkeypatch):
    counts = Counter()

    def count(owner, function, name):
        original = getattr(owner, function)

        def counted(*arguments):
            counts[name] += 1
            return original(*arguments)

        monkeypatch.setattr(owner, function, counted)

    def rows_from(*arguments, original=crawldb.rows_from):
        for key, value in original(*arguments):
            counts["keys"] += key.startswith(b"u")
            yield key, value

    count(crawldb, "decode_datum", "records")
    count(transaction, "decode_datum", "records")
    count(SegmentReader, "parse_data", "pages")
    monkeypatch.setattr(crawldb, "rows_from", rows_from)
    return counts


def test_a_new_host_reads_only_the_pages_that_link_to_it(crawled, reads):
    crawled.inject("new")
    crawled.settle()
    assert reads["pages"] == 1
    assert reads["records"] < FEW
    assert reads["keys"] < 2 * FEW
    assert crawled.datum("http://new.test/deep")


@pytest.mark.parametrize(
    ("ban", "most_keys"),
    [
        (Ban("url", "http://a.test/no"), FEW),
        (Ban("host", "no.test"), FEW),
        (Ban("pattern", "/no"), PAGES + FEW),
    ],
)
def test_an_exclusion_that_matches_nothing_reads_no_record(crawled, reads, ban, most_keys):
    crawled.ban(ban)
    crawled.settle()
    assert reads["records"] == reads["pages"] == 0
    assert reads["keys"] <= most_keys


@pytest.mark.parametrize("ban", [Ban("url", ONE), Ban("host", "a.test"), Ban("pattern", "/7$")])
def test_an_exclusion_survives_a_restart_before_it_is_applied(crawled, ban):
    crawled.ban(ban)
    crawled.open().settle()
    assert crawled.row(ONE)["status"] == "blocked"
    assert ONE not in crawled.docs


def test_a_purge_of_one_url_rewrites_one_segment_and_rebuilds_only_the_embedded_index(crawled):
    before = set(crawled.reducer.tx.segments)
    crawled.docs_sent = 0
    crawled.ban(Ban("url", ONE, erases=True))
    crawled.settle()
    assert len(before - set(crawled.reducer.tx.segments)) == 1
    assert crawled.docs_sent == len(crawled.docs)
    assert ONE not in crawled.docs


def test_a_second_purge_does_not_cut_the_first_short(crawled):
    crawled.ban(Ban("url", ONE, erases=True))
    crawled.ban(Ban("url", "http://a.test/8", erases=True))
    crawled.settle()
    assert crawled.datum(ONE) is crawled.datum("http://a.test/8") is None


def test_the_preview_of_a_purge_reads_only_what_it_covers(crawled, reads):
    assert PreviewBan(Ban("host", "no.test")).run(crawled.reads).urls == 0
    assert reads["keys"] < FEW


def change(sim, url):
    sim.add_page(url, f"{text_of(url)} Edited at {sim.time_s}.", links_of(url))
    sim.time_s += 1
    sim.visit(url)
    sim.settle()


def test_an_export_reads_only_what_has_changed(crawled, reads):
    cursor = GetExportCursor().run(crawled.reads)
    change(crawled, ONE)
    change(crawled, ONE)
    reads.clear()
    assert crawled.export_since(cursor)[0] == [ONE]
    assert reads == Counter(records=1, pages=1)


def test_an_export_of_changes_goes_on_from_page_to_page(crawled, monkeypatch):
    monkeypatch.setattr("crawlerd.operations.export.PAGE_RECORDS", 2)
    cursor = GetExportCursor().run(crawled.reads)
    changed = [f"http://a.test/{number}" for number in (9, 3, 5, 1, 4)]
    for url in changed:
        change(crawled, url)
    exported = []
    after = ""
    while after is not None:
        page = ExportPages(since=cursor, after=after).run(crawled.reads)
        exported += [row["url"] for row in page.rows]
        after = page.after
    assert sorted(exported) == sorted(changed)


def test_a_cursor_from_before_the_list_of_changes_still_works(crawled):
    cursor = GetExportCursor().run(crawled.reads)
    change(crawled, ONE)
    for name, _ in crawled.store.crawldb.scan(b"C"):
        crawled.reducer.tx.put_raw(b"C" + name.encode(), None)
    crawled.reducer.meta.changes_listed_after = None
    crawled.reducer.commit()
    assert crawled.export_since(cursor)[0] == [ONE]
    change(crawled.open(), "http://a.test/8")
    assert crawled.export_since(cursor)[0] == [ONE, "http://a.test/8"]
