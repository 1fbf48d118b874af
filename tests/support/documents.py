"""Small office documents and books, built from the XML that a test is about."""

import struct

from crawlerd.plugins.parsers import sniff
from tests.support.parsing import parse, zipped

_SCHEMAS = "http://schemas.openxmlformats.org"
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_OOXML = f"""xmlns="{_SCHEMAS}/spreadsheetml/2006/main" xmlns:w="{_SCHEMAS}/wordprocessingml/2006/main"
    xmlns:a="{_SCHEMAS}/drawingml/2006/main" xmlns:p="{_SCHEMAS}/presentationml/2006/main" xmlns:r="{_RELATIONS}"
    xmlns:m="{_SCHEMAS}/officeDocument/2006/math" xmlns:mc="{_SCHEMAS}/markup-compatibility/2006" xmlns:wp14="urn:wp14"
    xmlns:wps="http://schemas.microsoft.com/office/word/2010/wordprocessingShape" """
_ODF = 'xmlns:xlink="http://www.w3.org/1999/xlink" xmlns:dc="http://purl.org/dc/elements/1.1/" ' + " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{prefix.replace("draw", "drawing")}:1.0"'
    for prefix in ("office", "text", "table", "draw", "style", "presentation", "meta")
)
_ODF_BODIES = {sniff.ODT: "text", sniff.ODP: "presentation", sniff.ODS: "spreadsheet"}


def markdown(body):
    return parse(body, "").markdown


def part(tag, inner):
    return f"<{tag} {_OOXML}>{inner}</{tag}>"


def relations(**by_id):
    """Each value is a kind and a target."""
    items = [
        f'<Relationship Id="{key}" Type="{_RELATIONS}/{kind}" Target="{to}"{_mode(kind)}/>'
        for key, (kind, to) in by_id.items()
    ]
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{"".join(items)}</Relationships>'


def _mode(kind):
    return ' TargetMode="External"' if kind == "hyperlink" else ""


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
    return f"<office:document-content {_ODF}>{inner}</office:document-content>"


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


def compound_file(streams):
    """The container of DOC, XLS and PPT, with at most three streams. Each is padded to eight sectors."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF

    def entry(name, kind, right, child, start, size):
        name = (name + "\0").encode("utf-16-le")
        return struct.pack("<64sHBBIII36xIQ", name, len(name), kind, 1, free, right, child, start, size)

    names = sorted(streams, key=lambda name: (len(name), name.upper()))
    table = [0xFFFFFFFD, end]
    directory = entry("Root Entry", 5, free, 1, end, 0)
    for number, name in enumerate(names, 1):
        directory += entry(name, 2, number + 1 if number < len(names) else free, free, len(table), 4096)
        table += [*range(len(table) + 1, len(table) + 8), end]
    header = sniff.COMPOUND_FILE_START + b"\xa1\xb1\x1a\xe1"
    header += struct.pack("<16x5H10x9I", 0x3E, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, end, 0, end, 0, 0)
    return b"".join(
        [
            header.ljust(512, b"\xff"),
            struct.pack(f"<{len(table)}I", *table).ljust(512, b"\xff"),
            directory.ljust(512, b"\0"),
            *[streams[name].ljust(4096, b"\0") for name in names],
        ]
    )


SAMPLES = {
    sniff.DOCX: word("<w:p><w:r><w:t>words</w:t></w:r></w:p>"),
    sniff.PPTX: pptx({"a": slide(shape("words"))}),
    sniff.XLSX: xlsx('<row><c t="s"><v>0</v></c><c><v>1.5</v></c></row>', "<si><t>words</t></si>"),
    sniff.ODT: odf("<text:list><text:list-item><text:p>words</text:p></text:list-item></text:list>"),
    sniff.ODP: odf(
        "<draw:page><draw:frame><draw:text-box><text:p>words</text:p></draw:text-box></draw:frame></draw:page>",
        sniff.ODP,
    ),
    sniff.ODS: odf(
        '<table:table><table:table-row><table:table-cell table:number-columns-repeated="2">'
        "<text:p>words</text:p></table:table-cell></table:table-row></table:table>",
        sniff.ODS,
    ),
    sniff.EPUB: epub({"a": '<ul><li><a href="http://b.test/">words</a></li></ul>'}),
}
