import pytest

from tests.support.documents import markdown, part, relations, word
from tests.support.parsing import parse


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(text, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{run(text)}</w:p>"


BOX = f"<w:txbxContent>{paragraph('box')}</w:txbxContent>"
SYMBOL = '<w:rFonts w:ascii="Symbol" w:hAnsi="Symbol"/>'
RAISED = '<w:vertAlign w:val="superscript"/>'


@pytest.mark.parametrize(
    ("inner", "text"),
    [
        pytest.param(
            "<w:r><wp14:pctWidth>00</wp14:pctWidth></w:r>" + run("Budget"), "Budget", id="drawing-size"
        ),
        pytest.param(
            run("a") + f"<w:moveFrom>{run('b')}</w:moveFrom><w:ins>{run('c')}</w:ins>", "ac", id="changes"
        ),
        pytest.param(run("a") + run("b", "<w:vanish/>"), "a", id="hidden"),
        pytest.param(run("zeppelin") + run("1", RAISED), "zeppelin 1", id="typed-footnote-mark"),
        pytest.param(run("km") + run("2", RAISED), "km2", id="exponent"),
        pytest.param(
            run("e") + "<w:r><w:noBreakHyphen/></w:r>" + run("ma") + "<w:r><w:softHyphen/></w:r>" + run("il"),
            "e-mail",
            id="hyphens",
        ),
        pytest.param(
            f"{run('wo')}<w:r><mc:AlternateContent><mc:Choice Requires='wps'><w:drawing>{BOX}</w:drawing></mc:Choice>"
            f"<mc:Fallback><w:pict>{BOX}</w:pict></mc:Fallback></mc:AlternateContent></w:r>{run('rd')}",
            "word\n\nbox",
            id="text-box",
        ),
        pytest.param(
            run("50 ") + '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>' + run("g"), "50 µg", id="symbol"
        ),
        pytest.param(run("50 ") + run("m", SYMBOL) + run("g"), "50 µg", id="letter-in-symbol-font"),
        pytest.param(run("\uf0b3\uf061\uf0f2", SYMBOL), "≥α∫", id="private-use-in-symbol-font"),
        pytest.param(
            f"<w:r><w:ruby><w:rt>{run('と')}</w:rt><w:rubyBase>{run('図')}</w:rubyBase></w:ruby></w:r>{run('書館')}",
            "図書館",
            id="ruby",
        ),
        pytest.param(run("R & D"), "R D", id="bad-xml"),
    ],
)
def test_text(inner, text):
    assert parse(word(f"<w:p>{inner}</w:p>"), "").text == text


@pytest.mark.parametrize(
    ("denominator", "tex"), [("2", "2"), ("&lt;b>[a](b)", "< b>[a] (b)")], ids=["plain", "like-markup"]
)
def test_an_equation_is_tex_once(denominator, tex):
    fraction = (
        f"<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>{denominator}</m:t></m:r></m:den></m:f>"
    )
    found = parse(word(f"<w:p>{run('Take ')}<m:oMath>{fraction}</m:oMath></w:p>"), "")
    assert found.markdown == f"Take $\\frac{{1}}{{{tex}}}$"
    assert found.text.count("\\frac{1}") == 1


def test_properties_notes_and_margins():
    core = (
        "<core><title>Plan</title><creator>Ann</creator><language>de-de</language><description>Short</description>"
        "<created>2020-01-01T00:00:00Z</created><modified>2020-01-02T00:00:00Z</modified></core>"
    )
    files = {
        "docProps/core.xml": core,
        "word/footnotes.xml": part("w:footnotes", f'<w:footnote w:id="2">{paragraph("note")}</w:footnote>'),
        "word/header1.xml": part("w:hdr", paragraph("top")),
        "word/header2.xml": part("w:hdr", paragraph("top")),
    }
    found = parse(word(f'<w:p>{run("body")}<w:r><w:footnoteReference w:id="2"/></w:r></w:p>', files), "")
    assert found.markdown == "body\\[1\\]\n\n\\[1\\] note"
    assert (found.text, found.other_text) == ("body\n\nnote", "top")
    assert (found.title, found.author, found.language, found.description) == ("Plan", "Ann", "de-DE", "Short")
    assert (found.published_at, found.modified_at) == (1577836800, 1577923200)


def test_headings_and_lists_come_from_styles():
    files = {
        "word/styles.xml": part(
            "w:styles",
            '<w:style w:styleId="berschrift2"><w:name w:val="heading 2"/></w:style>'
            '<w:style w:styleId="Mine"><w:basedOn w:val="berschrift2"/></w:style>',
        ),
        "word/numbering.xml": part(
            "w:numbering",
            '<w:abstractNum w:abstractNumId="7"><w:lvl w:ilvl="0"><w:numFmt w:val="decimal"/></w:lvl></w:abstractNum>'
            '<w:num w:numId="1"><w:abstractNumId w:val="7"/></w:num>',
        ),
    }
    item = '<w:numPr><w:ilvl w:val="{}"/><w:numId w:val="1"/></w:numPr>'
    items = [paragraph(text, item.format(level)) for text, level in [("a", 0), ("b", 1), ("c", 0)]]
    body = word(paragraph("Plan", '<w:pStyle w:val="Mine"/>') + "".join(items), files)
    assert parse(body, "").headings == ["Plan"]
    assert markdown(body) == "## Plan\n\n1. a\n\n   - b\n2. c"


def test_links_have_anchors():
    step = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'
    field = '<w:r><w:instrText>HYPERLINK "http://c.test/"</w:instrText></w:r>'
    body = word(
        f'<w:p><w:hyperlink r:id="a">{run("fir")}{run("st")}</w:hyperlink>{step.format("begin")}{field}'
        f"{step.format('separate')}{run('second')}{step.format('end')}{run(' end')}</w:p>",
        {"word/_rels/document.xml.rels": relations(a=("hyperlink", "b.pdf"))},
    )
    links = [(link.url, link.anchor) for link in parse(body, "").outlinks]
    assert links == [("http://a.test/dir/b.pdf", "first"), ("http://c.test/", "second")]
