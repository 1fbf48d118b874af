import stat

import pytest

from tests.support.endless import endless_site
from tests.support.harness import Crawler, wait_for


def test_a_running_crawl_verifies_and_its_backup_opens(crawler, site, web, tmp_path):
    crawler.settings["fetch.delay_s"] = 0.02
    crawler.start_daemon(endless_site(site))
    wait_for(lambda: len(site.log) > 50 and crawler.found("page"))
    crawler.cli("verify")
    acknowledged = crawler.status()["visits"]
    copy = Crawler(tmp_path / "copy", web)
    crawler.cli("backup", copy.directory)
    assert "not empty" in crawler.cli("backup", copy.directory, status=2).stderr
    for what in ("linkdb", "index"):
        crawler.cli("rebuild", what)
    assert "in use" in crawler.cli("rebuild", "crawldb", status=1).stderr
    crawler.cli("compact")
    assert crawler.json("verify")[0]["notes"] == []
    crawler.cli("stop")
    assert copy.json("verify")[0]["checked"]["documents"] > 0
    assert copy.status()["visits"] >= acknowledged
    copy.cli("crawl", "--max-pages", 5)
    assert len(copy.found("page", 10_000)) == copy.status()["by_status"]["fetched"]


@pytest.mark.parametrize("made_beforehand", [False, True])
async def test_a_backup_is_private_under_umask_022(crawler, site, tmp_path, made_beforehand):
    await crawler.crawl(site.add_page("/"))
    crawler.directory.chmod(0o755)  # As an earlier release left it.
    copy = tmp_path / "copy"
    if made_beforehand:
        copy.mkdir()
        copy.chmod(0o755)
    crawler.cli("backup", copy, umask=0o022)
    assert stat.S_IMODE(copy.stat().st_mode) == 0o700
