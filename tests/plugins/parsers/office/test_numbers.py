import random
from html import escape

import pytest

from tests.support.documents import part, xlsx
from tests.support.parsing import parse


def cell_text(code, stored, files=None):
    formats = f'<numFmts><numFmt numFmtId="164" formatCode="{escape(code)}"/></numFmts>'
    styles = formats + '<cellXfs><xf/><xf numFmtId="164"/></cellXfs>'
    body = xlsx(f'<row><c s="1"><v>{stored}</v></c></row>', styles=styles, files=files)
    return parse(body, "").text.removeprefix("Costs").strip()


@pytest.mark.parametrize(
    ("code", "stored", "shown"),
    [
        ("General", "0.30000000000000004", "0.3"),
        ("General", "-4006381333931", "-4006381333931"),
        ("@", "12", "12"),
        ("0", "2.5", "3"),
        ("0.00", "-0.001", "-0.00"),
        ("#,##0.00", "-1234.5", "-1,234.50"),
        ("0.0%", "0.256", "25.6%"),
        ('"$"#,##0.00;[Red]("$"#,##0.00)', "-5", "($5.00)"),
        ('0;-0;"none"', "0", "none"),
        ("#,##0.00\\ [$€-407]", "9.5", "9.50 €"),
        ('#,##0,"K"', "1234567", "1,235K"),
        ("00000", "501", "00501"),
        ("[<=9999999]###-####;(###) ###-####", "5551234567", "(555) 123-4567"),
        ("0.00E+00", "12345678", "1.23E+07"),
        ("# ?/?", "1.25", "1 1/4"),
        ("d mmm yyyy h:mm AM/PM", "45356.588194444", "2024-03-05 14:07:00"),
        ("[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "45356", "2024-03-05"),
        ("DD.MM.YYYY", "1", "1900-01-01"),
        ("[h]:mm:ss", "1.5", "36:00:00"),
        ("mm:ss.0", "0.00071181", "00:01:02"),
        ("yyyy", "1e30", "1" + "0" * 30),
        (";;;", "5", ""),
    ],
)
def test_shown(code, stored, shown):
    assert cell_text(code, stored) == shown


def test_days_may_count_from_1904():
    workbook = part("workbook", '<workbookPr date1904="1"/><sheets><sheet name="Costs" r:id="one"/></sheets>')
    assert cell_text("yyyy-mm-dd", "1", {"xl/workbook.xml": workbook}) == "1904-01-02"


def test_any_code_shows_any_number():
    rng = random.Random(1)
    tokens = [*'0#?.,%/ ;"\\_*@[]ymdhs1', "E+", "General", "[h]", "[<1]", "AM/PM"]
    for _ in range(200):
        code = "".join(rng.choices(tokens, k=rng.randint(1, 8)))
        stored = rng.choice(["0", "-1.5", "1e308", "1e-320", "45356.5", "nan", "x"])
        assert len(cell_text(code, stored)) < 1000, (code, stored)
