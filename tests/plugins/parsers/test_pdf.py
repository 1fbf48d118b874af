import pytest

from crawlerd.model.records import Content
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.pdf import PdfParser
from crawlerd.settings.file import from_table
from tests.support.parsing import parse


def links_of(uris, **settings):
    """Of a one-page PDF with a link to each URI. PDFium makes the table of offsets itself."""
    links = "".join(f"<</Subtype/Link/Rect[0 0 9 9]/A<</S/URI/URI({uri})>>>>" for uri in uris)
    body = (
        "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        "2 0 obj<</Type/Pages/Count 1/Kids[3 0 R]>>endobj\n"
        f"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Annots[{links}]>>endobj\n"
        "trailer<</Root 1 0 R>>\n%%EOF"
    )
    parser = PdfParser(Context(from_table(settings)))
    return [link.url for link in parser.parse(Content("http://a.test/", body.encode(), "")).outlinks]


def test_repeated_and_overlong_uris_are_dropped():
    longest = "http://a.test/".ljust(200, "x")
    uris = ["http://a.test/1", longest, "http://a.test/1", longest + "x"]
    assert links_of(uris, urls={"max_length": 200}) == ["http://a.test/1", longest]


def test_one_link_more_than_will_be_examined_is_kept_to_show_the_cut(monkeypatch):
    uris = [f"http://a.test/{number}" for number in range(10)]
    assert links_of(uris, parse={"max_outlinks": 3}) == uris  # The URL filters have yet to see them.
    monkeypatch.setattr("crawlerd.plugins.parsers.pdf.max_hrefs_examined", lambda limit: 2 * limit)
    assert links_of(uris, parse={"max_outlinks": 3}) == uris[:7]


def pdf(*pages, info="", annotations="", catalog="", glyphs=""):
    """Each page is a list of lines, each a height and a text. `glyphs` maps codes to Unicode."""
    cmap = f"begincmap {glyphs.count('<') // 2} beginbfchar {glyphs} endbfchar endcmap"
    objects = []
    for number, lines in enumerate(pages):
        stream = "".join(f"BT/F 10 Tf 72 {y} Td({text})Tj ET\n" for y, text in lines)
        objects.append(
            f"{10 + number} 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents {50 + number} 0 R"
            f"/Resources<</Font<</F 3 0 R>>>>/Annots[{annotations}]>>endobj\n"
            f"{50 + number} 0 obj<</Length {len(stream)}>>stream\n{stream}endstream endobj\n"
        )
    kids = " ".join(f"{10 + number} 0 R" for number in range(len(pages)))
    body = (
        f"%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R/Lang(en-GB)/Outlines<</First 5 0 R>>{catalog}>>endobj\n"
        f"2 0 obj<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>endobj\n"
        "3 0 obj<</Type/Font/Subtype/Type1/BaseFont/Helvetica/ToUnicode 6 0 R>>endobj\n"
        f"6 0 obj<</Length {len(cmap)}>>stream\n{cmap}\nendstream endobj\n"
        f"4 0 obj<<{info}>>endobj\n5 0 obj<</Title(Fruit)/Dest[10 0 R/Fit]>>endobj\n"
        f"{''.join(objects)}trailer<</Root 1 0 R/Info 4 0 R>>\n%%EOF"
    )
    return parse(body, "")


@pytest.mark.parametrize(
    ("above", "below", "text", "other_reading"),
    [
        ("a straw-", "berry", "a strawberry", "a straw berry"),
        ("a frost-", "resistant plant", "a frostresistant plant", "a frost resistant plant"),
        ("frost-resistant, frost-", "resistant", "frost-resistant, frost-resistant", "frostresistant"),
        ("Anglo-", "Saxon", "Anglo-Saxon", "AngloSaxon"),
    ],
)
def test_a_word_that_a_line_breaks_has_both_readings(above, below, text, other_reading):
    found = pdf([(500, above), (488, below)])
    assert (found.text, found.word_parts) == (text, [other_reading])


def test_paragraphs_run_on_across_pages_without_their_headers_and_footers():
    found = pdf(
        [(770, "Report"), (500, "One"), (488, "two."), (460, "A straw-"), (30, "Page 1")],
        [(770, "Report"), (600, "berry grew."), (30, "Page 2")],
    )
    assert (found.text, found.other_text) == ("One two.\n\nA strawberry grew.", "Report\n\nPage 1\n\nPage 2")


def test_a_footnote_mark_is_no_part_of_its_word():
    assert pdf([(500, "model3 zeppelin)Tj/F 6 Tf 4 Ts(1")]).text == "model3 zeppelin 1"


def test_properties_bookmarks_and_anchors():
    found = pdf(
        [(512, "above"), (500, "here"), (488, "below")],
        info="/Title(T)/Author(Ann)/Subject(Short)/CreationDate(D:20200101013000+01'30')/ModDate(D:2021)",
        annotations="<</Subtype/Link/Rect[70 497 99 510]/A<</S/URI/URI(http://b.test/)>>>>",
    )
    assert (found.title, found.author, found.description, found.language) == ("T", "Ann", "Short", "en-GB")
    assert (found.published_at, found.modified_at, found.headings) == (1577836800, 1609459200, ["Fruit"])
    assert [(link.url, link.anchor) for link in found.outlinks] == [("http://b.test/", "here")]


def test_markdown_has_headings_and_a_target_for_each_page():
    found = pdf([(600, "1.2 Fruit"), (500, "# <b>ripe</b>.")], [], [(500, "Fruit")])
    assert found.markdown == "# 1.2 Fruit\n\n\\# \\<b>ripe\\</b>.\n\nFruit"
    assert found.targets == [(0, "page=1"), (4, "page=3")]


def test_a_title_has_no_nul():
    assert pdf([(500, "a")], info="/Title<FEFF00540000>").title == "T"


@pytest.mark.parametrize(
    ("glyph", "codes", "word"),
    [("06440627", "abc", "سلام"), ("FEFC", "abc", "سلام"), ("06440627", "adec", "سالم")],
    ids=["two-letters", "presentation-form", "no-ligature"],
)
def test_a_ligature_keeps_the_order_of_its_letters(glyph, codes, word):
    assert pdf([(500, codes)], glyphs=f"<61><0645><62><{glyph}><63><0633><64><0644><65><0627>").text == word


@pytest.mark.parametrize(
    ("field", "shown"),
    [
        ("/Subtype/Widget/FT/Tx/V(Ann Lee)", " Ann Lee"),
        ("/Subtype/Widget/FT/Ch/Ff 131072/Opt[[(a)(Ann)][(b)(Bo)]]/V(b)", " Bo"),
        ("/Subtype/Widget/FT/Btn/V/Yes/AS/Yes/AP<</N<</Yes 6 0 R>>>>", " ☒ Yes"),
        ("/Subtype/FreeText/Contents(Ann Lee)", " Ann Lee"),
        ("/Subtype/Widget/FT/Tx/V(hidden)/F 2", ""),
        ("/Subtype/Widget/FT/Tx/V(password)/Ff 8192", ""),
    ],
)
def test_a_filled_field_follows_its_label(field, shown):
    annotation = f"<</T(name)/Rect[150 496 300 512]{field}>>"
    found = pdf([(500, "Name:"), (450, "Town:")], annotations=annotation, catalog="/AcroForm<</Fields[]>>")
    assert found.text == f"Name:{shown}\n\nTown:"
