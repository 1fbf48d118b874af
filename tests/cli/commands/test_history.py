import csv
import io

import pytest

from tests.support.patching import patched
from tests.support.web import Reply


@pytest.mark.slow
async def test_history_and_diffs_reach_each_interface_and_survive_reshards(crawler, site, tmp_path):
    url = site.url()
    cursor = tmp_path / "cursor"
    site.add("/", Reply("<p>Price: 10</p>"))
    await crawler.crawl(url)
    (first,) = crawler.json("export", "--markdown", "--diff", "--cursor-file", cursor)
    assert first["diff"] is None
    since = cursor.read_text().strip()
    for text in ("Price: 11", "Price: 12 \x9b"):
        site.add("/", Reply(f"<p>{text}</p>", content_type="text/html; charset=utf-8"))
        await crawler.recrawl()

    (row,) = crawler.json("export", "--diff", "--since", since)
    assert "markdown" not in row
    assert patched(first["markdown"], row["diff"]) == "Price: 12 \x9b"
    table = crawler.cli("export", "--diff", "--since", since, "--format", "csv").stdout
    assert "Price: 10" in next(csv.DictReader(io.StringIO(table)))["diff"]
    shown = crawler.cli("diff", url).stdout
    assert "-Price: 11\n" in shown and "+Price: 12 \\x9b\n" in shown
    assert "+1 -1" in crawler.cli("history", url).stdout
    crawler.cli("history", site.url("/unknown"), status=1)
    with crawler.open() as crawl:
        assert [page.diff for page in crawl.changes(since, diff=True)] == [row["diff"]]
        assert [version.version for version in crawl.history(url)] == [1, 2, 3]
        assert crawl.diff(url, 1).diff == row["diff"]

    expected = crawler.json("history", url), crawler.json("diff", url, "--from", 1)
    for count in (2, 1):
        crawler.cli("reshard", count)
        assert (crawler.json("history", url), crawler.json("diff", url, "--from", 1)) == expected
        assert crawler.json("verify")[0]["ok"]
