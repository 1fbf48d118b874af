"""WARC 1.1 records, each one gzip member.

A rendered page has two records: its response, and right after that a `conversion` with the DOM. One ref covers both.
"""

import base64
import hashlib
import uuid
import zlib
from importlib.metadata import version
from urllib.parse import parse_qsl, urlencode

from isal import isal_zlib

from crawlerd.model.reasons import Reason
from crawlerd.model.records import Content, Page, rfc3339
from crawlerd.plugins.protocols.base import Rendering, Response

_REVISIT = "http://netpreserve.org/warc/1.1/revisit/"
_DOM_TYPE = "text/html; charset=utf-8"
_SMALL_BODY_BYTES = 4096
_COMPRESSED_STARTS = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd")  # Those of gzip and zstd.
CONVERSION_FIELD = "Crawlerd-Rendering"  # It marks a `conversion` record as our own.


def payload_digest(body: bytes) -> str:
    return "sha1:" + base64.b32encode(hashlib.sha1(body, usedforsecurity=False).digest()).decode()


def info_record(at: float, file_name: str) -> bytes:
    block = f"software: crawlerd/{version('crawlerd')}\r\nformat: WARC File Format 1.1\r\n".encode()
    fields = {"WARC-Filename": file_name, "Content-Type": "application/warc-fields"}
    return _member(_record("warcinfo", at, fields, block))


def response_record(url: str, at: float, response: Response, digest: str) -> bytes:
    fields = _about(url, response) | {"WARC-Payload-Digest": digest}
    if response.cut:
        fields["WARC-Truncated"] = "length"
    record_id = _new_id()
    plain = _record("response", at, fields, _head(response), response.body, record_id=record_id)
    # Level 0 of zlib only copies, whereas that of ISA-L still compresses.
    record = zlib.compress(plain, 0, 31) if _is_compressed(response) else _member(plain)
    if response.rendering is None:
        return record
    return record + _dom_record(url, at, response.rendering, record_id)


def _is_compressed(response: Response) -> bool:
    """Whether compressing the record would gain next to nothing. Beside a small body, the headers are worth it."""
    if len(response.body) < _SMALL_BODY_BYTES:
        return False
    coding = response.headers.get("content-encoding", "").lower()
    return coding in ("br", "deflate") or response.body.startswith(_COMPRESSED_STARTS)


def _dom_record(url: str, at: float, rendering: Rendering, response_id: str) -> bytes:
    facts = {
        "url": rendering.url,
        "routes": "yes" if rendering.has_routes else "",
        "location": rendering.location,
        "note": rendering.note,
        "cause": rendering.cause.value,
        "loaded": " ".join(rendering.loaded),
    }
    fields = {
        "WARC-Target-URI": url,
        "WARC-Refers-To": response_id,
        "Content-Type": _DOM_TYPE,
        CONVERSION_FIELD: urlencode({name: value for name, value in facts.items() if value}),
    }
    return _member(_record("conversion", at, fields, rendering.dom))


def converted_content(url: str, response: Response) -> Content | None:
    """What the response's `conversion` record holds, if it has one. That is parsed in place of the body."""
    if response.rendering is None:
        return None
    return Content(url, response.rendering.dom, "text/html", response.headers | {"content-type": _DOM_TYPE})


def conversion_digest(response: Response) -> str:
    """Empty if the response is stored with no `conversion` record."""
    return "" if response.rendering is None else payload_digest(response.rendering.dom)


def join_conversion(response: Response, field: str, dom: bytes) -> None:
    """Give the response what its `conversion` record holds. `field` is the value of that record's CONVERSION_FIELD."""
    facts = dict(parse_qsl(field))
    response.rendering = Rendering(
        dom,
        facts.get("url", ""),
        "routes" in facts,
        facts.get("location", ""),
        facts.get("note", ""),
        loaded=facts.get("loaded", "").split(),
        cause=Reason.ACTS if facts.get("cause") == Reason.ACTS else Reason.OTHER,
    )


def revisit_record(url: str, at: float, response: Response, earlier: Page) -> bytes:
    """For a 304, or a body that is byte for byte that of `earlier`."""
    profile = "server-not-modified" if response.status == 304 else "identical-payload-digest"
    fields = _about(url, response) | {
        "WARC-Profile": _REVISIT + profile,
        "WARC-Refers-To-Target-URI": url,
        "WARC-Refers-To-Date": rfc3339(earlier.fetched_at) or "",
        "WARC-Payload-Digest": earlier.payload_digest,
        "WARC-Truncated": "length",  # The block lacks the body (WARC 1.1, section 6.7.2).
    }
    return _member(_record("revisit", at, fields, _head(response)))


def inflated(members: bytes) -> list[bytes]:
    """The records in one or more gzip members. Each has passed its checksum."""
    records: list[bytes] = []
    while members or not records:
        stream = isal_zlib.decompressobj(31)
        records.append(stream.decompress(members))
        if not stream.eof:
            raise ValueError("it ends in the middle of a record")
        members = stream.unused_data
    return records


def _fields_and_block(record: bytes) -> tuple[dict[str, str], bytes]:
    header, _, block = record.partition(b"\r\n\r\n")
    fields = dict(line.split(": ", 1) for line in header.decode().split("\r\n")[1:])
    return fields, block[: int(fields["Content-Length"])]


def read_record(members: bytes) -> tuple[dict[str, str], Response | None]:
    """The WARC fields of one of our own records, and the response in it, if it holds one."""
    first, *others = inflated(members)
    fields, block = _fields_and_block(first)
    if fields["WARC-Type"] in ("warcinfo", "conversion"):
        return fields, None
    head, _, body = block.partition(b"\r\n\r\n")
    status_line, *lines = head.decode("latin-1").split("\r\n")
    cut = "" if fields["WARC-Type"] == "revisit" else fields.get("WARC-Truncated", "")
    response = Response(int(status_line.split()[1]), {}, body, head + b"\r\n\r\n", cut=cut)
    for line in lines:
        name, _, value = line.partition(":")
        response.add_header(name.lower(), value.strip())
    if others:
        conversion_fields, dom = _fields_and_block(others[0])
        join_conversion(response, conversion_fields[CONVERSION_FIELD], dom)
    return fields, response


def without_block(fields: dict[str, str]) -> bytes:
    """The revisit record that has these fields, with no HTTP headers. Those of its original then stand for it."""
    kept = fields | {"WARC-Truncated": "length", "Content-Length": "0"}
    lines = [f"{name}: {value}\r\n" for name, value in kept.items() if name != "Content-Type"]
    return _member(f"WARC/1.1\r\n{''.join(lines)}\r\n\r\n\r\n".encode())


def _about(url: str, response: Response) -> dict[str, str]:
    fields = {"WARC-Target-URI": url, "Content-Type": "application/http; msgtype=response"}
    if response.address:
        fields["WARC-IP-Address"] = response.address
    return fields


def _head(response: Response) -> bytes:
    if response.head:
        return response.head
    lines = [f"{name}: {' '.join(value.split())}\r\n" for name, value in response.headers.items()]
    return f"HTTP/1.1 {response.status} \r\n{''.join(lines)}\r\n".encode("latin-1", "replace")


def _new_id() -> str:
    return f"<urn:uuid:{uuid.uuid4()}>"


def _record(kind: str, at: float, fields: dict[str, str], *block: bytes, record_id: str = "") -> bytes:
    header = (
        f"WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Record-ID: {record_id or _new_id()}\r\n"
        f"WARC-Date: {rfc3339(at)}\r\n"
        + "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        + f"Content-Length: {sum(map(len, block))}\r\n\r\n"
    )
    return b"".join((header.encode(), *block, b"\r\n\r\n"))


def _member(record: bytes) -> bytes:
    return isal_zlib.compress(record, 1, 31)
