import asyncio
import csv
import io
import json

import pytest

from crawlerd.api.client import Client
from crawlerd.cli.commands.export import csv_cell
from crawlerd.operations.table import ExportLinks, ExportPages
from crawlerd.store.lasting_settings import SettingsSource
from tests.support.web import Reply, redirect


def export(crawler, *arguments):
    return crawler.json("export", *arguments, plain=True)


def by_path(rows, site, field):
    return {row["url"].removeprefix(site.origin): row[field] for row in rows}


async def test_pages_are_filtered_and_the_same_beside_a_daemon(crawler, web, site):
    other = web.site()
    site.add_page("/", "home", ["/missing", "/hidden"], "=1+1")
    site.add_page("/hidden", head='<meta name="robots" content="noindex">')
    await crawler.crawl(site.url(), other.add("/", Reply("a\x1b[2Jb\u202ec", content_type="text/plain")))
    alone = crawler.cli("export", plain=True).stdout
    assert "\x1b" not in alone and "\u202e" not in alone
    assert [json.loads(line)["url"] for line in alone.splitlines()] == [site.url(), other.url()]
    assert by_path(export(crawler, "--status", "gone"), site, "http_status") == {"/missing": 404}
    table = crawler.cli("export", "--format", "csv", "--host", site.address, plain=True).stdout
    (row,) = csv.DictReader(io.StringIO(table))
    assert row["title"] == "'=1+1"
    assert row["deleted"] == "false"
    assert row["text"].split()[0] == "home"
    crawler.start_daemon()
    assert crawler.cli("export", plain=True).stdout == alone


@pytest.mark.slow
async def test_a_cursor_gives_changes_deletions_and_purges(crawler, site, tmp_path):
    def changes():
        return export(crawler, "--cursor-file", tmp_path / "cursor")

    site.add_graph({"": "abcd", "a": "", "b": "", "c": "", "d": ""})
    await crawler.crawl(site.url())
    assert len(changes()) == 5
    site.add_page("/a", "rewritten")
    site.add("/b", Reply("gone", 410))
    await crawler.recrawl()
    crawler.cli("purge", site.url("/c"), "--yes")
    rows = changes()
    assert by_path(rows, site, "deleted") == {"/a": False, "/b": True, "/c": True}
    assert by_path(rows, site, "text") == {"/a": "rewritten", "/b": None, "/c": None}
    assert changes() == []

    crawler.cli("rebuild", "crawldb")
    saved = (tmp_path / "cursor").read_text()
    refused = crawler.cli("export", "--cursor-file", tmp_path / "cursor", status=1)
    assert "rebuild crawldb" in refused.stderr and not refused.stdout
    assert (tmp_path / "cursor").read_text() == saved


@pytest.mark.slow
async def test_a_page_that_changes_behind_an_export_is_in_the_next(crawler, site):
    paths = [f"/{number}" for number in range(3)]
    for path in paths:  # Each is too large for a pipe, so the export waits for its reader.
        site.add_page(path, f"{path} word " * 30_000)
    await crawler.crawl(*map(site.url, paths))
    slow = crawler.start("export", plain=True)
    assert json.loads(slow.stdout.readline())["url"] == site.url("/0")
    site.add_page("/0", "rewritten")
    await crawler.recrawl()
    cursor = slow.communicate()[1].removeprefix("cursor: ").strip()
    assert by_path(export(crawler, "--since", cursor), site, "text") == {"/0": "rewritten"}
    assert "ahead of this crawl" in crawler.cli("export", "--since", f"{cursor}000", status=1).stderr
    assert "is not a cursor" in crawler.cli("export", "--since", "yesterday", status=2).stderr


async def test_links_and_broken_links(crawler, site, monkeypatch):
    outside = "http://outside.test/"
    site.add_page("/", links=[("/a", "fine"), ("/missing", "dead"), ("/moved", "moved"), (outside, "out")])
    site.add_page("/a", links=[("/missing", "dead too"), ("/loop", "round")])
    site.add("/moved", redirect("/missing"))
    site.add("/loop", redirect("/pool"))
    site.add("/pool", redirect("/loop"))
    await crawler.crawl(site.url())
    links = export(crawler, "links")
    assert len(links) == 6 + 3 and {"from": site.url(), "to": outside, "anchor": "out"} in links
    assert {(row["from"], row["anchor"], row["http_status"]) for row in export(crawler, "broken")} == {
        (site.url(), "dead", 404),
        (site.url(), "moved", 404),
        (site.url("/a"), "dead too", 404),
        (site.url("/a"), "round", 301),
    }
    monkeypatch.setattr("crawlerd.operations.export.PAGE_RECORDS", 1)
    with Client(SettingsSource(crawler.directory)) as client:
        assert list(client.pages(ExportLinks())) == links
        assert [row["url"] for row in client.pages(ExportPages())] == [site.url(), site.url("/a")]


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=SUM(A1)", "'=SUM(A1)"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@x", "'@x"),
        ("\t\n=1", " \n'=1"),
        ("hello\n=1+1;", "hello\n'=1+1;"),
        ("a;=1", "a;'=1"),
        ("a = b; -c", "a = b;' -c"),
        ("\r=1\x1b[2J", "\\r=1\\x1b[2J"),
    ],
)
def test_a_cell_is_no_formula_and_no_escape(text, cell):
    assert csv_cell(text) == cell


PRODUCT = """<html lang="en_gb"><title>Hose</title><meta name="description" content="=Long">
<meta name="author" content="Ann"><meta property="article:published_time" content="2020-01-02">
<article><h1>Hose</h1><ul><li><a href="spec" class="sku">H-1</a></ul><p class="ad">Buy</p></article>"""


async def test_rows_have_metadata_fields_and_on_request_markdown(crawler, site):
    fields = {"sku": ".sku"}
    crawler.settings["sites"] = [{"url": site.origin, "main": "article", "drop": [".ad"], "fields": fields}]
    crawler.cli(
        "crawl", site.add("/", Reply(PRODUCT, headers={"Last-Modified": "Fri, 03 Jan 2020 00:00:00 GMT"}))
    )
    (row,) = export(crawler, "--markdown")
    assert dict(list(row.items())[-8:]) == {
        "language": "en-GB",
        "description": "=Long",
        "author": "Ann",
        "published_at": "2020-01-02T00:00:00Z",
        "fields": {"sku": "H-1"},
        "comments": "",
        "is_list": False,
        "markdown": f"# Hose\n\n- [H-1]({site.url('/spec')})",
    }
    assert row["modified_at"] == "2020-01-03T00:00:00Z"
    async with crawler.running():
        assert await asyncio.to_thread(export, crawler, "--markdown") == [row]
    (cells,) = csv.DictReader(io.StringIO(crawler.cli("export", "--format", "csv", plain=True).stdout))
    assert list(cells)[-8:-2] == ["text", "language", "description", "author", "published_at", "fields"]
    assert (cells["description"], cells["fields"]) == ("'=Long", '{"sku": "H-1"}')
