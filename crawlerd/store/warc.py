"""WARC 1.1 records, each one gzip member."""

import base64
import hashlib
import uuid
from importlib.metadata import version

from isal import isal_zlib

from crawlerd.model import Page, rfc3339
from crawlerd.protocols.base import Response

_REVISIT = "http://netpreserve.org/warc/1.1/revisit/"


def payload_digest(body: bytes) -> str:
    return "sha1:" + base64.b32encode(hashlib.sha1(body, usedforsecurity=False).digest()).decode()


def info_record(at: float, file_name: str) -> bytes:
    block = f"software: crawlerd/{version('crawlerd')}\r\nformat: WARC File Format 1.1\r\n".encode()
    return _record(
        "warcinfo", at, {"WARC-Filename": file_name, "Content-Type": "application/warc-fields"}, block
    )


def response_record(url: str, at: float, response: Response, digest: str) -> bytes:
    fields = _about(url, response) | {"WARC-Payload-Digest": digest}
    if response.cut:
        fields["WARC-Truncated"] = "length"
    return _record("response", at, fields, _head(response), response.body)


def revisit_record(url: str, at: float, response: Response, earlier: Page) -> bytes:
    """For a 304, or a body that is byte for byte that of `earlier`."""
    profile = "server-not-modified" if response.status == 304 else "identical-payload-digest"
    fields = _about(url, response) | {
        "WARC-Profile": _REVISIT + profile,
        "WARC-Refers-To-Target-URI": url,
        "WARC-Refers-To-Date": rfc3339(earlier.fetched_at) or "",
        "WARC-Payload-Digest": earlier.payload_digest,
    }
    return _record("revisit", at, fields, _head(response))


def read_record(member: bytes) -> tuple[dict[str, str], Response | None]:
    """The WARC fields of one of our own records, and the response in it, if it holds one."""
    header, _, block = isal_zlib.decompress(member, 31).partition(b"\r\n\r\n")
    fields = dict(line.split(": ", 1) for line in header.decode().split("\r\n")[1:])
    if fields["WARC-Type"] == "warcinfo":
        return fields, None
    head, _, body = block[: int(fields["Content-Length"])].partition(b"\r\n\r\n")
    status_line, *lines = head.decode("latin-1").split("\r\n")
    response = Response(
        int(status_line.split()[1]), {}, body, head + b"\r\n\r\n", cut=fields.get("WARC-Truncated", "")
    )
    for line in lines:
        name, _, value = line.partition(":")
        response.add_header(name.lower(), value.strip())
    return fields, response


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


def _record(kind: str, at: float, fields: dict[str, str], *block: bytes) -> bytes:
    header = (
        f"WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Record-ID: <urn:uuid:{uuid.uuid4()}>\r\n"
        f"WARC-Date: {rfc3339(at)}\r\n"
        + "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        + f"Content-Length: {sum(map(len, block))}\r\n\r\n"
    )
    return isal_zlib.compress(b"".join((header.encode(), *block, b"\r\n\r\n")), 1, 31)
