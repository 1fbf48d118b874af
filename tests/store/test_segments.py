import gzip
import json
import shutil
import subprocess

import pytest

from crawlerd.model.records import Part
from tests.support.sim import G, url_of
from tests.support.stored import warc_records
from tests.support.web import Reply, chunked, html, redirect

BODY = html("compressed words", ["/moved", "/missing", "/chunks"], "Home").encode()


@pytest.fixture
async def crawled(crawler, site):
    site.add(
        "/",
        Reply(gzip.compress(BODY, mtime=0), headers={"Content-Encoding": "gzip", "Set-Cookie": "id=hunter2"}),
    )
    site.add("/moved", redirect("/"))
    site.add("/chunks", chunked(b"<p>sent in chunks", 3))
    await crawler.crawl(site.url())
    return crawler


async def test_content_is_valid_warc_with_the_bytes_as_sent(crawled, site):
    records = warc_records(crawled.directory)
    assert [kind for kind, _, _ in records] == ["warcinfo"] + ["response"] * 4
    assert {fields.protocol for _, fields, _ in records} == {"WARC/1.1"}
    bodies = {fields["WARC-Target-URI"]: body for _, fields, body in records[1:]}
    assert bodies[site.url()] == gzip.compress(BODY, mtime=0)
    assert bodies[site.url("/chunks")] == b"<p>sent in chunks"
    assert b"hunter2" not in gzip.decompress(
        next(crawled.directory.glob("segments/*/content/*")).read_bytes()
    )


async def test_all_six_parts_can_be_read(crawled, site):
    with crawled.open() as crawl:
        (segment,) = crawl.segments
        parts = {part: dict(getattr(segment, part))[site.url()] for part in Part}
    assert parts["content"].body == BODY
    assert parts["crawl_generate"]["depth"] == 1
    assert parts["crawl_fetch"]["http_status"] == 200
    assert [score for _, score in parts["crawl_parse"]["links"]] == pytest.approx([1 / 3] * 3)
    assert parts["parse_data"]["title"] == "Home"
    assert parts["parse_text"].startswith("compressed words")


@pytest.mark.skipif(not shutil.which("zstdcat"), reason="needs zstd")
async def test_zstdcat_reads_the_other_parts(crawled):
    paths = list(crawled.directory.glob("segments/*/*/*.zst"))
    assert len(paths) == 5
    for path in paths:
        lines = subprocess.run(["zstdcat", path], capture_output=True, check=True).stdout.splitlines()
        assert lines
        assert all("url" in json.loads(line) for line in lines)


def test_segments_close_by_size_and_age(sim):
    sim.open(segments__max_bytes=1).add_graph(G)
    sim.inject("a")
    sim.crawl()
    assert len(sim.reads.segments()) == 6
    sim.open(segments__max_bytes=10**9).recrawl()
    assert len(sim.reads.segments()) == 7
    assert "page d" in sim.reads.part(url_of("d"), Part.PARSE_TEXT)["text"]


def test_what_was_not_committed_is_moved_aside_and_kept(sim):
    sim.open().add_graph(G)
    sim.inject("a")
    sim.visit("a")
    path = next(sim.directory.glob("segments/*/content/*"))
    path.write_bytes(path.read_bytes() + b"torn write")
    (sim.directory / "segments" / "29990101000000").mkdir()
    sim.open().crawl()
    assert len(warc_records(sim.directory)) == 1 + 5
    assert next(sim.directory.glob("set-aside/*/*/content/*")).read_bytes() == b"torn write"
    assert len(list(sim.directory.glob("set-aside/*/29990101000000"))) == 1
