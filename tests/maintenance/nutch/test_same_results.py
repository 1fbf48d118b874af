"""What Nutch's users bring along gives the result that it gives in Nutch."""

import pytest

from crawlerd.maintenance.nutch.properties import convert
from crawlerd.model.records import Content
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.html.parser import HtmlParser
from tests.maintenance.nutch.test_from_nutch import write_site
from tests.support.sim import url_of


def converted(tmp_path, properties):
    return convert(write_site(tmp_path, {"db.ignore.external.links": "true"} | properties))


@pytest.mark.parametrize(
    ("properties", "fetched"),
    [
        pytest.param({"generate.min.score": 0.5}, 1, id="above-the-links"),
        pytest.param({"generate.min.score": 0.1}, 11, id="an-equal-score-passes"),
        pytest.param({"generate.min.score": 0.5, "plugin.includes": "scoring-(opic|depth)"}, 11, id="depth"),
        pytest.param(
            {"generate.min.score": 500, "plugin.includes": "scoring-(opic|depth)"}, 1, id="depth-500"
        ),
    ],
)
def test_min_score_on_a_page_with_ten_links(sim, tmp_path, properties, fetched):
    values = converted(tmp_path, properties).values
    sim.open(**{key.replace(".", "__"): value for key, value in values.items()})
    sim.add_graph({url_of("a"): [f"{url_of('a')}{number}" for number in range(10)]})
    sim.inject("a")
    assert len(sim.crawl()) == fetched


def test_our_own_min_score_is_in_units_of_cash(sim):
    sim.open(generate__min_score=0.5)
    sim.add_graph({url_of("a"): [f"{url_of('a')}{number}" for number in range(10)]})
    sim.inject("a")
    assert sim.crawl() == [url_of("a")]


def test_a_star_keeps_all_meta_tags(tmp_path):
    parser = HtmlParser(Context(converted(tmp_path, {"metatags.names": "*"}).settings()))
    head = b"""<meta charset=utf-8><meta name=DC.Creator content=Ann><meta name=dc.creator content=Bo>
        <meta property=og:type content=article><meta http-equiv=Expires content=0><meta content=nameless>"""
    assert parser.parse(Content("http://a.test/", head, "text/html")).metadata == {
        "metatag.dc.creator": "Ann; Bo",
        "metatag.og:type": "article",
        "metatag.expires": "0",
    }
    flood = "".join(f"<meta name=n{number} content=x>" for number in range(1000)).encode()
    assert len(parser.parse(Content("http://a.test/", flood, "text/html")).metadata) == 200


def record(url, body, kind="resource"):
    """With the fields that `bin/nutch warc` writes by default: no status, and no Content-Type."""
    head = (
        f"WARC/1.0\r\nWARC-Record-ID: <urn:uuid:1>\r\nContent-Length: {len(body)}\r\n"
        f"WARC-Date: 2020-01-01T00:00:00Z\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\n\r\n"
    )
    return head.encode() + body + b"\r\n\r\n"


def test_the_folder_that_nutch_warc_writes_is_imported(crawler, tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    (folder / ".part-r-00000.seg-00000.warc.crc").write_bytes(b"crc")
    (folder / "part-r-00000.seg-00000.warc").write_bytes(
        record("http://a.test/", "<html><meta charset=latin1><p>A café page".encode("latin-1"))
        + record("http://a.test/notes", b"A plain page")
        + record("http://a.test/old", b"<html><title>301 Moved Permanently</title>This page has moved")
        + record("http://a.test/older", b"")
    )
    [counts] = crawler.json("import", folder)
    assert (counts["imported"], counts["no_page"]) == (2, 2)
    assert sorted(crawler.found("page")) == ["http://a.test/", "http://a.test/notes"]
    assert crawler.found("café") == ["http://a.test/"]
    assert "2 are no newer than what the crawl has" in crawler.cli("import", folder).stderr


def test_an_import_that_takes_nothing_says_why(crawler, tmp_path):
    (tmp_path / "text.wet").write_bytes(record("http://a.test/", b"Words", "conversion"))
    assert "found: 1 conversion" in crawler.cli("import", tmp_path / "text.wet", status=1).stderr
