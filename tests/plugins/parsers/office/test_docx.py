import pytest

from tests.support.documents import markdown, part, relations, word
from tests.support.parsing import parse


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(text, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{run(text)}</w:p>"


BOX = f"<w:txbxContent>{paragraph('box')}</w:txbxContent>"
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
            run("e") + "<w:noBreakHyphen/>" + run("ma") + "<w:softHyphen/>" + run("il"),
            "e-mail",
            id="hyphens",
        ),
        pytest.param(
            f"{run('wo')}<mc:Choice>{BOX}</mc:Choice><mc:Fallback>{BOX}</mc:Fallback>{run('rd')}",
            "word\n\nbox",
            id="text-box",
        ),
    ],
)
def test_text(inner, text):
    assert parse(word(f"<w:p>{inner}</w:p>"), "").text == text


def test_properties_notes_and_margins():
    core = (
        "<core><title>Plan</title><creator>Ann</creator><language>de-de</language><description>Short</description>"
        "<created>2020-01-01T00:00:00Z</created><modified>2020-01-02T00:00:00Z</modified></core>"
    )
    files = {
        "docProps/core.xml": core,
        "word/footnotes.xml": part("w:footnotes", paragraph("note")),
        "word/header1.xml": part("w:hdr", paragraph("top")),
        "word/header2.xml": part("w:hdr", paragraph("top")),
    }
    found = parse(word(paragraph("body"), files), "")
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
    assert markdown(body) == "## Plan\n\n1. a\n   - b\n2. c"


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
