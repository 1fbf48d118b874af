"""A body's media type. Servers mislabel, so clear signs in the bytes outrank the header."""

import io
import re
import zipfile
import zlib
from collections.abc import Container

from crawlerd.plugins.protocols.base import HEAD_BYTES
from crawlerd.plugins.protocols.coding import decode

HTML = "text/html"
TEXT = "text/plain"
XML = "application/xml"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
PPTX = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
ODT = "application/vnd.oasis.opendocument.text"
ODP = "application/vnd.oasis.opendocument.presentation"
ODS = "application/vnd.oasis.opendocument.spreadsheet"
EPUB = "application/epub+zip"
DOC = "application/msword"
PPT = "application/vnd.ms-powerpoint"
XLS = "application/vnd.ms-excel"
RTF = "application/rtf"
CSV = "text/csv"
JSON = "application/json"
BINARY = "application/octet-stream"
RTF_START = b"{\\rtf"
COMPOUND_FILE_START = b"\xd0\xcf\x11\xe0"
# All that zipfile raises for a damaged or encrypted file.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError, OSError)

_SELF_NAMING = (ODT, ODP, ODS, EPUB)  # These have their type in a member named "mimetype".
_DOCUMENTS = (DOCX, PPTX, XLSX, *_SELF_NAMING)
_COMPOUND_FILES = {"doc": DOC, "ppt": PPT, "xls": XLS}
_MAIN_MEMBERS = {
    DOCX: re.compile(r"word/document\d*\.xml"),
    PPTX: re.compile(r"ppt/presentation\.xml"),
    XLSX: re.compile(r"xl/workbook\.xml"),
    EPUB: re.compile(r"META-INF/container\.xml"),
    ODT: re.compile(r"content\.xml"),
}
# How the name of a document's first member may begin. The first four are common to DOCX, PPTX and XLSX.
_FIRST_MEMBERS = {
    DOCX: (b"[Content_Types].xml", b"_rels/", b"docProps/", b"customXml/", b"word/"),
    PPTX: (b"ppt/",),
    XLSX: (b"xl/",),
    EPUB: (b"META-INF/container.xml", b"OEBPS/", b"OPS/", b"EPUB/"),
    ODT: (
        b"mimetype", b"content.xml", b"meta.xml", b"styles.xml", b"settings.xml", b"manifest.rdf",
        b"META-INF/manifest.xml", b"Configurations2/", b"Thumbnails/",
    ),
}  # fmt: skip
_FIRST_NAME_OFFSET = 30

_PROLOGUE = rb"(?:\xef\xbb\xbf)?(?:\s|<\?[^>]*>|<!--.*?-->)*+"
_HTML_PAGE = re.compile(_PROLOGUE + rb"<(?:!doctype\s+html|html)[\s>]", re.I | re.S)
_HTML_SCRAP = re.compile(
    _PROLOGUE + rb"<(?:a|b|body|br|div|head|title|h[1-6]|meta|p|script|style|table|ul)[\s>/]", re.I | re.S
)
_LIST = re.compile(
    _PROLOGUE + rb"(?:<!doctype[^>]*>\s*)?<(?:\w+:)?(?:urlset|sitemapindex|rss|feed|rdf)[\s>]", re.I | re.S
)
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_UNLABELLED = frozenset(
    {
        "",
        "*/*",
        BINARY,
        "binary/octet-stream",
        "application/unknown",
        "unknown/unknown",
        "application/gzip",
        "application/x-gzip",
    }
)


def media_type(content_type: str, body: bytes, readable: Container[str]) -> str:
    declared = content_type.partition(";")[0].strip().lower()
    head = body[:HEAD_BYTES]
    if head.startswith(b"%PDF-"):
        return "application/pdf"
    if _HTML_PAGE.match(head):
        return HTML
    if head.startswith(b"PK\x03\x04"):
        return _zip_type(declared, body, readable)
    if head.startswith(RTF_START) and RTF in readable:
        return RTF
    if head.startswith(COMPOUND_FILE_START):
        return _compound_type(declared, body)
    if _LIST.match(head):
        is_declared_as_xml = declared.endswith("xml") and "html" not in declared
        return declared if is_declared_as_xml and declared in readable else XML
    if declared not in readable and not _is_binary(head):
        if declared.endswith("+json"):
            return JSON
        if declared.endswith(("/csv", "/x-csv", "comma-separated-values")):
            return CSV
        if declared.startswith("text/x-"):  # Servers have such a name for each programming language.
            return TEXT
    # Many sites label an HTML table or a CSV file as a DOC or XLS, so that an office program opens it.
    unlabelled = _is_unlabelled(declared) or (declared in (DOC, XLS) and not _is_binary(head))
    if not unlabelled and declared not in (HTML, TEXT):
        return declared
    if declared in readable and "utf-16" in content_type.lower():
        return declared
    if declared != TEXT and (_HTML_SCRAP.match(head) or b"<html" in head.lower()):
        return HTML
    if _is_binary(head):
        return BINARY
    if declared == XLS and CSV in readable:
        return CSV
    return TEXT if unlabelled else declared


def _is_unlabelled(declared: str) -> bool:
    return declared in _UNLABELLED or "/" not in declared


def _compound_type(declared: str, body: bytes) -> str:
    """The type of a compound file. Its list of streams may be anywhere, so the type of just a start is a guess."""
    import anydoc  # Only a process that meets such a file pays for loading it.

    name = str(anydoc.format_from_bytes(body)).removesuffix("x")  # anydoc calls every workbook "xlsx".
    if name in _COMPOUND_FILES:
        return _COMPOUND_FILES[name]
    return DOC if _is_unlabelled(declared) or declared in (HTML, TEXT) else declared


def _zip_type(declared: str, body: bytes, readable: Container[str]) -> str:
    """The type of a zip file. Its list of members is at its end, so the type of just a start is a guess."""
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            found = document_type(archive)
    except ZIP_ERRORS:
        found = _guess_from_start(body[_FIRST_NAME_OFFSET:HEAD_BYTES])
    is_read_as_zip = declared in readable and declared not in (HTML, TEXT, "application/pdf")
    is_for_a_plugin = (
        is_read_as_zip and declared.startswith("application/vnd.") and declared not in (*_DOCUMENTS, PPT, XLS)
    )
    if found and not is_for_a_plugin and (found in readable or not is_read_as_zip):
        return found
    if is_read_as_zip or ("/" in declared and declared not in readable):
        return declared
    return "application/zip"


def document_type(archive: zipfile.ZipFile) -> str:
    """Empty if the zip file is no office document or EPUB."""
    names = archive.namelist()
    if "mimetype" in names and archive.getinfo("mimetype").compress_type <= zipfile.ZIP_DEFLATED:
        with archive.open("mimetype") as file:
            return _named_in(file.read(100))
    return next((kind for kind, main in _MAIN_MEMBERS.items() if any(map(main.fullmatch, names))), "")


def _guess_from_start(start: bytes) -> str:
    """`start` begins with the name of the first member."""
    if start.startswith(b"mimetypeapplication/"):
        return _named_in(start[:100])
    return next((kind for kind, names in _FIRST_MEMBERS.items() if start.startswith(names)), "")


def _named_in(data: bytes) -> str:
    return next((kind for kind in _SELF_NAMING if kind.encode() in data), "")


def unzipped(body: bytes, max_bytes: int, whole: bool) -> bytes:
    """Unpack text that is itself a gzip file, such as sitemap.xml.gz or NEWS.gz. Any other body is left as it is."""
    if body.startswith(b"\x1f\x8b"):
        head = decode(body[:4096], "gzip", HEAD_BYTES, whole=False)
        if head and not _is_binary(head) and not head.startswith(b"%!PS"):  # PostScript is no prose.
            return decode(body, "gzip", max_bytes, whole)
    return body


def is_url_list(head: bytes) -> bool:
    """Whether a body starts as a sitemap or a feed does."""
    starts_with_url = head.lstrip(b"\xef\xbb\xbf \r\n").startswith((b"http://", b"https://"))
    return starts_with_url or bool(_LIST.match(head))


def _is_binary(head: bytes) -> bool:
    """Text may have a few stray control bytes. In compressed or packed data they are about a tenth of all bytes."""
    is_utf16 = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    return not is_utf16 and len(_CONTROL.findall(head)) > 2 + len(head) // 50
