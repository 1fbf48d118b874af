import pytest

from crawlerd.plugins.parsers.base import ParseError
from tests.support.documents import markdown, relations, xlsx
from tests.support.parsing import parse


def test_a_row_is_a_line_of_cells_as_they_are_shown():
    body = xlsx(
        '<row><c r="A1" t="s"><v>0</v></c><c r="C1" t="inlineStr"><is><t>in_x000D_line</t></is></c></row>'
        '<row><c r="A2" s="1"><v>0.256</v></c><c s="2"><f>NOW()</f><v>45356</v></c><c t="b"><v>1</v></c></row>'
        '<row><c r="XFD1048576" s="1"/></row>',
        strings="<si><r><t>sha</t></r><r><t>red</t></r><rPh><t>sound</t></rPh></si>",
        styles='<numFmts><numFmt numFmtId="164" formatCode="0.0%"/></numFmts>'
        '<cellXfs><xf/><xf numFmtId="164"/><xf numFmtId="14"/></cellXfs>',
        after_rows='<hyperlinks><hyperlink ref="A1" r:id="a"/></hyperlinks>'
        "<headerFooter><oddFooter>&amp;LR&amp;&amp;D&amp;RPage &amp;P</oddFooter></headerFooter>",
        files={"xl/worksheets/_rels/a.xml.rels": relations(a=("hyperlink", "/x"))},
    )
    found = parse(body, "")
    assert (found.text, found.other_text) == ("Costs\n\nshared\tin line\n25.6%\t2024-03-05\tTRUE", "R&D Page")
    assert [(link.url, link.anchor) for link in found.outlinks] == [("http://a.test/x", "shared")]
    assert markdown(body).splitlines() == [
        "# Costs",
        "",
        "| [shared](http://a.test/x) |  | in line |",
        "| --- | --- | --- |",
        "| 25.6% | 2024-03-05 | TRUE |",
    ]


def test_a_shared_string_cannot_blow_up():
    body = xlsx('<row><c t="s"><v>0</v></c></row>' * 600, f"<si><t>{'x' * 30_000}</t></si>")
    with pytest.raises(ParseError, match="its text is larger"):
        parse(body, "")


@pytest.mark.slow
def test_a_long_sheet_keeps_each_number_in_its_place():
    body = xlsx("".join(f"<row><c><v>{n}.0</v></c><c><v>{n}.50</v></c></row>" for n in range(11_000)))
    assert parse(body, "").text.split("\n")[2:] == [f"{n}\t{n}.5" for n in range(11_000)]
