import json
import tarfile

import pytest

from tests.formats.make import contents
from tests.support.harness import ROOT


@pytest.mark.parametrize(
    "archive", sorted((ROOT / "tests" / "formats").glob("*.tar.gz")), ids=lambda path: path.name
)
def test_a_directory_of_each_released_format_opens_whole(crawler, archive):
    with tarfile.open(archive) as tar:
        tar.extractall(crawler.directory, filter="data")
    expected = json.loads(archive.with_suffix("").with_suffix(".json").read_text())
    assert crawler.json("verify")[0]["checked"] == expected.pop("checked")
    assert contents(crawler.directory) == expected
    assert (crawler.directory / "FORMAT").read_text().split()[-1] == archive.name.split(".")[0].split("-")[1]
    crawler.settings = {"scope.mode": "web", "agent.contact": "tests@example.org"}
    if "shards" in archive.name:
        assert crawler.json("status")[0]["mail"]["waiting"]
        crawler.cli("rebuild", "linkdb")
        assert not crawler.json("status")[0]["mail"]["waiting"]
        assert contents(crawler.directory) == expected
    crawler.cli("rebuild", "crawldb")
    assert contents(crawler.directory) == expected


@pytest.mark.parametrize("name", ["format-1", "format-1-shards"])
@pytest.mark.slow
async def test_the_pages_of_format_1_are_parsed_again_without_a_request(crawler, name):
    with tarfile.open(ROOT / "tests" / "formats" / f"{name}.tar.gz") as tar:
        tar.extractall(crawler.directory, filter="data")
    crawler.shards = 2 if "shards" in name else 1
    crawler.settings |= {"scope.mode": "web", "agent.contact": "tests@example.org"}
    before = contents(crawler.directory)
    schedule = {url: (record.status, record.due_at) for url, record in crawler.records().items()}
    cursor = crawler.directory.with_name("cursor")
    crawler.cli("export", "--cursor-file", cursor)
    assert (await crawler.crawl(max_pages=0))["tried"] == 0
    assert contents(crawler.directory) == before
    assert {url: (record.status, record.due_at) for url, record in crawler.records().items()} == schedule
    rows = crawler.json("export", "--cursor-file", cursor)
    assert sorted(row["url"] for row in rows if not row["deleted"]) == before["searchable"]
    await crawler.crawl(max_pages=0)
    assert crawler.json("export", "--cursor-file", cursor) == []
    assert crawler.json("verify")[0]["ok"]
    assert {path.read_text() for path in crawler.directory.rglob("crawldb/../FORMAT")} == {
        "crawlerd format 3\n"
    }
