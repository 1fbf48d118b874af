import random
from html import escape

import pytest
from markdown_it import MarkdownIt

from tests.support.documents import epub, markdown, xlsx

RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>|~#!-+=:&. ", "1", "a", "<b>", "&amp;", "---", "[a](b)"]


@pytest.mark.parametrize(
    "html",
    [
        "<p>{0}</p>",
        "<h2>{0}</h2>",
        "<p>{0}<br />{0}</p>",
        "<ul><li>{0}</li></ul>",
        '<p>{0}<a href="http://b.test/">{0}</a>{0}</p>',
        "<table><thead><tr><th>{0}</th></tr></thead></table>",
    ],
)
def test_text_stays_text(html):
    rng = random.Random(1)
    for _ in range(150):
        text = " ".join("".join(rng.choices(PIECES, k=rng.randint(1, 4))).split()) or "a"
        page = html.format(escape(text))
        assert RENDERER.render(markdown(epub({"a": page}))).replace("\n", "") == page


def test_only_safe_links_are_links():
    body = epub({"a": '<a href="javascript:alert(1)">a</a> <a href="http://u:p@b.test/a b#c">b</a>'})
    assert markdown(body) == "a [b](http://b.test/a%20b#c)"


def test_a_table_of_gaps_does_not_grow_with_its_area():
    letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    rows = "".join(f'<row><c r="{a}{b}1"><v>7</v></c></row>' for a in letters for b in letters)
    assert markdown(xlsx(rows)).split("\n\n") == ["# Costs", *["7"] * 676]


def test_an_exponent_is_no_digit_of_its_base():
    body = epub(
        {"a": "<p>10<sup>3</sup> <span>2</span><sup>−4</sup> 5<sup>1</sup><sup>2</sup> 1<sup>st</sup></p>"}
    )
    assert markdown(body) == "10^3 2^−4 5^12 1st"
