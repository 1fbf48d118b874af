"""The zip file that holds a document, and the limit on what may come out of it."""

import posixpath
import zipfile
from typing import Any
from urllib.parse import unquote

from lxml import etree

from crawlerd.plugins.parsers.base import ParseError
from crawlerd.plugins.parsers.xml import parse_xml

_XML_BYTES_PER_BODY_BYTE = 4  # Markup outweighs text.


class Budget:
    """What one document may grow to. Each file that is unzipped counts, and each use of a link."""

    def __init__(self, max_body_bytes: int) -> None:
        self._max_bytes = _XML_BYTES_PER_BODY_BYTE * max_body_bytes
        self._left = self._max_bytes
        self._max_cell_chars = max_body_bytes
        self._cell_chars = 0

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise ParseError(f"unzipped, it is larger than {self._max_bytes} bytes (4 times fetch.max_bytes)")

    def spend_on_cell(self, text: str) -> None:
        """Any number of cells may show one shared string, so a small file can stand for a very large text."""
        self._cell_chars += len(text)
        if self._cell_chars > self._max_cell_chars:
            raise ParseError(f"its text is larger than fetch.max_bytes ({self._max_cell_chars} bytes)")


class Package:
    """The files of one document. A file that is absent reads as empty."""

    def __init__(self, archive: zipfile.ZipFile, budget: Budget) -> None:
        self._archive = archive
        self._budget = budget
        self.names = archive.namelist()
        self._members = {member.filename.lower(): member for member in archive.infolist()}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._members

    def read(self, name: str) -> bytes:
        member = self._members.get(name.lower())
        if member is None:
            return b""
        # No document format allows another method, and zipfile would unpack those without a limit.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ParseError("the document cannot be unzipped: its compression is not deflate")
        self._budget.spend(member.file_size)
        with self._archive.open(member) as file:
            return file.read(member.file_size)

    def xml(self, name: str) -> Any:
        data = self.read(name)
        return parse_xml(data) if data else etree.Element("absent")


def member_name(href: str, source: str) -> str:
    """The file that `href` names within the file `source`."""
    path = unquote(href.partition("#")[0])
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(source), path)).lstrip("/")
