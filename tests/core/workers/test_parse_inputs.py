"""A recrawl parses a page again unless all that the parse depends on is the same."""

import gzip
import io

import pytest
from msgspec.structs import replace

from crawlerd.core.messages import Lease
from crawlerd.core.workers.page import Processor
from crawlerd.engine.scripted_pages import PAGE_HOOK
from crawlerd.model.records import Part, Status
from crawlerd.plugins.scoring.base import ScoringFilter
from crawlerd.store.segments import part_path
from tests.support.sim import url_of
from tests.support.web import Reply

URL = url_of("a")
BODY = (
    '<title>Title</title><meta name="robots" content="nosnippet"><img src="/i.png"><p id="one">First words</p>'
    '<p id="two">Second words <a href="http://b.test/?x=1">there</a></p>'
)


def crawl(sim, body=BODY, headers=None):
    sim.pages[URL] = Reply(body, headers=headers or {})
    sim.open().inject("a")
    sim.crawl()


def is_parsed_again(sim):
    """Only a parse asks the URL filters about the links."""
    return sim.report(Lease(URL, 0.0, sim.datum("a"), sim.time_s)).refused is not None


def stored(sim):
    return sim.reducer.tx.reader.parse(sim.datum("a").page)


def test_an_unchanged_page_is_not_parsed_again(sim):
    sim.real_index = True
    crawl(sim, headers={"Date": "one"})
    before = sim.state()
    sim.pages[URL].headers = {"Date": "two", "ETag": '"new"'}
    sim.open(fetch__delay_s=5, schedule__mode="fixed")
    assert not is_parsed_again(sim)
    sim.recrawl()
    assert (sim.datum("a").status, sim.datum("a").page.etag) == (Status.NOTMODIFIED, '"new"')
    assert not is_parsed_again(sim)
    assert sim.state() == before
    assert sim.problems() == []


def test_scoring_filters_get_the_stored_parse(sim):
    seen = []

    class Listener(ScoringFilter):
        def distribute_score_to_outlinks(self, url, datum, parse, targets, all_count):
            seen.append((parse.title, [link.url for link in targets]))

    crawl(sim)
    sim.reopen_with_filters(lambda filters: filters | {"listener": Listener(sim.context)})
    sim.visit("a")
    assert seen == [("Title", ["http://b.test/?x=1"])]


@pytest.mark.parametrize("name", ["", "random"])
def test_a_new_gzip_header_is_stored_but_not_parsed(sim, name):
    sim.real_index = True
    crawl(sim, gzip.compress(BODY.encode(), mtime=1), {"Content-Encoding": "gzip"})
    before = stored(sim)
    body = io.BytesIO()
    with gzip.GzipFile(name, "wb", fileobj=body, mtime=2) as file:
        file.write(BODY.encode())
    sim.pages[URL].body = body.getvalue()
    assert not is_parsed_again(sim)
    sim.recrawl()
    sim.compact()
    assert sim.reducer.tx.reader.response(sim.datum("a").page.content).body == body.getvalue()
    assert (sim.datum("a").status, stored(sim)) == (Status.NOTMODIFIED, before)
    assert sim.problems() == []


@pytest.mark.parametrize(
    ("header", "value", "field", "expected"),
    [
        ("X-Robots-Tag", "noindex", "noindex", True),
        ("Link", "<http://c.test/>; rel=canonical", "canonical", "http://c.test/"),
        ("Content-Language", "fr", "language", "fr"),
        ("Content-Type", "text/plain", "content_type", "text/plain"),
        ("X-Team", "red", "metadata", {"X-Team": "red"}),
    ],
)
def test_a_new_header_takes_effect(sim, header, value, field, expected):
    sim.settings["index.metadata.content_keys"] = ["X-Team"]
    crawl(sim, BODY.replace('name="robots"', ""))
    sim.pages[URL].headers = {header: value}
    sim.recrawl()
    assert getattr(stored(sim), field) == expected


@pytest.mark.parametrize(
    ("settings", "shows"),
    [
        ({"sites": [{"url": URL, "main": "#one"}]}, lambda parse: parse.text == "First words"),
        ({"sites": [{"url": URL, "fields": {"f": "#one"}}]}, lambda parse: "f" in parse.fields),
        ({"urls__drop_parameters": ["x"]}, lambda parse: parse.outlinks[0].url == "http://b.test/"),
        ({"fetch__assets": True}, lambda parse: parse.assets == [f"{URL}i.png"]),
    ],
    ids=["main", "fields", "url-rule", "assets"],
)
def test_a_new_setting_takes_effect(sim, settings, shows):
    crawl(sim)
    assert not shows(stored(sim))
    sim.open(**settings).recrawl()
    assert shows(stored(sim))


def test_an_edited_file_of_rules_takes_effect(sim, tmp_path):
    rules = tmp_path / "normalise.xml"
    rule = "<regex-normalize><regex><pattern>x=1</pattern><substitution>{}</substitution></regex></regex-normalize>"
    rules.write_text(rule.format("x=2"))
    sim.settings["urls.normalise_file"] = str(rules)
    crawl(sim)
    rules.write_text(rule.format("x=3"))
    sim.open().recrawl()
    assert stored(sim).outlinks[0].url == "http://b.test/?x=3"


def test_a_seeds_new_tag_takes_effect(sim):
    sim.settings["scoring.urlmeta.tags"] = ["team"]
    crawl(sim)
    sim.inject("a", mode="update", metadata={"team": "red"})
    sim.recrawl()
    assert stored(sim).metadata["team"] == "red"


def test_a_page_is_parsed_again_once_it_is_unavailable(sim):
    crawl(sim, headers={"X-Robots-Tag": "unavailable_after: 2027-03-01"})
    assert not is_parsed_again(sim)
    sim.time_s += 100 * 86_400
    sim.visit("a")
    assert stored(sim).noindex


def test_a_declared_date_counts_once_it_has_come(sim):
    crawl(sim, f'<meta property="article:published_time" content="2027-03-01">{BODY}')
    assert not stored(sim).published_at
    sim.recrawl()
    assert stored(sim).published_at
    assert not is_parsed_again(sim)


@pytest.mark.parametrize("part", [Part.PARSE_DATA, Part.PARSE_TEXT])
def test_a_damaged_parse_is_replaced(sim, part):
    crawl(sim)
    before = stored(sim)
    ref = getattr(sim.datum("a").page, part)
    with part_path(sim.store.directory.segments, ref.segment, part).open("r+b") as file:
        file.seek(ref.offset + ref.length // 2)
        file.write(b"damage")
    sim.visit("a")
    assert stored(sim) == before


def test_a_page_that_needs_a_browser_goes_to_one_each_time(sim):
    sim.pages[URL] = Reply('<div id="root"></div><script src="/app.js"></script>')
    sim.open().inject("a")
    sim.processor = Processor(sim.context, ["http"], PAGE_HOOK)
    sim.crawl()
    assert sim.report(Lease(URL, 0.0, sim.datum("a"), sim.time_s)).unfinished


def test_a_page_that_has_become_an_asset_is_read_as_one(sim):
    crawl(sim)
    as_asset = replace(sim.datum("a"), is_asset=True, needed_by=url_of("b"))
    assert sim.report(Lease(URL, 0.0, as_asset, sim.time_s)).parse.kind == "asset"


STAMP = """
import crawlerd

class Plugin(crawlerd.Plugin):
    def filter(self, content, tree, parse):
        parse.title = content.headers["x-stamp"]
"""


@pytest.mark.slow
def test_a_third_partys_plugin_sees_every_response(crawler, site):
    crawler.install_plugin("parse_filters", "stamp", STAMP)
    crawler.settings["parse.filters"] = ["content", "stamp"]
    for stamp in ("one", "two"):
        site.routes["/"] = [Reply(BODY, headers={"X-Stamp": stamp})]
        crawler.cli("crawl", site.url("/"))
        assert [row["title"] for row in crawler.json("export")] == [stamp]
        crawler.cli("recrawl")


def test_an_unchanged_duplicate_is_not_parsed_again(sim):
    sim.pages[url_of("0")] = Reply(BODY)
    sim.open().inject("0")
    crawl(sim)
    assert sim.datum("a").duplicate_of
    assert not is_parsed_again(sim)
