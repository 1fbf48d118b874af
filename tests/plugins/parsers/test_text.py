import pytest

from tests.support.parsing import parse


@pytest.mark.parametrize(
    ("text", "encoding", "label"),
    [
        ('Write <meta charset="koi8-r"> for café', "utf-8", "text/plain"),
        ('<?xml version="1.0" encoding="koi8-r"?> café', "utf-8", "text/plain"),
        ('Write <meta charset="utf-8"> for un café très léger', "cp1252", "text/plain"),
        ("привет <", "koi8-r", "text/plain; charset=koi8-r"),
        ("a < é", "utf-16", "text/plain"),
        ("café <meta", "utf-8-sig", "text/plain; charset=iso-8859-1"),
    ],
)
def test_decoding_ignores_what_the_text_quotes(text, encoding, label):
    assert parse(text.encode(encoding), label).text == text


def test_paragraphs_are_kept_whatever_ends_a_line():
    assert parse("a\r\nb\r\n\r\nc\r\rd\n", "text/plain").text == "a\nb\n\nc\n\nd"


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("text/markdown", "---\nkey: 1\n---\n# One #\n```\n# comment\n```\n\nC#\n---\n"),
        ("text/x-rst", "===\nOne\n===\n\ntext\n\n----\n\nC#\n~~~\n"),
    ],
)
def test_headings(label, text):
    assert parse(text, label).headings == ["One", "C#"]


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("# One\n\n# Two", "One"),
        ("```\n# comment\n```\n\nOne\n===", "One"),
        ("No heading.", "page"),
        ("---\ntitle: One # why\n---\n# Two", "One"),
        ("\ufeff---\r\nTitle: 'It''s: #1'\r\n...\r\n", "It's: #1"),
        ('+++\ndate = 2024\ntitle = "A \\"b\\""\n+++\n# Two', 'A "b"'),
        ("---\ntitle: >-\n  One and\n  two\nkey: 1\n---", "One and two"),
        ("---\n# comment\ntitle:\nseo:\n  title: Inner\n---\n## One", "One"),
        ("---\n# One\n---\ntext", "One"),
        ("# One\n\ntitle: Two", "One"),
        ("# [One](http://a.test/) [![build](b.svg)](http://b.test/)", "One"),
        ("# **The** `a_*b*` _of_ snake_case_name &amp; \\* {#id}", "The a_*b* of snake_case_name & *"),
        ("# __init__ and Vec<T>", "__init__ and Vec<T>"),
        ("<h1 align=center>Proj</h1>\n\n## Install", "Proj"),
        (
            "<div>\n    <H1>\n<img src=a.png>\nA<br>b[i][j] &amp; c\n</H1></div>\n\n## Install",
            "A b[i][j] & c",
        ),
        ("<p><h1><img src=a.png></h1></p>\n\n# One", "One"),
        ("Write `<h1>not</h1>`:\n\n    <h1>not</h1>\n\n```\n<h1>not</h1>\n<!--\n```\n# One", "One"),
        ("<!--\n\n# not\n```\n-->\nOne\n===", "One"),
        ("text <!--\nnot\n-->\n# One <!-- omit -->", "One"),
        # In CommonMark, a heading ends the paragraph before the comment closes.
        ("text <!--\n# One\n-->", "One"),
        ("> # Quoted\n\n- # Listed\n\n# One", "One"),
        ("<h1>\n\nOne\n\n</h1>\n\n# Two", "One"),
        ("<h1>One<h1>\n\nSome text.\n\n## Two", "One"),
        ("<h1 align=center>One\n\nSome text.\n\n## Two", "One"),
        ("<H2>One\n\nSome text.", "One"),
        ("<div><meta charset=koi8-r></div></html>\n\n# Café", "Café"),
        ("# [One][a] [![build][b]][a]\n\n[a]: /a\n[b]: /b.svg", "One"),
        ("\0\x01\n\n# One", "One"),
        ("A lone <!--\n\n# `<!--` and `-->`", "<!-- and -->"),
        ("# `a[i][j]`", "a[i][j]"),
        ('# The `<a href="x">` tag, `&amp;` and `` a`b ``', 'The <a href="x"> tag, &amp; and a`b'),
        ("# **The `x` *option*** of [`y`](y_(z))", "The x option of y"),
        ("# <code>x</code> is <b>bold</b>", "x is bold"),
        ("---\n\ntitle: One\n---\n# Two", "One"),
        ("---\n\n# comment\ntitle: One\n---\n# Two", "One"),
        ("---\n\n# One\n\nNote: text\n\n---\n# Two", "One"),
        ("---\ntitle: null\n---\n# One", "One"),
        ("---\ntitle: ~ # none\n---\n# One", "One"),
        ("---\ntitle: 'null'\n---\n# One", "null"),
        ("---\ntitle:\n  en: A\n  de: B\n---\n# One", "One"),
        ("---\ntitle: {en: A}\n---\n# One", "One"),
        ("---\ntitle:\n  - A\n---\n# One", "One"),
        ("---\ntitle:\n  One and\n  two\n---", "One and two"),
        ("---\ntitle: >\n  One: #2\n---", "One: #2"),
        ('+++\ndate = 2024\n[extra]\ntitle = "Inner"\n+++\n# One', "One"),
        ('+++\ntitle = "One"\n[extra]\ntitle = "Inner"\n+++', "One"),
        ("+++\ntitle = broken\n+++\n# One", "One"),
        pytest.param('+++\ntitle = "One"\na = [' + "1,\n" * 5000 + "]\n+++", "One", id="long-toml"),
        pytest.param("+++\na = " + "[" * 5000 + "\n+++\n# One", "One", id="deep-toml"),
    ],
)
def test_a_markdown_title_is_that_of_the_front_matter_or_the_first_heading(text, title):
    assert parse(text, "text/markdown").title == title


def test_the_end_of_a_very_long_markdown_page_is_plain_text():
    found = parse("# One\n\n" + "word " * 200_000 + "\n\n# <b>Two", "text/markdown")
    assert found.headings == ["One"]
    assert found.markdown.endswith("word\n\n\\# \\<b>Two")


def test_a_restructured_text_title_is_the_first_heading():
    assert parse("===\nOne\n===\n\nTwo\n---\n", "text/x-rst").title == "One"
