import gzip
import json

import pytest

from tests.support.harness import Crawler, data_file, wait_for
from tests.support.web import Reply, redirect


@pytest.mark.parametrize("name", ["example.warc.gz", "example.arc.gz"])
def test_public_archives(crawler, name):
    """No engine that fetches is ever started on this directory."""
    expected = json.loads(data_file("archives/expected.json").read_text())[name]
    assert crawler.json("import", data_file(f"archives/{name}"))[0]["imported"] == 1
    assert crawler.found(f'"{expected["phrase"]}"') == expected["response_urls"]
    before = crawler.scores()
    assert crawler.json("import", data_file(f"archives/{name}"))[0]["imported"] == 0
    assert crawler.scores() == before


@pytest.fixture
async def archive(tmp_path, web, site):
    site.add_graph({"a": "bc", "b": "c", "c": "a"})
    source = Crawler(tmp_path / "source", web)
    await source.crawl(site.url("/a"))
    site.log.clear()
    return next(source.directory.glob("segments/*/content/*.warc.gz"))


@pytest.mark.slow
async def test_imported_pages_stay_and_are_recrawled_only_in_scope(crawler, site, archive):
    crawler.settings["scoring.opic.mode"] = "nutch"
    daemon = crawler.start_daemon()
    assert crawler.json("import", archive)[0]["imported"] == 3
    wait_for(lambda: len(crawler.found("page")) == 3)
    crawler.cli("stop")
    daemon.wait()
    await crawler.recrawl()
    assert site.log == []
    assert len(crawler.found("page")) == 3
    assert [anchor for _, anchor in crawler.inlinks(site.url("/c"))] == ["to c from a", "to c from b"]
    await crawler.crawl(site.url("/a"))
    assert sorted(site.paths()) == ["/a", "/b", "/c"]


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda data: data[:-60], id="cut"),
        pytest.param(lambda data: data[:-90] + bytes([data[-90] ^ 255]) + data[-89:], id="flipped"),
        pytest.param(lambda data: gzip.decompress(data)[:-40], id="plain-and-cut"),
    ],
)
def test_a_damaged_archive_gives_up_its_good_records(crawler, archive, tmp_path, damage):
    (tmp_path / "bad.warc").write_bytes(damage(archive.read_bytes()))
    result = crawler.cli("import", tmp_path / "bad.warc", status=1)
    assert "is damaged at byte" in result.stderr
    assert "after 3 good records" in result.stderr
    assert len(crawler.found("page")) == 2


def test_an_archive_gzipped_as_a_whole_and_a_file_that_is_none(crawler, archive, tmp_path):
    (tmp_path / "whole.gz").write_bytes(gzip.compress(gzip.decompress(archive.read_bytes())))
    (tmp_path / "notes.txt").write_text("hello\nworld\n")
    result = crawler.cli("import", tmp_path / "notes.txt", tmp_path / "whole.gz", status=1)
    assert "notes.txt is not a WARC or ARC file" in result.stderr
    assert len(crawler.found("page")) == 3


def test_import_takes_the_page_of_a_second_and_skips_impossible_dates(crawler, tmp_path):
    captures = [
        ("a", "2020-01-01T00:00:00Z", redirect("/a", 302)),
        ("b", "yesterday", Reply("<p>page b")),
        ("c", "2999-01-01T00:00:00Z", Reply("<p>page c")),
        ("a", "2020-01-01T00:00:00Z", Reply("<p>page a")),
    ]
    head = "WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: http://a.test/{}\r\nWARC-Date: {}\r\nContent-Length: {}\r\n\r\n"
    records = [
        head.format(path, date, len(reply.encode())).encode() + reply.encode() + b"\r\n\r\n"
        for path, date, reply in captures
    ]
    (tmp_path / "odd.warc").write_bytes(b"".join(records))
    assert crawler.json("import", tmp_path / "odd.warc")[0]["no_page"] == 2
    assert crawler.found("page") == ["http://a.test/a"]


async def test_reparse_applies_new_settings_and_pays_no_link_twice(crawler, site):
    crawler.settings |= {"scoring.opic.mode": "nutch", "parse.parsers": ["html"], "parse.max_outlinks": 1}
    site.add("/notes", Reply("plain words", content_type="text/plain"))
    await crawler.crawl(site.add_page("/", links=["/notes", "/second"]))
    before, requests = crawler.scores(), len(site.log)
    crawler.settings |= {"parse.parsers": ["html", "text"], "parse.max_outlinks": 9}
    assert crawler.json("reparse") == [{"changed": 2, "unchanged": 0, "failed": 0}]
    assert crawler.json("reparse") == [{"changed": 0, "unchanged": 2, "failed": 0}]
    assert crawler.scores() == before | {site.url("/second"): 0.5}
    assert crawler.found("plain") == [site.url("/notes")]
    assert len(site.log) == requests


async def test_reparse_scores_by_a_new_gold_text(crawler, site, tmp_path):
    gold = tmp_path / "gold.txt"
    gold.write_text("cats")
    crawler.settings |= {
        "scoring.chain": ["similarity"],
        "scoring.similarity.gold_file": str(gold),
        "generate.min_score": 0.1,
    }
    await crawler.crawl(site.add_page("/", "dogs", ["/next"]))
    gold.write_text("dogs")
    assert site.paths() == ["/"]
    assert crawler.json("reparse")[0]["changed"] == 1
    await crawler.crawl()
    assert site.paths() == ["/", "/next"]
