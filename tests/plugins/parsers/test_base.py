"""What holds for every parser: charsets, labels, limits and fuzzing."""

import base64
import gzip
import json
import random

import pytest

from crawlerd.core.messages import ParseTask
from crawlerd.model.records import Content, CrawlDatum, Result
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.base import ParseError, Parsers
from crawlerd.plugins.parsers.html.tree import parse_tree
from crawlerd.plugins.protocols.base import Response
from tests.support.documents import word
from tests.support.harness import data_file, data_rows
from tests.support.parsing import PROCESSOR, SITEMAP, parse


def test_a_bom_outranks_the_header():
    assert parse("<p>café".encode("utf-8-sig"), "text/html; charset=iso-8859-1").text == "café"


def test_charset_cases():
    """Most cases are ASCII, so this looks at the encoding chosen, not at the text."""
    cases = data_rows("charset/cases.jsonl")
    assert len(cases) == 82
    for case in cases:
        body = base64.b64decode(case["html_b64"])
        tree = parse_tree(Content("http://a.test/", body, "text/html"))
        assert tree.encoding.lower() == case["encoding"], case["id"]


LABELS = ["", "application/octet-stream", "text/html"]


@pytest.mark.parametrize("label", [None, *LABELS])
def test_public_documents_however_they_are_labelled(label):
    for name, case in json.loads(data_file("documents/expected.json").read_text()).items():
        body, declared = (
            data_file(f"documents/{name}").read_bytes(),
            case["content_type"] if label is None else label,
        )
        found = parse(body, declared)
        assert case["phrase"] in found.text, name
        assert Parsers(Context()).unwanted({"content-type": declared}, body[:1024]) is None
        assert set(case.get("outlinks", ())) <= {link.url for link in found.outlinks}
        assert all(found.metadata[f"metatag.{key}"] == value for key, value in case.get("meta", {}).items())


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        pytest.param(lambda: word(" " * 70_000_000), "unzipped, it is larger", id="zip-bomb"),
        pytest.param(lambda: word("<w:p/>")[:60], "cannot be unzipped", id="cut-zip"),
        pytest.param(lambda: b"%PDF-1.4 nonsense", "PDF cannot be read", id="bad-pdf"),
        pytest.param(
            lambda: gzip.compress(SITEMAP.encode() + b" " * 20_000_000),
            "once decompressed",
            id="sitemap-bomb",
        ),
        pytest.param(lambda: b"<html>" + b"<a href=x></a>" * 1_000_000, "tags", id="a-million-links"),
    ],
)
def test_refused_with_a_reason(body, reason):
    with pytest.raises(ParseError, match=reason):
        parse(body(), "")


@pytest.mark.slow
def test_too_many_links_are_cut_with_a_note():
    found = parse("".join(f"<a href=/{n}>x</a>" for n in range(50_010)))
    assert (len(found.outlinks), "parse.max_outlinks" in found.note) == (50_000, True)


def test_canonical_from_tag_or_header():
    tagged = parse('<link rel="Canonical" href="/main#top">')
    assert (tagged.canonical, tagged.outlinks[0].url) == ("http://a.test/main",) * 2
    assert (
        parse("x", link='</s.css>; rel=preload, </main>; rel="canonical"').canonical == "http://a.test/main"
    )


SAMPLES = [
    b'<!doctype html><title>t</title><base href="/b/"><meta http-equiv=refresh content="0;url=x"><a href="a#b"><img alt=c></a>',
    SITEMAP.encode(),
    b"<rss><channel><title>t</title><item><link>http://a.test/x</link>"
    b"<pubDate>05 Jan 2017 13:34:53 +0100</pubDate></item></channel></rss>",
    b"http://a.test/1\nhttp://a.test/2",
    word("<w:p><w:r><w:t>words</w:t></w:r></w:p>"),
    rb"{\rtf1{\fonttbl{\f1\fcharset2 Symbol;}}{\info{\title T}}{\header top}50 {\f1 m}g\par}",
]


@pytest.mark.slow
@pytest.mark.parametrize("sample", SAMPLES, ids=["html", "sitemap", "feed", "text", "docx", "rtf"])
def test_fuzz_content(sample):
    """A mutant gives a page or a reason of its own, never a fault in the parser."""
    rng = random.Random(1)
    for _ in range(1500):
        body = bytearray(sample)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(body))
            body[at : at + rng.randint(0, 3)] = rng.choice(
                [rng.randbytes(1), rng.choice(SAMPLES)[at : at + 9], b"<", b"&", b"\0"]
            )
        outcome = PROCESSOR.process(
            ParseTask("http://a.test/", CrawlDatum(), 1.0, 0.0, Response(200, {}, bytes(body)))
        ).outcome
        assert outcome.result is Result.FETCHED or "its parser failed" not in outcome.reason, bytes(body)
