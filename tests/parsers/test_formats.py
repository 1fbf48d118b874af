import gzip
import io
import json
import zipfile

import pytest

from crawlerd.model import rfc3339
from crawlerd.parsers.base import ParseError, Parsers
from crawlerd.plugins import Context
from tests.parsers.test_html import parse
from tests.support.harness import data_file

LABELS = ["", "application/octet-stream", "text/html"]
KINDS = {"urlset": "sitemap", "text": "sitemap", "index": "sitemap_index", "rss": "feed", "atom": "feed"}
SITEMAP = '<?xml version="1.0"?><urlset><url><loc>http://a.test/p?a=1&b=2&amp;c</loc></url></urlset>'


def test_public_sitemaps():
    cases = json.loads(data_file("sitemaps/expected.json").read_text())
    assert len(cases) == 22
    for name, case in cases.items():
        found = parse(data_file(f"sitemaps/{name}").read_bytes(), "")
        urls = list(dict.fromkeys(link.url for link in found.outlinks))
        assert (name, found.kind, len(urls), urls[0]) == (
            name,
            KINDS[case["kind"]],
            case["url_count"],
            case["first_url"],
        )
        if "lastmods" in case:
            assert [rfc3339(link.modified_at) for link in found.outlinks] == [
                d and d[:19] + "Z" for d in case["lastmods"]
            ]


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
    ("body", "headers"),
    [
        pytest.param(f"\n\n{SITEMAP}".encode(), {}, id="blank-line-first"),
        pytest.param(gzip.compress(SITEMAP.encode()), {}, id="gzip-file"),
        pytest.param(
            gzip.compress(SITEMAP.encode()), {"content_encoding": "gzip"}, id="gzip-file-called-coding"
        ),
        pytest.param(gzip.compress(gzip.compress(SITEMAP.encode())), {"content_encoding": "gzip"}, id="both"),
    ],
)
def test_sitemap_as_servers_send_it(body, headers):
    assert [link.url for link in parse(body, "application/x-gzip", **headers).outlinks] == [
        "http://a.test/p?a=1&b=2&c"
    ]


def test_an_html_entity_spoils_no_later_url():
    items = "<item><title>caf&eacute;&nbsp;&odd;</title><link>http://a.test/?a=1&amp;b=2&copy=3</link></item>"
    (link,) = parse(f"<rss><channel>{items}</channel></rss>", "text/xml").outlinks
    assert (link.url, link.anchor) == ("http://a.test/?a=1&b=2&copy=3", "café &odd;")


def test_entities_are_neither_expanded_nor_loaded(tmp_path):
    laughs = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))
    with pytest.raises(ParseError, match="entity bomb"):
        parse(f'<!DOCTYPE r [<!ENTITY e0 "ha">{laughs}]><r>&e11;</r>', "text/xml")
    (tmp_path / "secret").write_text("hunter2")
    assert (
        parse(f'<!DOCTYPE r [<!ENTITY e SYSTEM "file://{tmp_path}/secret">]><r>a &e; b</r>', "text/xml").text
        == "a &e; b"
    )


def docx(body_xml):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", f'<w:document xmlns:w="w">{body_xml}</w:document>')
    return file.getvalue()


def test_docx_runs_join_and_paragraphs_do_not():
    assert (
        parse(
            docx("<w:p><w:t>un</w:t><w:t>broken</w:t><w:tab/><w:t>a</w:t></w:p><w:p><w:t>b</w:t></w:p>"), ""
        ).text
        == "unbroken a b"
    )


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        pytest.param(lambda: docx(" " * 70_000_000), "unzipped, it is larger", id="zip-bomb"),
        pytest.param(lambda: docx("<w:p/>")[:60], "cannot be unzipped", id="cut-zip"),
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


def test_too_many_links_are_cut_with_a_note():
    found = parse("".join(f"<a href=/{n}>x</a>" for n in range(50_010)))
    assert (len(found.outlinks), "parse.max_outlinks" in found.note) == (50_000, True)


def test_canonical_from_tag_or_header():
    tagged = parse('<link rel="Canonical" href="/main#top">')
    assert (tagged.canonical, tagged.outlinks[0].url) == ("http://a.test/main",) * 2
    assert (
        parse("x", link='</s.css>; rel=preload, </main>; rel="canonical"').canonical == "http://a.test/main"
    )
