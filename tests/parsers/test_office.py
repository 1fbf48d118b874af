import io
import zipfile

from crawlerd.model import Content
from crawlerd.parsers.office import OfficeParser
from crawlerd.plugins import Context
from tests.support.parsing import docx, parse


def test_docx_runs_join_and_paragraphs_do_not():
    assert (
        parse(
            docx("<w:p><w:t>un</w:t><w:t>broken</w:t><w:tab/><w:t>a</w:t></w:p><w:p><w:t>b</w:t></w:p>"), ""
        ).text
        == "unbroken a b"
    )


def test_nested_links_do_not_each_copy_one_long_text():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("content.xml", f"<doc>{'<a>' * 100}{'y' * 10_000}{'</a>' * 100}</doc>")
    found = OfficeParser(Context()).parse(Content("http://a.test/", file.getvalue(), ""))
    assert [len(link.anchor) for link in found.outlinks] == [1000] * 100
