import pytest
from markdown_it import MarkdownIt

from crawlerd.model.records import Parse
from crawlerd.plugins.parsers.sections import sections_of
from tests.support.parsing import parse

URL = "http://a.test/dir/page"


def sections(body):
    return sections_of(parse(f"<main>{body}</main>"))


def outline(found):
    return [(section.link.removeprefix(URL), section.headings, section.markdown) for section in found]


@pytest.mark.parametrize(
    ("body", "fragment"),
    [
        ("<h2 id=x>B</h2>", "#x"),
        ("<section id=x><span id=y></span><header><h2>B</h2></header></section>", "#x"),
        ("<section id=x><span id=y></span><h2>B</h2></section>", "#x"),
        ("<a name=x></a>\n<h2>B</h2>", "#x"),
        ("<h2><span id=x>B</span></h2>", "#x"),
        ('<h2 id="f(a b)é">B</h2>', "#f(a%20b)%C3%A9"),
        ('<h2 id="page=2">A</h2><p>a</p><h2 id=x>B</h2>', "#x"),
        ("<div id=x>Other text.<h2>B</h2></div>", ""),
    ],
)
def test_the_link_opens_at_the_heading(body, fragment):
    last = sections(f"<p>Some text.</p>{body}")[-1]
    assert (last.link, last.headings) == (URL + fragment, ["B"])


def test_headings_and_terms_make_the_path():
    found = sections(
        "<h1 id=a>A <code>x_*</code> <a href=/l><i>*b</i></a></h1><pre># no heading</pre>"
        "<dl><dt id=c>class C<dd>c<dl><dt id=m>1. m()<dd><pre> code</pre></dl><p>more</dl><p>after<h2>D</h2>d"
    )
    top = "A x_* *b"
    assert outline(found) == [
        ("#a", [top], "# A `x_*` [*\\*b*](http://a.test/l)\n\n```\n# no heading\n```"),
        ("#c", [top, "class C"], "- class C\n\n  c"),
        ("#m", [top, "class C", "1. m()"], "- 1\\. m()\n  ```\n   code\n  ```"),
        ("#c", [top, "class C"], "more"),
        ("#a", [top], "after"),
        ("#a", [top, "D"], "## D\n\nd"),
    ]


def test_a_documents_pages_start_sections():
    stored = Parse(url=URL, markdown="# A\n\na\n\nb\n\n# C", targets=[(0, "page=1"), (4, "page=2")])
    stored.content_type = "application/pdf"
    assert outline(sections_of(stored)) == [
        ("#page=1", ["A"], "# A\n\na"),
        ("#page=2", ["A"], "b"),
        ("#page=2", ["C"], "# C"),
    ]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("<p>A word or two.</p>" * 500, "paragraph_open"),
        ("<p>" + "A word or two. " * 500, "paragraph_open"),
        ("<ul>" + "<li>A word or two." * 500, "bullet_list_open"),
        ("<pre>" + "A word or two.\n\n" * 500, "fence"),
        ("<table><tr><th>k<th>v" + "<tr><td>A word<td>or two." * 500, "table_open"),
    ],
    ids=["paragraphs", "sentences", "list", "code", "table"],
)
def test_a_long_section_is_cut_into_whole_blocks(body, kind):
    found = sections(body)
    assert max(len(section.markdown) for section in found) < 2100
    assert sum(section.markdown.count("two.") for section in found) == 500
    assert len({section.id for section in found}) == len(found) < 8
    reader = MarkdownIt().enable("table")
    assert {reader.parse(section.markdown)[0].type for section in found} == {kind}


def test_code_that_fits_stays_whole():
    code = "line\n\n" * 200 + "end"
    found = sections(f"<p>{'word ' * 300}<pre>{code}</pre>")
    assert found[1].markdown == f"```\n{code}\n```"


def test_an_id_changes_only_with_its_section():
    before = sections("<h2>A</h2>a<h2>B</h2>b")
    after = sections("<h2>New</h2>n<h2>A</h2>changed<h2>B</h2>b")
    assert [section.id in {each.id for each in before} for section in after] == [False, False, True]
