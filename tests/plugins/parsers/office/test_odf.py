import pytest

from crawlerd.plugins.parsers.sniff import ODP, ODS
from tests.support.documents import markdown, odf, odf_part
from tests.support.parsing import parse


def test_notes_comments_and_margins_stay_out_of_words():
    body = odf(
        '<text:h text:outline-level="2"><text:number>1</text:number>Ships</text:h>'
        "<text:p>A zeppelin<text:note><text:note-citation>1</text:note-citation>"
        "<text:note-body><text:p>Rigid.</text:p></text:note-body></text:note> fl<office:annotation>"
        "<dc:creator>Bo</dc:creator><text:p>Sure?</text:p></office:annotation>ew<text:s/>far</text:p>",
        files={
            "styles.xml": odf_part(
                "<office:master-styles><style:master-page><style:footer><text:p>Foot</text:p></style:footer>"
                "</style:master-page></office:master-styles>"
            ),
            "meta.xml": odf_part(
                "<dc:title>T</dc:title><meta:initial-creator>Ann</meta:initial-creator><dc:creator>Bo</dc:creator>"
                "<dc:date>2020-01-01T00:00:00.000000000</dc:date>"
            ),
        },
    )
    found = parse(body, "")
    assert (found.text, found.other_text) == ("Ships\n\nA zeppelin flew far\n\nRigid.", "Sure?\n\nFoot")
    assert (found.headings, found.title, found.author, found.modified_at) == (
        ["Ships"],
        "T",
        "Ann",
        1577836800,
    )


@pytest.mark.parametrize(
    ("href", "url"),
    [
        ("../b.odt", "http://a.test/dir/b.odt"),
        ("../../b.odt", "http://a.test/b.odt"),
        ("/b.odt", "http://a.test/b.odt"),
        ("http://b.test/", "http://b.test/"),
    ],
)
def test_a_relative_link_starts_within_the_package(href, url):
    body = odf(f'<text:p><text:a xlink:href="{href}">b</text:a><text:a xlink:href="#top">c</text:a></text:p>')
    assert [(link.url, link.anchor) for link in parse(body, "").outlinks] == [(url, "b")]
    assert markdown(body) == f"[b]({url})c"


def test_titles_and_symbols_come_from_styles():
    found = parse(
        odf(
            '<text:p text:style-name="Title">Dose</text:p><text:p>50 <text:span text:style-name="S">m</text:span>g</text:p>',
            styles='<style:style style:name="S"><style:text-properties style:font-name="Symbol"/></style:style>',
        ),
        "",
    )
    assert (found.title, found.markdown) == ("Dose", "# Dose\n\n50 µg")


def test_slides():
    frame = (
        '<draw:frame presentation:class="{}"><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>'
    )
    notes = f"<presentation:notes>{frame.format('notes', 'say')}</presentation:notes>"
    shapes = frame.format("outline", "point") + frame.format("title", "One") + frame.format("footer", "Foot")
    found = parse(odf(f"<draw:page>{shapes}{notes}</draw:page>", ODP), "")
    assert (found.text, found.other_text, found.headings) == ("One\n\npoint\n\nsay", "Foot", ["One"])


@pytest.mark.parametrize(
    ("repeats", "rows", "is_cut"), [(2, "5%\t5%\n5%\t5%", False), (10**9, "5%", True)], ids=["few", "endless"]
)
def test_repeated_cells_and_rows(repeats, rows, is_cut):
    empty = '<table:table-cell table:number-columns-repeated="16384"/>'
    body = odf(
        f'<table:table table:name="Costs"><table:table-row table:number-rows-repeated="{repeats}">'
        f'<table:table-cell office:value="0.05" table:number-columns-repeated="{repeats}"><text:p>5%</text:p>'
        f'</table:table-cell>{empty}</table:table-row><table:table-row table:number-rows-repeated="1048576">'
        f"{empty}</table:table-row></table:table>",
        ODS,
    )
    found = parse(body, "")
    assert (found.text, "repeated" in found.note) == (f"Costs\n\n{rows}", is_cut)
