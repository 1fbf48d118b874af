"""Reading the responses out of WARC and ARC files, as a stream."""

import contextlib
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from crawlerd.model.errors import DamageError, UsageError, describe
from crawlerd.plugins.parsers.dates import period_start
from crawlerd.plugins.protocols.base import Response, archived_response
from crawlerd.store import warc

_MAX_TRAILING_BYTES = 8  # The line ends that may follow the last record.
# Nutch writes the body of a redirect as a resource too, with no status. These are the words that servers put there.
_REDIRECT_STUB = re.compile(
    rb"<title>\s*(?:30[12378] (?:Moved|Found|See|Temporary|Permanent)|(?:Object|Document) moved<)", re.I
)
_MAX_STUB_BYTES = 1000


class Capture(Struct):
    """One archived response, and when it was fetched."""

    url: str
    at: float
    response: Response


class _Conversion(Struct):
    """A `conversion` record that crawlerd wrote. It follows its response."""

    url: str
    field: str
    block: bytes


def read_archive(path: Path, max_bytes: int, skipped: Counter[str]) -> Iterator[Capture]:
    """Yields every good capture up to any damage, and then raises DamageError, which says where that is.

    `skipped` counts the other records, by their type. A `conversion` record of our own joins its response.
    """
    held: Capture | None = None  # It waits for the next record, which may be its conversion.
    try:
        for capture in _captures(path, max_bytes, skipped):
            if isinstance(capture, Capture):
                if held is not None:
                    yield held
                held = capture
            elif held is not None and held.url == capture.url:
                warc.join_conversion(held.response, capture.field, capture.block)
    except DamageError:
        if held is not None:
            yield held
        raise
    if held is not None:
        yield held


def _captures(path: Path, max_bytes: int, skipped: Counter[str]) -> Iterator[Capture | _Conversion]:
    from warcio.archiveiterator import ArchiveIterator  # Every daemon loads this module, but few need warcio.

    try:
        file = path.open("rb")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    with file:
        # Unlike warcio, `gzip` checks each member, and reads a file that was compressed as a whole.
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        source = _Source(stream)
        records = ArchiveIterator(source, arc2warc=True)
        good = 0  # Records read so far.
        offset = 0  # Where the last of them ends.
        try:
            while True:
                with contextlib.redirect_stderr(io.StringIO()) as complaints:  # warcio prints some errors.
                    if (record := next(records, None)) is None:
                        break
                    capture = _capture(record, max_bytes)
                    _check_whole(record)
                    records.read_to_end(record)
                if complaints.getvalue() or (source.error and source.trusted < records.offset):
                    raise ValueError("a record does not end as it should")
                good += 1
                offset = records.offset
                if capture is None:
                    skipped[str(record.rec_type)[:40]] += 1
                else:
                    yield capture
            if source.error or source.position - offset > _MAX_TRAILING_BYTES:
                raise ValueError("the file ends in the middle of a record")
        except Exception as error:
            cause = source.error or error
            problem = str(cause) if type(cause) is ValueError else describe(cause)[:150]
            place = f"byte {offset}" + ("" if stream is file else " of its uncompressed data")
            where = (
                f"is damaged at {place}, after {good} good records" if good else "is not a WARC or ARC file"
            )
            raise DamageError(f"{path} {where}: {problem}") from None


class _Source:
    """A stream that reports damage as an end of file, so that warcio still yields the records it has buffered."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self.error: Exception | None = None
        self.position = 0
        # Bytes before this offset are sound. The last piece read may belong to a member whose CRC then fails.
        self.trusted = 0
        self._stream = stream

    def read(self, size: int = -1) -> bytes:
        try:
            data = b"" if self.error else self._stream.read1(size)
        except (OSError, EOFError, zlib.error) as error:
            self.error = error
            data = b""
            if not isinstance(error, gzip.BadGzipFile) or "CRC" not in str(error):
                self.trusted = self.position
        if data:
            self.trusted = self.position
            self.position += len(data)
        return data

    def tell(self) -> int:
        return self.position


def _capture(record: Any, max_bytes: int) -> Capture | _Conversion | None:
    from warcio.bufferedreaders import ChunkedDataReader

    http = record.http_headers
    if record.rec_type == "revisit":
        return Capture(record.rec_headers.get_header("WARC-Target-URI", ""), 0.0, Response(304, {}, b""))
    if record.rec_type == "conversion" and (field := record.rec_headers.get_header(warc.CONVERSION_FIELD)):
        if len(block := record.raw_stream.read(max_bytes + 1)) > max_bytes:
            return None
        return _Conversion(record.rec_headers.get_header("WARC-Target-URI", ""), field, block)
    if record.rec_type == "resource":
        if not record.rec_headers.get_header("WARC-Target-URI", "").lower().startswith(("http:", "https:")):
            return None  # Such as a log or a screenshot, which some crawlers store beside the pages.
        body = record.raw_stream.read(max_bytes + 1)
        response = _resource_response(record.rec_headers.get_header("Content-Type"), body)
    elif record.rec_type == "response" and http is not None and http.get_statuscode().isdigit():
        chunked = "chunked" in (http.get_header("transfer-encoding") or "").lower()
        stream = ChunkedDataReader(record.raw_stream) if chunked else record.raw_stream
        body = stream.read(max_bytes + 1)
        status_line = f"{http.protocol} {http.statusline}".encode("latin-1", "replace")
        headers = [(name.encode(), value.encode()) for name, value in http.headers]
        response = archived_response(int(http.get_statuscode()), status_line, headers)
    else:
        return None
    response.body = body[:max_bytes]
    if len(body) > max_bytes:
        response.cut = f"larger than fetch.max_bytes ({max_bytes} bytes)"
    elif record.rec_headers.get_header("WARC-Truncated"):
        response.cut = "the archive has only part of it"
    fields = record.rec_headers
    return Capture(
        fields.get_header("WARC-Target-URI", ""), period_start(fields.get_header("WARC-Date", "")), response
    )


def _resource_response(content_type: str | None, body: bytes) -> Response:
    """A `resource` record is a body without its HTTP head. Nutch gives it no type either, so that is sniffed later."""
    if not body or (len(body) < _MAX_STUB_BYTES and _REDIRECT_STUB.search(body)):
        return archived_response(204, b"HTTP/1.1 204 No Content", [])
    headers = [(b"Content-Type", content_type.encode())] if content_type else []
    return archived_response(200, b"HTTP/1.1 200 OK", headers)


def _check_whole(record: Any) -> None:
    while record.raw_stream.read(1 << 20):
        pass
    stream = record.raw_stream
    while hasattr(stream, "limit"):
        if stream.limit > 0:
            raise ValueError("a record is shorter than it says")
        stream = getattr(stream, "stream", None)
