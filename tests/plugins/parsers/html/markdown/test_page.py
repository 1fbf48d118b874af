import html
import random

import pytest
import turbohtml
from markdown_it import MarkdownIt

from crawlerd.model.records import Content
from crawlerd.plugins.parsers.html.markdown.page import page_markdown
from crawlerd.settings.schema import Site

READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
READER.validateLink = lambda url: True  # The writer must not rely on a careful reader.
URL = "http://a.test/dir/page"


def markdown(body):
    content = Content(URL, body.encode(), "text/html", {"content-type": "text/html; charset=utf-8"})
    return page_markdown(content, Site(URL, main="body"))


CASES = {
    "permalink": ('<h2><a href="#a">A #</a><a href="#a">¶</a></h2>', "## A \\#"),
    "edit-link": ('<h2>A<span>[<a href="?edit">edit</a>]</span></h2>', "## A"),
    "links": (
        '<base href="/b/"><a href="x (1)#f">a</a> <img src="//c.test/i" alt="[i]">',
        "[a](http://a.test/b/x%20\\(1\\)#f) ![\\[i\\]](http://c.test/i)",
    ),
    "harmful-links": (
        '<a href=" Java\tScript:x()">a</a> <a href="file:///etc/x">b</a> <img src="data:,x" alt=c>',
        "a b c",
    ),
    "no-password": ('<a href="http://u:p@b.test/">a</a>', "[a](http://b.test/)"),
    "link-around-blocks": (
        '<a href="/x"><h3>A</h3><p>b</p></a>',
        "### [A](http://a.test/x)\n\n[b](http://a.test/x)",
    ),
    "no-image-by-accident": ('Look!<a href="/x">a</a>', "Look\\![a](http://a.test/x)"),
    "emphasis": ("<b>a </b><b>b</b> <i>c</i> x<i>(d)</i>y <del>e</del>", "**a b** *c* x(d)y ~~e~~"),
    "code-spans": ("<code>a</code><tt><i>`b</i></tt>", "``a`b``"),
    "marks-are-escaped": ("<p>1. a_b _c_ &lt;i> &amp;lt;<br># d", "1\\. a_b \\_c\\_ \\<i> \\&lt;  \n\\# d"),
    "raised": ("10<sup>3</sup> 2<sup>n</sup> 1<sup>st</sup> H<sub>2</sub>O", "10³ 2^n 1st H₂O"),
    "soft-hyphen": ("Garten&shy;schlauch", "Gartenschlauch"),
    "quote": ("<blockquote><p>a<p>b</blockquote>", "> a\n>\n> b"),
    "nested-lists": (
        "<ol start=9><li>a<ul><li>b</ul><li><p>c<pre>d\n e</pre></ol>",
        "9. a\n   - b\n\n10. c\n\n    ```\n    d\n     e\n    ```",
    ),
    "list-after-its-item": ("<ul><li>a</li><ul><li>b</ul></ul>", "- a\n  - b"),
    "two-numbered-lists": ("<ol><li>a</ol><ol><li>b</ol>", "1. a\n\n1) b"),
    "definitions": ("<dl><dt>a<dd>b<dl><dt>c<dd>d</dl></dl>", "- a\n\n  b\n\n  - c\n\n    d"),
    "fence-in-code": ('<pre><code class="language-md">```\n&lt;b></code></pre>', "````md\n```\n<b>\n````"),
    "language-of-wrapper": ('<div class="highlight-c"><div><pre>a<br>b</pre></div></div>', "```c\na\nb\n```"),
    "language-of-prose": ('<div class="lang-en"><p>a<pre>b</pre></div>', "a\n\n```\nb\n```"),
    "gutter-in-lines": (
        '<pre><span class="linenos">1</span>a\n<span class="linenos">2</span>7</pre>',
        "```\na\n7\n```",
    ),
    "gutter-in-a-cell": ("<table><tr><td><pre>1\n2</pre><td><pre>a\n b</pre></table>", "```\na\n b\n```"),
    "gutter-in-rows": (
        '<table><tr><td class="line-number">1<td>a<tr><td class="line-number">2<td> b</table>',
        "```\na\n b\n```",
    ),
    "spans": (
        "<table><tr><th rowspan=2>k<th colspan=2>v<tr><th>x<th>y"
        "<tr><td rowspan=2>a<td>1<td>2<tr><td colspan=2>3</table>",
        "| k | v / x | v / y |\n| --- | --- | --- |\n| a | 1 | 2 |\n| a | 3 |  |",
    ),
    "blocks-in-cells": (
        "<table><caption>T</caption><tr><td><p>a<p>b<td><ul><li>c<li>d</ul><tr><td><code>e|f</code><td>g<br>h</table>",
        "T\n\n|  |  |\n| --- | --- |\n| a b | • c • d |\n| `e\\|f` | g h |",
    ),
    "lines-of-code-in-a-cell": (
        "<table><tr><th>k<th>v<tr><td>a<td><pre>b\nc</pre></table>",
        "- k:\n\n  a\n\n  v:\n\n  ```\n  b\n  c\n  ```",
    ),
    "one-column": ("<table><tr><th>k<tr><td>a<tr><td>b</table>", "k\n\n- a\n- b"),
    "layout-table": ("<table><tr><td><h1>A</h1><td>b<tr><td>c<td>d</table>", "# A\n\nb\n\nc\n\nd"),
    "note-in-a-table": ("<table><tr><td rowspan=2><th>Tip<tr><td>a</table>", "Tip\n\na"),
}


@pytest.mark.parametrize(("body", "expected"), CASES.values(), ids=CASES)
def test_markdown(body, expected):
    assert markdown(body) == expected


@pytest.mark.parametrize(
    "body",
    [
        "<blockquote>" * 400 + "word",
        "<ul><li>" * 200 + "word",
        "<table><tr>" + "<td colspan=999 rowspan=0>word" * 300 + "<tr><td>a<td>b" * 300,
    ],
    ids=["quotes", "lists", "spans"],
)
def test_nesting_and_spans_do_not_multiply_the_size(body):
    written = markdown(body)
    assert "word" in written
    assert len(written) < len(body)


def test_a_reader_of_the_markdown_sees_the_pages_text_and_nothing_else():
    tags = "b i s code p br ul ol li blockquote h2 pre dl dt dd div".split()  # noqa: SIM905
    texts = [
        *"*_`~[]()!\\|#-+=>:& \n.aé$",
        "<b>",
        "1.",
        "amp;",
        "```",
        "---",
        "    ",
        "](javascript:x)",
        "\r",
    ]
    pieces = [
        *(f"<{tag}>" for tag in tags),
        *(f"</{tag}>" for tag in (*tags, "a")),
        '<a href="/x">',
        *(html.escape(text).replace("\r", "&#13;") for text in texts * 2),
    ]
    generator = random.Random(15)
    for number in range(1500):
        body = "".join(generator.choices(pieces, k=14))
        if number % 5 == 0:
            body = "<table><tr><th>k<th>v<tr><td>x<td>" + body.replace("<ul>", "").replace("<li>", "")
            body = body.replace("<dt>", "").replace("<pre>", "")
        written = markdown(body)
        tokens = [each for token in READER.parse(written) for each in (token, *(token.children or ()))]
        assert not {"html_block", "html_inline", "image"} & {token.type for token in tokens}, body
        assert {token.attrs["href"] for token in tokens if token.type == "link_open"} <= {"http://a.test/x"}
        seen = turbohtml.parse(READER.render(written)).text
        assert "".join(seen.split()) == "".join(turbohtml.parse(body).text.split()), (body, written)
