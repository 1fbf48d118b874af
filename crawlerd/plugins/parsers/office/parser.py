"""The parser of office documents and EPUB books."""

import io
import zipfile

from crawlerd.model.records import Content, Parse
from crawlerd.plugins.loading import Plugin
from crawlerd.plugins.parsers.base import ParseError
from crawlerd.plugins.parsers.office.blocks import Document
from crawlerd.plugins.parsers.office.docx import read_docx
from crawlerd.plugins.parsers.office.epub import read_epub
from crawlerd.plugins.parsers.office.markdown import to_markdown
from crawlerd.plugins.parsers.office.odf import read_odf
from crawlerd.plugins.parsers.office.package import Budget, Package
from crawlerd.plugins.parsers.office.pptx import read_pptx
from crawlerd.plugins.parsers.office.xlsx import read_xlsx
from crawlerd.plugins.parsers.sniff import DOCX, EPUB, ODP, ODS, ODT, PPTX, XLSX, ZIP_ERRORS, document_type

_READERS = {
    DOCX: read_docx,
    PPTX: read_pptx,
    XLSX: read_xlsx,
    ODT: read_odf,
    ODP: read_odf,
    ODS: read_odf,
    EPUB: read_epub,
}
# The container of DOC, PPT and XLS, and of any encrypted DOCX, PPTX or XLSX.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


class OfficeParser(Plugin):
    content_types = tuple(_READERS)

    def parse(self, content: Content) -> Parse:
        parse = self._read(content).to_parse()
        if not parse.title and parse.headings and content.content_type not in (XLSX, ODS):
            parse.title = parse.headings[0]
        return parse

    def markdown(self, content: Content) -> str:
        return to_markdown(self._read(content))

    def _read(self, content: Content) -> Document:
        if content.body.startswith(_COMPOUND_FILE):
            raise ParseError("the document needs a password, or is in the older DOC, PPT or XLS format")
        budget = Budget(self.context.settings.fetch.max_bytes)
        document = Document(content.url, budget)
        try:
            with zipfile.ZipFile(io.BytesIO(content.body)) as archive:
                reader = _READERS.get(document_type(archive))
                if reader is None:
                    raise ParseError("it is a zip file, but no office document or EPUB")
                reader(Package(archive, budget), document)
        except ZIP_ERRORS as error:
            raise ParseError(f"the document cannot be unzipped: {error}") from None
        return document
