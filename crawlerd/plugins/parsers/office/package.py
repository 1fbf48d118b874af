"""The zip file that holds a document, and the limit on what may come out of it."""

import io
import posixpath
import zipfile
from typing import IO, Any
from urllib.parse import unquote

from lxml import etree

from crawlerd.plugins.parsers.base import ParseError
from crawlerd.plugins.parsers.xml import parse_xml

_XML_BYTES_PER_BODY_BYTE = 4  # Markup outweighs text.


class Package:
    """The files of one document. A file that is absent reads as empty."""

    def __init__(self, archive: zipfile.ZipFile, max_body_bytes: int) -> None:
        self._archive = archive
        self._members = {member.filename.lower(): member for member in archive.infolist()}
        self._opened: set[str] = set()
        self._max_bytes = _XML_BYTES_PER_BODY_BYTE * max_body_bytes
        self._bytes = 0
        self.names = [member.filename for member in self._members.values() if member.file_size]

    def spend(self, size: int) -> None:
        """Count towards the limit: each file that is unzipped, and each use of a link."""
        self._bytes += size
        if self._bytes > self._max_bytes:
            raise ParseError(f"unzipped, it is larger than {self._max_bytes} bytes (4 times fetch.max_bytes)")

    def open(self, name: str) -> IO[bytes]:
        member = self._members.get(name.lower())
        if member is None:
            return io.BytesIO()
        # No document format allows another method, and zipfile would unpack those without a limit.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ParseError("the document cannot be unzipped: its compression is not deflate")
        if member.filename not in self._opened:
            self._opened.add(member.filename)
            self.spend(member.file_size)
        return self._archive.open(member)

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read(self._max_bytes)

    def xml(self, name: str) -> Any:
        data = self.read(name)
        return parse_xml(data) if data else etree.Element("absent")


def zipped(files: dict[str, bytes]) -> bytes:
    """A package for anydoc. It gets only files that were read here, so the limit holds for it too."""
    body = io.BytesIO()
    with zipfile.ZipFile(body, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return body.getvalue()


def serialised(root: Any) -> bytes:
    return bytes(etree.tostring(root, encoding="utf-8"))


def member_name(href: str, source: str) -> str:
    """The file that `href` names within the file `source`."""
    path = unquote(href.partition("#")[0])
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(source), path)).lstrip("/")
