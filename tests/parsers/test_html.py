import base64

import pytest
from w3lib.encoding import resolve_encoding

from crawlerd.messages import ParseTask
from crawlerd.model import Content, CrawlDatum
from crawlerd.parse.page import Processor
from crawlerd.parsers import base
from crawlerd.parsers.base import ParseError
from crawlerd.plugins import Context
from crawlerd.protocols.base import Response
from tests.support.harness import data_rows

PROCESSOR = Processor(Context(), ["http", "https"])


def parse(body, content_type="text/html", **headers):
    headers = {"content-type": content_type} | {
        name.replace("_", "-"): value for name, value in headers.items()
    }
    response = Response(200, headers, body.encode() if isinstance(body, str) else body)
    return PROCESSOR.parse(ParseTask("http://a.test/dir/page", CrawlDatum(), 0, 0, response))[1]


def links(body):
    return [(link.url.removeprefix("http://a.test"), link.anchor) for link in parse(body).outlinks]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        pytest.param(
            "<p>one</p><div>two<br>three</div><td>four<td>five", "one two three four five", id="blocks"
        ),
        pytest.param("<p>un<b>bro</b>ken", "unbroken", id="inline"),
        pytest.param(
            "<title>t</title><style>s{}</style>a<script>b()</script><!-- c --> d", "a d", id="hidden"
        ),
        pytest.param(
            '<?xml version="1.0" encoding="utf-8"?><html><p>é</p></html>', "é", id="xml-declaration"
        ),
        pytest.param("<p>one\0 two", "one\ufffd two", id="nul"),
        pytest.param("<html><body>in</body></html>after", "in after", id="after-the-end"),
        pytest.param("<b><i>" * 4000 + "de<u>ep<p>&lt;er<script>x</script>", "deep <er", id="deep"),
        pytest.param("<p>cut<meta", "cut", id="ends-in-meta"),
        pytest.param("", "", id="empty"),
    ],
)
def test_text(body, text):
    assert parse(body).text == text


def test_nesting_that_would_lose_text_is_refused():
    with pytest.raises(ParseError, match="nested"):
        parse("<b>" * 100_000 + "lost")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        pytest.param(
            '<a href="a">A</a><a href="http://[x">B</a><a href="c">C</a>',
            [("/dir/a", "A"), ("/dir/c", "C")],
            id="bad",
        ),
        pytest.param('<a href=" a">A</a><a href="a">A</a>', [("/dir/a", "A")], id="space-before"),
        pytest.param(
            '<a href="#top">T</a><a href="page#x">S</a><a href="mailto:a@b">M</a>', [], id="self-and-mail"
        ),
        pytest.param(
            '<a href="a">Next</a><a href="./a">Real</a>',
            [("/dir/a", "Next"), ("/dir/a", "Real")],
            id="two-names",
        ),
        pytest.param('<a href="a"><img alt="Logo"></a>', [("/dir/a", "Logo")], id="alt"),
        pytest.param(
            '<a href="a"><h2>Big</h2><p>news</p></a>', [("/dir/a", "Big news")], id="blocks-in-anchor"
        ),
        pytest.param("<font>" * 3000 + '<a href="a">A</a>', [("/dir/a", "A")], id="deep"),
        pytest.param('<base href="/b/"><a href="a">A</a>', [("/b/a", "A")], id="base"),
        pytest.param(
            '<frameset><frame src="f"></frameset><iframe src="i"></iframe>',
            [("/dir/f", ""), ("/dir/i", "")],
            id="frames",
        ),
        pytest.param("""<meta http-equiv="Refresh" content="0; URL='/new'">""", [("/new", "")], id="refresh"),
        pytest.param('<a rel="noopener NoFollow" href="a">A</a>', [], id="rel-nofollow"),
        pytest.param(
            '<meta name="ROBOTS" content="index, nofollow"><a href="a">A</a>', [], id="meta-nofollow"
        ),
    ],
)
def test_links(body, expected):
    assert links(body) == expected


@pytest.mark.parametrize(
    ("meta", "header", "noindex"),
    [
        ('<meta name="robots" content="none">', "", True),
        ('<meta name="crawlerd" content="noindex">', "", True),
        ('<meta name="otherbot" content="noindex">', "", False),
        ('<meta name="robots" content="max-image-preview: none">', "", False),
        ("", "NoIndex", True),
        ("", "otherbot: nofollow, noindex", False),
        ("", "otherbot: nofollow\nnoindex", True),
        ("", "crawlerd: noindex", True),
    ],
)
def test_noindex(meta, header, noindex):
    assert parse(meta + "<p>x", x_robots_tag=header).noindex is noindex


def test_a_bom_outranks_the_header():
    assert parse("<p>café".encode("utf-8-sig"), "text/html; charset=iso-8859-1").text == "café"


@pytest.mark.parametrize("declared", ["", "application/octet-stream", "text/plain", "image/png"])
def test_mislabelled_html_is_read(declared):
    assert parse("<!DOCTYPE html><title>T</title><p>x", declared).title == "T"


def test_binary_labelled_as_html_is_not_text():
    with pytest.raises(ParseError, match="no parser"):
        parse(bytes(range(256)) * 8)


def test_charset_cases(monkeypatch):
    """Most cases are ASCII, so this looks at the encoding chosen, not at the text."""
    chosen, real = [], base.html_to_unicode
    monkeypatch.setattr(base, "html_to_unicode", lambda *a, **k: chosen.append(real(*a, **k)) or chosen[-1])
    cases = data_rows("charset/cases.jsonl")
    for case in cases:  # A byte above 127 that is not UTF-8 makes "nothing declared" mean windows-1252.
        base.text_of(
            Content("http://a.test/", base64.b64decode(case["html_b64"]) + b" caf\xe9 ", "text/html")
        )
    right = [
        resolve_encoding(got) == resolve_encoding(c["encoding"])
        for (got, _), c in zip(chosen, cases, strict=True)
    ]
    assert len(right) == 82
    assert sum(right) >= 75
