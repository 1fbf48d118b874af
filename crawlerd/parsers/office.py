"""DOCX and ODT: XML in a zip file."""

import io
import re
import zipfile
import zlib
from typing import Any

from lxml import etree

from crawlerd.model import Content, Outlink, Parse
from crawlerd.parsers.base import ParseError, anchor_from
from crawlerd.parsers.sniff import DOCX, ODT
from crawlerd.parsers.xml import parse_xml
from crawlerd.plugins import Plugin

_XML_BYTES_PER_BODY_BYTE = 4  # Markup outweighs text.
_DOCX_TEXT_PARTS = re.compile(r"word/(document|footnotes|endnotes|header|footer)\d*\.xml")
_BREAKS = ("{*}p", "{*}h", "{*}tab", "{*}br", "{*}cr", "{*}s", "{*}line-break")
_DOCX_NOT_TEXT = ("{*}instrText", "{*}delText", "{*}Fallback", "{*}posOffset", "{*}align")
_ODT_NOT_TEXT = ("{*}tracked-changes", "{*}binary-data")


class OfficeParser(Plugin):
    content_types = (DOCX, ODT)

    def parse(self, content: Content) -> Parse:
        try:
            with zipfile.ZipFile(io.BytesIO(content.body)) as archive:
                package = _Package(archive, _XML_BYTES_PER_BODY_BYTE * self.context.settings.fetch.max_bytes)
                return _odt(package) if "content.xml" in package.names else _docx(package)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
            raise ParseError(f"the document cannot be unzipped: {error}") from None


class _Package:
    """The XML files of one document. Together they may unzip to at most `max_bytes`."""

    def __init__(self, archive: zipfile.ZipFile, max_bytes: int) -> None:
        self.names = archive.namelist()
        self._archive = archive
        self._max_bytes = max_bytes
        self._left = max_bytes

    def xml(self, name: str) -> Any:
        if name not in self.names:
            return etree.Element("absent")
        with self._archive.open(name) as file:
            data = file.read(self._left + 1)
        self._left -= len(data)
        if self._left < 0:
            raise ParseError(f"unzipped, it is larger than {self._max_bytes} bytes (4 times fetch.max_bytes)")
        return parse_xml(data)


def _text(root: Any) -> str:
    for element in root.iter(*_BREAKS):
        element.text = f" {element.text or ''}"
        element.tail = f" {element.tail or ''}"
    return " ".join("".join(root.itertext()).split())


def _docx(package: _Package) -> Parse:
    parts = sorted(filter(_DOCX_TEXT_PARTS.fullmatch, package.names))
    if not parts:
        raise ParseError("it is a zip file, but no DOCX or ODT document")
    texts = []
    for root in map(package.xml, parts):
        etree.strip_elements(root, *_DOCX_NOT_TEXT, with_tail=False)
        texts.append(_text(root))
    relations = package.xml("word/_rels/document.xml.rels")
    links = [
        Outlink(each.get("Target", "")) for each in relations if each.get("Type", "").endswith("/hyperlink")
    ]
    title = package.xml("docProps/core.xml").findtext("{*}title", "")
    return Parse(title=title, text=" ".join(filter(None, texts)), outlinks=links)


def _odt(package: _Package) -> Parse:
    root = package.xml("content.xml")
    etree.strip_elements(root, *_ODT_NOT_TEXT, with_tail=False)
    links = [
        Outlink(a.get("{http://www.w3.org/1999/xlink}href", ""), anchor_from(a.itertext()))
        for a in root.iter("{*}a")
    ]
    return Parse(title=package.xml("meta.xml").findtext(".//{*}title", ""), text=_text(root), outlinks=links)
