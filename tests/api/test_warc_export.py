import asyncio

import pytest
from warcio.archiveiterator import ArchiveIterator

from tests.support.web import Reply


def exported(crawler, path):
    """The type, URL, status and `WARC-Truncated` of each record but the `warcinfo`s."""
    with path.open("wb") as file:
        crawler.cli("export", "warc", stdout=file, plain=True)
    with path.open("rb") as file:
        return sorted(
            (
                record.rec_type,
                record.rec_headers["WARC-Target-URI"],
                record.http_headers.get_statuscode() if record.http_headers else "",
                record.rec_headers["WARC-Truncated"] or "",
            )
            for record in ArchiveIterator(file, check_digests="raise")
            if record.rec_type != "warcinfo"
        )


@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.slow
async def test_the_export_has_what_can_be_replayed_with_or_without_a_daemon(crawler, web, tmp_path, shards):
    crawler.shards = shards
    one, two, three = web.site(), web.site(), web.site()
    tagged = one.add("/", Reply("apple", headers={"ETag": '"1"'}), Reply(status=304))
    same = two.add("/", Reply(status=500), Reply("banana"))
    cut = three.add("/", Reply(b"\x89PNG\r\n\x1a\n" + bytes(2_000_000), content_type="image/png"))
    await crawler.crawl(tagged, same, cut)
    await crawler.recrawl()

    records = exported(crawler, tmp_path / "stopped.warc.gz")

    assert records == [
        ("response", tagged, "200", ""),
        ("response", same, "200", ""),
        ("revisit", tagged, "", "length"),
        ("revisit", same, "200", "length"),
    ]
    async with crawler.running():
        assert await asyncio.to_thread(exported, crawler, tmp_path / "running.warc.gz") == records
