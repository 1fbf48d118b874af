"""Export cursors, in a crawl that is restored from a copy."""

import asyncio
import shutil
import tarfile

import pytest

from crawlerd.model.errors import CrawlerdError
from crawlerd.store.store import Store
from tests.support.harness import ROOT, eventually


def restore(crawler, copy):
    shutil.rmtree(crawler.directory)
    shutil.copytree(copy, crawler.directory)


def export(crawler, since=None):
    with crawler.open() as crawl:
        changes = crawl.changes(since)
        return sorted(page.url for page in changes), changes.cursor


@pytest.mark.parametrize(("means", "shards"), [("backup", 1), ("plain copy", 1), ("backup", 2)])
async def test_only_the_cursors_from_before_the_copy_go_on(crawler, site, tmp_path, means, shards):
    crawler.shards = shards
    await crawler.crawl(site.add_page("/first", "apple"))
    _, before = export(crawler)
    if means == "backup":
        crawler.cli("backup", tmp_path / "copy")
    else:
        shutil.copytree(crawler.directory, tmp_path / "copy")
    await crawler.crawl(site.add_page("/lost", "pear"))
    _, after = export(crawler, before)
    restore(crawler, tmp_path / "copy")
    later = [site.add_page(f"/{fruit}", fruit) for fruit in ("fig", "plum", "quince")]
    for url in later:
        await crawler.crawl(url)
        assert "export everything again" in crawler.cli("export", "--since", after, status=1).stderr
    assert export(crawler, before)[0] == later


async def test_a_cursor_is_refused_if_its_export_ran_on_past_the_copy(crawler, site, tmp_path):
    await crawler.crawl(site.add_page("/first", "apple"))
    _, first = export(crawler)
    await crawler.crawl(site.add_page("/second", "fig"))
    shutil.copytree(crawler.directory, tmp_path / "copy")
    late = site.add_page("/late", "pear")
    async with crawler.running():
        with crawler.open() as crawl:
            changes = await asyncio.to_thread(crawl.changes, first)
            await asyncio.to_thread(crawler.cli, "inject", late, plain=True)
            await eventually(lambda: crawler.found("pear"))
            assert late in [page.url for page in await asyncio.to_thread(list, changes)]
    assert export(crawler, changes.cursor)[0] == [late]
    restore(crawler, tmp_path / "copy")
    with pytest.raises(CrawlerdError, match="restored"):
        export(crawler, changes.cursor)


async def test_a_cursor_of_format_2_goes_on(crawler, site):
    with tarfile.open(ROOT / "tests" / "formats" / "format-2.tar.gz") as tar:
        tar.extractall(crawler.directory, filter="data")
    with Store(crawler.directory) as store:
        crawl_id, head = store.meta().crawl_id, store.meta().feed_head
    crawler.settings |= {"scope.mode": "web", "agent.contact": "tests@example.org", "fetch.attempts": 1}
    await crawler.crawl(site.add_page("/", "quince"))
    assert site.url() in export(crawler, f"{crawl_id}-{head}")[0]
    with pytest.raises(
        CrawlerdError, match="restored"
    ):  # Only a later state of format 2 could have given this.
        export(crawler, f"{crawl_id}-{head + 1}")
