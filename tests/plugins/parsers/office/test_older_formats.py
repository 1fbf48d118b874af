import struct

import pytest

from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.base import Parsers
from crawlerd.plugins.parsers.sniff import DOC, RTF, XLS
from tests.support.documents import compound_file
from tests.support.parsing import parse


def record(kind, data=b""):
    return struct.pack("<HH", kind, len(data)) + data


def workbook(text):
    """The stream of an XLS file with one cell."""
    start = record(0x809, struct.pack("<HH12x", 0x600, 5))
    end = record(0xA)
    sheet_at = len(start) + 13 + len(end)
    listing = record(0x85, struct.pack("<IHBBc", sheet_at, 0, 1, 0, b"A"))
    cell = record(0x204, struct.pack("<6xHB", len(text), 0) + text.encode())
    return start + listing + end + record(0x809, struct.pack("<HH12x", 0x600, 0x10)) + cell + end


def summary(code_page, title):
    values = struct.pack("<IIII", 2, code_page, 30, len(title) + 1) + title + b"\0"
    section = struct.pack("<6I", 24 + len(values), 2, 1, 24, 2, 32) + values
    return struct.pack("<HH20xI16xI", 0xFFFE, 0, 1, 48) + section


@pytest.mark.parametrize("declared", [XLS, DOC, "", "application/octet-stream", "text/plain"])
def test_a_compound_file_is_downloaded_and_read_with_its_properties(declared):
    streams = {"Workbook": workbook("words"), "\5SummaryInformation": summary(1251, "План".encode("cp1251"))}
    body = compound_file(streams)
    assert Parsers(Context()).unwanted({"content-type": declared}, body[:1024]) is None
    found = parse(body, declared)
    assert (found.content_type, found.text, found.title) == (XLS, "words", "План")


@pytest.mark.parametrize(
    ("body", "declared", "kind"),
    [(r"{\rtf1 a}", DOC, RTF), ("<table><tr><td>a", XLS, "text/html"), ("a,", XLS, "text/csv")],
)
def test_text_that_is_labelled_as_an_office_file(body, declared, kind):
    found = parse(body, declared)
    assert (found.content_type, found.text) == (kind, "a")


def test_rtf_has_properties_headers_and_footers():
    found = parse(
        r"{\rtf1\ansi\ansicpg1251{\info{\title \'cf\'eb\'e0\'ed}{\author Ann}{\creatim\yr2020\mo1\dy1}}"
        r"{\header\pard {\b top}\par}{\footerr foot}body\par}",
        "text/rtf",
    )
    assert (found.title, found.author, found.published_at) == ("План", "Ann", 1577836800)
    assert (found.text, found.other_text) == ("body", "top\n\nfoot")


@pytest.mark.parametrize(
    "micro",
    [
        r"{\f3 m}",
        r"\f3\'6d\f0 ",
        r"{\loch\f3 \u-3987\'6d}",
        r'{\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 12}{\fldrslt\f3\fs24}}',
    ],
)
def test_the_symbol_font_in_rtf(micro):
    fonts = r"{\fonttbl{\f0\froman Times;}{\f3\fbidi \froman\fcharset2\fprq2{\*\panose 0505}Symbol;}}"
    assert parse(rf"{{\rtf1\ansi{fonts}\f0 50 {micro}g\par}}", RTF).text == "50 µg"
