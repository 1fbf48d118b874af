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
    crawler.settings = {"scope.mode": "web", "agent.contact": "tests@example.org"}
    if "shards" in archive.name:
        assert crawler.json("status")[0]["mail"]["waiting"]
        crawler.cli("rebuild", "linkdb")
        assert not crawler.json("status")[0]["mail"]["waiting"]
        assert contents(crawler.directory) == expected
    crawler.cli("rebuild", "crawldb")
    assert contents(crawler.directory) == expected
