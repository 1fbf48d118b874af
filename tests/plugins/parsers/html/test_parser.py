import json
import subprocess
import sys
from pathlib import Path

import pytest

from crawlerd.model.records import Content
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.base import ParseError
from crawlerd.plugins.parsers.html.parser import HtmlParser
from crawlerd.settings.schema import Parsing, Settings
from tests.support.parsing import parse
from tests.support.web import Reply


def links(body):
    return [(link.url.removeprefix("http://a.test"), link.anchor) for link in parse(body).outlinks]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        pytest.param(
            "<p>one</p><div>two<br>three</div><table><td>four<td>five",
            "one\n\ntwo\nthree\n\nfour five",
            id="blocks",
        ),
        pytest.param("<p>un<b>bro</b>ken", "unbroken", id="inline"),
        pytest.param(
            "<title>t</title><style>s{}</style>a<script>b()</script><!-- c --> d", "a d", id="hidden"
        ),
        pytest.param(
            '<?xml version="1.0" encoding="utf-8"?><html><p>é</p></html>', "é", id="xml-declaration"
        ),
        pytest.param("<p>one\0 two", "one two", id="nul"),
        pytest.param("<html><body>in</body></html> after", "in after", id="after-the-end"),
        pytest.param("<b><i>" * 4000 + "de<u>ep<p>&lt;er<script>x</script>", "deep\n\n<er", id="deep"),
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
            '<frameset><frame src="f"></frameset><noframes><a href="n">N</a></noframes>',
            [("/dir/f", "")],
            id="frames",
        ),
        pytest.param('<iframe src="i"></iframe>', [("/dir/i", "")], id="iframe"),
        pytest.param("""<meta http-equiv="Refresh" content="0; URL='/new'">""", [("/new", "")], id="refresh"),
        pytest.param('<a rel="noopener NoFollow" href="a">A</a>', [], id="rel-nofollow"),
        pytest.param(
            '<meta name="ROBOTS" content="index, nofollow"><a href="a">A</a>', [], id="meta-nofollow"
        ),
    ],
)
def test_links(body, expected):
    assert links(body) == expected


@pytest.mark.parametrize("inside", ["y" * 10_000, f"<img alt={'y' * 10_000}>"], ids=["text", "alt"])
def test_nested_links_do_not_each_copy_one_long_text(inside):
    body = "<a href=x><object>" * 8 + inside
    found = HtmlParser(Context()).parse(Content("http://a.test/", body.encode(), "text/html"))
    assert len(found.outlinks) == 8
    assert 990 <= max(len(link.anchor) for link in found.outlinks) <= 1000


def test_code_keeps_its_lines():
    body = "<p>Run</p><pre>if a:\n    b<br>c<div>\nd</div><div>e</div></pre>"
    assert parse(body).text == "Run\n\nif a:\n    b\nc\nd\ne"


def test_a_page_without_a_title_takes_its_first_heading():
    assert parse("<h1><img></h1><h2>First <b>one</b></h2><h1>Second</h1>").title == "First one"


def test_metatags_by_name_or_property():
    found = parse('<meta property="description" content="a  b"><meta name="Keywords" content="c">')
    assert found.metadata == {"metatag.description": "a b", "metatag.keywords": "c"}


def test_without_the_content_filter_the_text_is_the_whole_page():
    parser = HtmlParser(Context(Settings(parse=Parsing(filters=()))))
    found = parser.parse(Content("http://a.test/", b"<nav>Menu</nav><main>Text</main>", "text/html"))
    assert (found.text, found.other_text, found.content_links) == ("Menu\n\nText", "", None)


def test_making_the_plugins_does_not_load_turbohtml():
    code = (
        "import sys; from crawlerd.plugins import loading, setup;"
        "setup.check_plugins(loading.Context()); print('turbohtml' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


@pytest.mark.slow
def test_the_guides_filter_gets_a_whole_tree_after_content(crawler, site):
    guide = (Path(__file__).parents[4] / "docs" / "plugins.md").read_text()
    code = guide.split("## Parse filters")[1].split("```python")[1].split("```")[0]
    crawler.install_plugin("parse_filters", "videos", f"{code}\nPlugin = Videos")
    crawler.settings["parse.filters"] = ["metadata", "fields", "content", "videos"]
    crawler.settings["plugin.videos.selector"] = "body > aside > video, body > main > video"
    site.add("/", Reply("<aside><video src=a></video></aside><main>Text<video src=b></video></main>"))
    crawler.cli("crawl", site.url("/"))
    (row,) = map(json.loads, crawler.cli("export").stdout.splitlines())
    assert (row["text"], row["fields"]) == ("Text", {"videos": ["a", "b"]})
