import html
import random

import pytest
import turbohtml
from markdown_it import MarkdownIt

from crawlerd.model.records import Content, Parse
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.html.markdown.convert import append_markdown
from crawlerd.plugins.parsers.html.parser import HtmlParser
from crawlerd.settings.file import from_table

READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
READER.validateLink = lambda url: True  # The writer must not rely on a careful reader.
URL = "http://a.test/dir/page"


PARSER = HtmlParser(Context(from_table({"sites": [{"url": "http://a.test/", "main": "body"}]})))


def parsed(body):
    return PARSER.parse(
        Content(URL, body.encode(), "text/html", {"content-type": "text/html; charset=utf-8"})
    )


def markdown(body):
    return parsed(body).markdown


CASES = {
    "permalink": ('<h2><a href="#a">A #</a><a href="#a">¶</a></h2>', "## A \\#"),
    "edit-link": ('<h2>A<span>[<a href="?edit">edit</a>]</span></h2>', "## A"),
    "links": (
        '<base href="/b/"><a href="x (1)#f">a</a> <img src="//c.test/i" alt="[i]">',
        "[a](http://a.test/b/x%20(1)#f) ![\\[i\\]](http://c.test/i)",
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
    "emphasis": ("<b>a </b><b>b</b> <i>c</i> x<i>(d)</i>y <del>e</del>", "**a** **b** *c* x(d)y ~~e~~"),
    "emphasis-outside-ascii": (
        "<b>café <i>crème</i></b>, <i>don’t</i> “<i>go</i>” <b>図書</b>館",
        "**café *crème***, *don’t* “*go*” **図書**館",
    ),
    "quoted-emphasis": (
        '<i>é</i> <code>&lt;em>a&lt;/em></code> &lt;em>b&lt;/em> <img src=/i alt="<em>c</em>">',
        "*é* `<em>a</em>` \\<em>b\\</em> ![\\<em>c\\</em>](http://a.test/i)",
    ),
    "code-spans": ("<code>a</code><tt><i>`b</i></tt>", "`a` `` `b ``"),
    "marks-are-escaped": ("<p>1. a_b _c_ &lt;i> &amp;lt;<br># d", "1\\. a_b \\_c\\_ \\<i> \\&lt;  \n\\# d"),
    "raised": ("10<sup>3</sup> 2<sup>n</sup> 1<sup>st</sup> H<sub>2</sub>O", "10³ 2^n 1st H₂O"),
    "empty-lines": ("<p><br>a<br> <br><br>b<br>c<br><br>", "a\n\nb  \nc"),
    "empty-line-after-emphasis": ("<b>a<br></b><br>b", "**a**\n\nb"),
    "soft-hyphen": ("Garten&shy;schlauch", "Gartenschlauch"),
    "quote": ("<blockquote><p>a<p>b</blockquote>", "> a\n>\n> b"),
    "nested-lists": (
        "<ol start=9><li>a<ul><li>b</ul><li><p>c<pre>d\n e</pre></ol>",
        "9. a\n   - b\n10. c\n    ```\n    d\n     e\n    ```",
    ),
    "list-after-its-item": ("<ul><li>a</li><ul><li>b</ul></ul>", "- a\n  - b"),
    "two-numbered-lists": ("<ol><li>a</ol><ol><li>b</ol>", "1. a\n1) b"),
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
        "T\n\n|  |  |\n| --- | --- |\n| a b | * c * d |\n| `e\\|f` | g h |",
    ),
    "lines-of-code-in-a-cell": (
        "<table><tr><th>k<th>v<tr><td>a<td><pre>b\nc</pre></table>",
        "- k:\n\n  a\n\n  v:\n\n  ```\n  b\n  c\n  ```",
    ),
    "one-column": ("<table><tr><th>k<tr><td>a<tr><td>b</table>", "k\n\n- a\n- b"),
    "layout-table": ("<table><tr><td><h1>A</h1><td>b<tr><td>c<td>d</table>", "# A\n\nb\n\nc\n\nd"),
    "note-in-a-table": ("<table><tr><td rowspan=2><th>Tip<tr><td>a</table>", "Tip\n\na"),
    "ragged-rows": (
        "<table><tr><th>k<td>a<tr><th>l<td>b<td>c</table>",
        "|  |  |  |\n| --- | --- | --- |\n| k | a |  |\n| l | b | c |",
    ),
    "aria-table": (
        "<div role=table><div role=row><span role=columnheader>k</span><span role=columnheader>v</span></div>"
        "<div role=row><span role=cell>a</span><span role=cell>b</span></div></div>",
        "| k | v |\n| --- | --- |\n| a | b |",
    ),
    "grid-of-cells": (
        '<div class="a-table"><div class="header">k</div><div class="header">v</div><div>a</div><div>b</div></div>',
        "| k | v |\n| --- | --- |\n| a | b |",
    ),
    "text-beside-the-cells": (
        "<div role=table>note<div role=row><div role=cell>a</div><div role=cell>b</div></div>"
        "<div role=row><div role=cell>c</div><div role=cell>d</div></div></div>",
        "note\n\na\n\nb\n\nc\n\nd",
    ),
    "version": ("<p>3.6 <p>3. a", "3.6\n\n3\\. a"),
    "list-of-sections": ("<ul><li><h2>A</h2><ul><li><h3>B</h3>b</ul></ul>", "## A\n\n### B\n\nb"),
    "definitions-in-a-row": ("<dl><dt>a<dd>b</dl> <dl><dt>c<dd>d</dl>", "- a\n\n  b\n\n- c\n\n  d"),
    "numbered-data-is-no-code": (
        "<table><tr><td>1<td>Ann<tr><td>2<td>Bob</table>",
        "|  |  |\n| --- | --- |\n| 1 | Ann |\n| 2 | Bob |",
    ),
    "codes-are-no-gutter": (
        "<table><tr><td>64<td><code>a b</code><tr><td>65<td><code>c</code></table>",
        "|  |  |\n| --- | --- |\n| 64 | `a b` |\n| 65 | `c` |",
    ),
    "constants-are-no-code": (
        "<table><tr><td>1<td><code>EPERM</code><tr><td>2<td><code>ENOENT</code></table>",
        "|  |  |\n| --- | --- |\n| 1 | `EPERM` |\n| 2 | `ENOENT` |",
    ),
    "data-beside-a-gutter": (
        "<table><tr><td class=lineno>1<td>404<td>a<tr><td class=lineno>2<td>7731<td>b</table>",
        "|  |  |  |\n| --- | --- | --- |\n| 1 | 404 | a |\n| 2 | 7731 | b |",
    ),
    "lines-from-one": (
        "<table><tr><td>1<td><code>a = 1</code><tr><td>2<td><code>b</code></table>",
        "```\na = 1\nb\n```",
    ),
    "backtick-before-code": (
        "<h2>A</h2><p><b>b</b> <code>c</code></p>Type `<tt>ls</tt>' <i>now</i>",
        "## A\n\n**b** `c`\n\nType \\`ls' *now*",
    ),
    "backtick-before-wrapped-code": (
        "<h2>A</h2><p><b>b</b> <code>c</code><p><span>`</span><span><code>ls</code></span>",
        "## A\n\n**b** `c`\n\n\\` `ls`",
    ),
    "caption-beside-a-formula": (
        "<div><span aria-hidden=true>Figure 1</span> <math><mi>z</mi></math></div>",
        "Figure 1 $z$",
    ),
    "quoted-tag-beside-tex": ("&lt;/em> $a_*$", "\\</em> $a_*$"),
    "tex-with-marks": ("$a&lt;b$, $a*b$ and $[0,1]$", "$a< b$, $a*b$ and $[0,1]$"),
    "gutter-without-pre": (
        '<table><tr><td class="gutter"><div>1</div><div>2</div><td><div><div><code>if</code> a:</div>'
        "<div><code>&nbsp;&nbsp;</code>b</div></div></table>",
        "```\nif a:\n  b\n```",
    ),
    "unnamed-gutter": ("<table><tr><td>9<br>10<td>a<br>&nbsp;b</table>", "```\na\n b\n```"),
    "gutter-drawn-by-styles": (
        "<table><tr><td data-line-number=1><td>a<tr><td data-line-number=2><td>\n"
        "<tr><td data-line-number=3><td>  <b>b</b></table>",
        "```\na\n\n  b\n```",
    ),
    "link-in-code": ('<code><a href="#b c" title="t">a</a></code>', "[`a`](http://a.test/dir/page#b%20c)"),
    "deletion-in-a-word": ("<del>$10</del>$8 x<del>(a)</del>y", "~~$10~~ $8 x ~~(a)~~ y"),
    "tag-in-code": ("<code>&lt;/em></code> <i>a</i>", "`</em>` *a*"),
    "no-tag-by-a-hidden-mark": ("&lt;&shy;script>", "\\<script>"),
    "ruby": ("<ruby>図<rt>と</rt>書<rp>(</rp><rt>しょ</rt></ruby>", "図書(としょ)"),
    "bare-urls": (
        "http://b.test/~u/_x, (http://b.test/a) <code>http://b.test/~u</code>",
        "[http://b.test/\\~u/\\_x](http://b.test/~u/_x), (http://b.test/a) `http://b.test/~u`",
    ),
    "tex-in-prose": (
        r"$$x_{1}$$, \(a_1 * b\), $c^*$ and \[d \\[2pt] e\]",
        r"$$x_{1}$$, $a_1 * b$, $c^*$ and $$d \\[2pt] e$$",
    ),
    "prices-are-no-tex": ("$5 for *a_, $6 for b*", "$5 for \\*a\\_, $6 for b\\*"),
    "tex-is-no-markup": ("$$&lt;b x=`>[a](javascript:b)$$", "$$< b x='>[a] (javascript:b)$$"),
    "tabs": (
        "<div role=tablist><button role=tab aria-controls=p>A</button><button role=tab id=t>B</button></div>"
        "<div role=tabpanel aria-labelledby=t hidden>b</div><div role=tabpanel id=p>a</div>",
        "**B**\n\nb\n\n**A**\n\na",
    ),
    "tabs-in-order": (
        "<ul><li role=tab>A<li role=tab>B</ul><div role=tabpanel>a</div><div role=tabpanel>b</div>",
        "**A**\n\na\n\n**B**\n\nb",
    ),
    "tabs-without-scripts": (
        "<input type=radio><input type=radio><div><label>A</label><label>B</label></div>"
        "<div><div>a</div><div>b</div></div>",
        "**A**\n\na\n\n**B**\n\nb",
    ),
}


@pytest.mark.parametrize(("body", "expected"), CASES.values(), ids=CASES)
def test_markdown(body, expected):
    assert markdown(body) == expected


HALF_CUBE = "<mfrac><mn>1</mn><mn>2</mn></mfrac><msup><mi>x</mi><mn>3</mn></msup>"
TEX = r"\frac{1}{2}x^{3}"
ANNOTATED = f'<math><semantics><mrow>{HALF_CUBE}</mrow><annotation encoding="application/x-tex">{TEX}</math>'


@pytest.mark.parametrize(
    ("body", "tex"),
    [
        (f"<math>{HALF_CUBE}</math>", TEX),
        ("<math><mn>3</mn><mspace width=1em /><mn>4</mn></math>", r"3\;4"),
        ("<math><mfrac linethickness=0px><mi>n</mi><mi>k</mi></mfrac></math>", r"{n \atop k}"),
        (
            "<math><mmultiscripts><mi>C</mi><mn>2</mn><none/><mprescripts/><none/><mn>14</mn></mmultiscripts></math>",
            "{}^{14}{C}_{2}",
        ),
        (f'<span><span>{ANNOTATED}</span><span aria-hidden="true"><span>2</span>1x3</span></span>', TEX),
        (
            f'<span><span style="display:none">{ANNOTATED}</span><img aria-hidden="true" src=a alt=b></span>',
            TEX,
        ),
        (f'<span class="MathJax"><math>{HALF_CUBE}</math></span><script type="math/tex">{TEX}</script>', TEX),
        (
            "<math><mroot><mi>a</mi><mn>3</mn></mroot><mo>&lt;</mo><mover><mi>b</mi><mo>→</mo></mover></math>",
            r"\sqrt[3]{a}<\vec{b}",
        ),
        (
            "<math><mtable><mtr><mtd><mn>1</mn></mtd><mtd><mn>2</mn></mtd></mtr></mtable></math>",
            r"\begin{matrix} 1 & 2 \end{matrix}",
        ),
    ],
)
def test_a_formula_is_tex_once(body, tex):
    parse = parsed(f"<p>So {body} holds.")
    assert parse.text == f"So ${tex}$ holds."
    assert parse.markdown == parse.text.replace("<", "< ")


def test_nodes_are_appended_without_those_left_out_and_the_tree_stays():
    tree = turbohtml.parse("<p>a<b>ad</b>b</p><div><h2 id=c>C</h2><nav>d</nav></div>")
    before = tree.html
    parse = Parse(markdown="first")
    append_markdown(parse, URL, tree.select("p, div"), tree.select("b, nav"))
    assert (parse.markdown, parse.targets) == ("first\n\na b\n\n## C", [(4, "c")])
    assert tree.html == before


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


def test_a_long_base_does_not_multiply_the_size():
    written = markdown(f"<base href=/{'x' * 8000}/>" + "<a href=a>word</a> " * 20_000)
    assert written.count("word") == 20_000
    assert len(written) < 20_000_000


def letters(text):
    return "".join(text.split())


@pytest.mark.slow
def test_a_reader_of_the_markdown_sees_the_pages_text_and_nothing_else():
    tags = "b i s code p br ul ol li blockquote h2 pre dl dt dd div".split()  # noqa: SIM905
    texts = [
        *"*_`~[]()!\\|#-+=>:& \n.aé$",
        "<b>",
        "<em>",
        "</em>",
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
    pieces += ["<dt id=t>", "<h2 id=h>"]
    generator = random.Random(15)
    for number in range(1500):
        body = "".join(generator.choices(pieces, k=14))
        if number % 5 == 0:
            body = "<table><tr><th>k<th>v<tr><td>x<td>" + body.replace("<ul>", "").replace("<li>", "")
            body = body.replace("<dt>", "").replace("<dt id=t>", "").replace("<pre>", "")
        written = markdown(body)
        tokens = [each for token in READER.parse(written) for each in (token, *(token.children or ()))]
        assert not {"html_block", "html_inline", "image"} & {token.type for token in tokens}, body
        assert {token.attrs["href"] for token in tokens if token.type == "link_open"} <= {"http://a.test/x"}
        seen = turbohtml.parse(READER.render(written)).text
        assert letters(seen) == letters(turbohtml.parse(body).text), (body, written)
