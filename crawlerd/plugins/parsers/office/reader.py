"""From a document's bytes to its parse. `anydoc.to_document` has no OCR, so no file ever leaves the machine."""

import io
import zipfile

import anydoc

from crawlerd.model.records import Content, Parse
from crawlerd.plugins.parsers import sniff
from crawlerd.plugins.parsers.base import ParseError
from crawlerd.plugins.parsers.office import compound, epub, odf, ooxml, rtf
from crawlerd.plugins.parsers.office.package import Package
from crawlerd.plugins.parsers.office.writer import Writer
from crawlerd.plugins.parsers.office.xlsx import read_xlsx

_PREPARE = {
    sniff.DOCX: ooxml.prepare,
    sniff.PPTX: ooxml.prepare,
    sniff.ODT: odf.prepare,
    sniff.ODP: odf.prepare,
    sniff.ODS: odf.prepare,
    sniff.EPUB: epub.prepare,
}


def read(content: Content, max_bytes: int) -> Parse:
    writer = Writer(content.url)
    body = content.body
    try:
        if body.startswith(sniff.RTF_START):
            writer.add_document(anydoc.to_document(rtf.prepare(body, writer), "rtf"))
        elif body.startswith(sniff.COMPOUND_FILE_START):
            # An encrypted DOCX, PPTX or XLSX is a compound file too. Told that it is a DOCX, anydoc says so.
            writer.add_document(anydoc.to_document(body, anydoc.format_from_bytes(body) or "docx"))
            compound.read_properties(body, writer.parse)
        else:
            _read_package(body, writer, max_bytes)
    except anydoc.EncryptedError:
        raise ParseError("the document needs a password") from None
    except anydoc.ConvertError as error:
        raise ParseError(f"the document cannot be read: {error}") from None
    parse = writer.finish()
    if len(parse.text) > max_bytes:
        raise ParseError(f"its text is larger than fetch.max_bytes ({max_bytes} bytes)")
    return parse


def _read_package(body: bytes, writer: Writer, max_bytes: int) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            kind = sniff.document_type(archive)
            package = Package(archive, max_bytes)
            if kind == sniff.XLSX:
                read_xlsx(package, writer, max_bytes)
                return
            if kind not in _PREPARE:
                raise ParseError("it is a zip file, but no office document or EPUB")
            prepared, hrefs = _PREPARE[kind](package, writer)
    except sniff.ZIP_ERRORS as error:
        raise ParseError(f"the document cannot be unzipped: {error}") from None
    writer.add_document(anydoc.to_document(prepared))
    writer.add_missing_links(hrefs)
