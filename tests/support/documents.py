"""Small office documents and books, built from the XML that a test is about."""

from crawlerd.model.records import Content
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers import sniff
from crawlerd.plugins.parsers.office.parser import OfficeParser
from tests.support.parsing import zipped

_OOXML = " ".join(f'xmlns:{prefix}="urn:{prefix}"' for prefix in ("w", "r", "a", "p", "mc", "wp14"))
_ODF = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{prefix}:1.0"'
    for prefix in ("office", "text", "table", "draw", "style", "presentation", "xlink", "dc", "meta")
)
_ODF_BODIES = {sniff.ODT: "text", sniff.ODP: "presentation", sniff.ODS: "spreadsheet"}


def markdown(body):
    return OfficeParser(Context()).markdown(Content("http://a.test/dir/page", body, ""))


def part(tag, inner):
    return f"<{tag} {_OOXML}>{inner}</{tag}>"


def relations(**by_id):
    """Each value is a kind and a target."""
    items = [
        f'<Relationship Id="{key}" Type="urn:x/{kind}" Target="{to}"/>' for key, (kind, to) in by_id.items()
    ]
    return f"<Relationships>{''.join(items)}</Relationships>"


def word(body, files=None):
    return zipped({"word/document.xml": part("w:document", f"<w:body>{body}</w:body>")} | (files or {}))


def shape(text, role="", properties=""):
    placeholder = f'<p:nvSpPr><p:nvPr><p:ph type="{role}"/></p:nvPr></p:nvSpPr>' if role else ""
    return (
        f"<p:sp>{placeholder}<p:txBody><a:p><a:r>{properties}<a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>"
    )


def slide(shapes, tag="p:sld"):
    return part(tag, f"<p:cSld><p:spTree>{shapes}</p:spTree></p:cSld>")


def pptx(slides, files=None):
    """`slides` has each slide's XML by its file name, in the order of the presentation."""
    ids = "".join(f'<p:sldId id="256" r:id="{name}"/>' for name in slides)
    return zipped(
        {
            "ppt/presentation.xml": part("p:presentation", f"<p:sldIdLst>{ids}</p:sldIdLst>"),
            "ppt/_rels/presentation.xml.rels": relations(
                **{name: ("slide", f"slides/{name}.xml") for name in slides}
            ),
            **{f"ppt/slides/{name}.xml": slides[name] for name in sorted(slides)},
            **(files or {}),
        }
    )


def xlsx(rows, strings="", styles="", after_rows="", files=None):
    return zipped(
        {
            "xl/workbook.xml": part("workbook", '<sheets><sheet name="Costs" r:id="one"/></sheets>'),
            "xl/_rels/workbook.xml.rels": relations(one=("worksheet", "/xl/worksheets/a.xml")),
            "xl/worksheets/a.xml": part("worksheet", f"<sheetData>{rows}</sheetData>{after_rows}"),
            "xl/sharedStrings.xml": part("sst", strings),
            "xl/styles.xml": part("styleSheet", styles),
            **(files or {}),
        }
    )


def odf_part(inner):
    return f"<office:document {_ODF}>{inner}</office:document>"


def odf(body, kind=sniff.ODT, styles="", files=None):
    tag = f"office:{_ODF_BODIES[kind]}"
    content = f"<office:automatic-styles>{styles}</office:automatic-styles><office:body><{tag}>{body}</{tag}></office:body>"
    return zipped({"mimetype": kind, "content.xml": odf_part(content)} | (files or {}))


def epub(chapters, metadata="", files=None):
    """`chapters` has each chapter's body by its file name, in the order of the spine."""
    items = "".join(
        f'<item id="{name}" href="text/{name}%20.xhtml" media-type="application/xhtml+xml"/>'
        for name in sorted(chapters)
    )
    spine = "".join(f'<itemref idref="{name}"/>' for name in chapters)
    page = '<html xmlns:epub="urn:epub"><head><title>Head</title></head><body>{}</body></html>'
    return zipped(
        {
            "mimetype": sniff.EPUB,
            "META-INF/container.xml": '<container><rootfile full-path="OPS/book.opf"/></container>',
            "OPS/book.opf": f'<package xmlns:dc="urn:dc"><metadata>{metadata}</metadata>'
            f"<manifest>{items}</manifest><spine>{spine}</spine></package>",
            **{f"OPS/text/{name} .xhtml": page.format(chapters[name]) for name in sorted(chapters)},
            **(files or {}),
        }
    )


SAMPLES = {
    sniff.DOCX: word("<w:p><w:r><w:t>words</w:t></w:r></w:p>"),
    sniff.PPTX: pptx({"a": slide(shape("words"))}),
    sniff.XLSX: xlsx('<row><c t="s"><v>0</v></c><c><v>1.5</v></c></row>', "<si><t>words</t></si>"),
    sniff.ODT: odf("<text:list><text:list-item><text:p>words</text:p></text:list-item></text:list>"),
    sniff.ODP: odf("<draw:page><draw:frame><text:p>words</text:p></draw:frame></draw:page>", sniff.ODP),
    sniff.ODS: odf(
        '<table:table><table:table-row><table:table-cell table:number-columns-repeated="2">'
        "<text:p>words</text:p></table:table-cell></table:table-row></table:table>",
        sniff.ODS,
    ),
    sniff.EPUB: epub({"a": '<ul><li><a href="http://b.test/">words</a></li></ul>'}),
}
