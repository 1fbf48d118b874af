import asyncio

import pytest

import crawlerd
from crawlerd.api.client import Client
from crawlerd.operations.table import ExportPages, GetExportCursor
from crawlerd.store.lasting_settings import SettingsSource
from tests.support.harness import wait_for
from tests.support.web import Reply, redirect


def publish(web):
    sites = [web.site() for _ in range(3)]
    for site in sites:
        site.add_page("/", links=["/a", "/hidden", "/moved"])
        site.add("/a", Reply(f"<h1>Of {site.address}</h1>"))
        site.add_page("/hidden", "not for search", head='<meta name="robots" content="noindex">')
        site.add("/moved", redirect("/a"))
    return sites


def steer(crawler, sites, caplog):
    """Returns the cursor from before the changes."""
    first, second, third = sites
    with crawler.open() as crawl:
        assert crawl.page(first.url("/a#top")).markdown.strip() == f"# Of {first.address}"
        hidden = crawl.page(second.url("/hidden"), markdown=False)
        assert (hidden.text, hidden.deleted, hidden.markdown) == ("not for search", True, None)
        with pytest.raises(crawlerd.NoPage, match=r"redirects to .*/a"):
            crawl.page(first.url("/moved"))
        with pytest.raises(crawlerd.NoPage, match="not in the crawl"):
            crawl.page(third.url("/"))
        everything = crawl.changes(markdown=False)
        assert len(list(everything)) == 4

        first.add_page("/a", "edited")
        second.add("/a", Reply(status=410))
        counts = crawl.inject([third.url("/"), first.url("/"), "ftp://a.test/"])
        assert (counts["added"], counts["known"], counts["bad"]) == (1, 1, 1)
        assert "ftp://a.test/" in caplog.text
        assert crawl.recrawl([])["due"] == 0
        assert crawl.recrawl(host=first.address, pattern="/a$")["due"] == 1
        assert crawl.recrawl(second.url("/a"))["due"] == 1
    return everything.cursor


def changes_since(crawler, cursor):
    with crawler.open() as crawl:
        return {page.url: page.deleted for page in crawl.changes(cursor, markdown=False)}


@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.parametrize("daemon", [False, True], ids=["offline", "daemon"])
@pytest.mark.slow
async def test_page_changes_inject_and_recrawl(crawler, web, caplog, daemon, shards):
    crawler.shards = shards
    first, second, third = sites = publish(web)
    await crawler.crawl(first.url("/"), second.url("/"))
    expected = {first.url("/a"): False, second.url("/a"): True, third.url("/"): False, third.url("/a"): False}

    def has_all_changes():
        return expected.items() <= changes_since(crawler, cursor).items()

    if daemon:
        async with crawler.running():
            cursor = await asyncio.to_thread(steer, crawler, sites, caplog)
            await asyncio.to_thread(wait_for, has_all_changes)
    else:
        cursor = steer(crawler, sites, caplog)  # Inside a running event loop, as in a notebook.
        await crawler.crawl()
    changes = changes_since(crawler, cursor)
    assert expected.items() <= changes.items()
    assert all(changes[url] for url in changes.keys() - expected.keys())


@pytest.mark.parametrize("shards", [1, 2])
async def test_an_export_leaves_out_what_changed_after_until(crawler, site, shards):
    crawler.shards = shards
    await crawler.crawl(site.add_page("/early"))
    with Client(SettingsSource(crawler.directory)) as client:
        cursor = client.call(GetExportCursor())
    await crawler.crawl(site.add_page("/late"))
    with Client(SettingsSource(crawler.directory)) as client:
        assert [row["url"] for row in client.pages(ExportPages(until=cursor))] == [site.url("/early")]


async def test_changes_takes_the_text_of_a_cursor_file(crawler, site, tmp_path):
    await crawler.crawl(site.add_page("/early"))
    saved = tmp_path / "cursor"
    await asyncio.to_thread(crawler.cli, "export", "--cursor-file", str(saved))
    await crawler.crawl(site.add_page("/late"))
    assert changes_since(crawler, saved.read_text()) == {site.url("/late"): False}
