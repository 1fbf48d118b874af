"""A response's status line and headers, read as leniently as browsers read them. No I/O."""

import re
from typing import NamedTuple

MAX_FIELDS = 1000
# A few stray bytes may come first, and the version, the code and the phrase may each be missing.
STATUS_LINE = re.compile(
    rb".{0,4}?HTTP(?:/(\d)(?:\.(\d))?)?[^ \t\r\n]*+[ \t]*+(\d*+)[ \t]*+([^\r\n]*+)", re.I | re.S
)
# A line without a name and a colon is skipped.
_FIELD = re.compile(rb"\n([-!#$%&'*+.^_`|~0-9A-Za-z]++)[ \t]*+:[ \t]*+([^\r\n]*+)")
_FOLD = re.compile(rb"\r?\n[ \t]+")
_CONTROLS = bytes([*range(9), 11, 12, *range(14, 32), 127])
_CONTROLS_AS_SPACES = bytes.maketrans(_CONTROLS, b" " * len(_CONTROLS))
_FRAMING = frozenset({b"content-length", b"transfer-encoding", b"connection"})
_WITHOUT_BODY = (204, 304)
_MAX_LENGTH_DIGITS = 18

Field = tuple[bytes, bytes]


class Head(NamedTuple):
    status: int
    status_line: bytes
    fields: list[Field]
    is_chunked: bool
    length: int | None  # None if the body ends with its last chunk, or with the connection.
    is_last: bool  # The connection must not carry another request.

    def framing(self) -> bytes:
        """A well-formed head that says only how this response ends."""
        head = b"HTTP/1.1 %d \r\n" % self.status
        if self.is_chunked:
            head += b"Transfer-Encoding: chunked\r\n"
        elif self.length is not None:
            head += b"Content-Length: %d\r\n" % self.length
        return head + (b"Connection: close\r\n\r\n" if self.is_last else b"\r\n")


def read_head(data: bytes) -> Head:
    """Raises ValueError if the head has no status, or leaves the length of its body in doubt."""
    data = data.translate(_CONTROLS_AS_SPACES)
    start = STATUS_LINE.match(data)
    if start is None or len(start[3]) not in (0, 3) or start[3].startswith(b"0"):
        raise ValueError("its status line has no code of three digits")
    status = int(start[3] or b"200")
    is_http_1_1 = (start[1] or b"1", start[2] or b"0") >= (b"1", b"1")
    fields: list[Field] = []
    framing: dict[bytes, list[bytes]] = {}
    for name, value in _FIELD.findall(_unfolded(data), start.end()):
        fields.append((name, value.rstrip()))
        if (key := name.lower()) in _FRAMING:
            framing.setdefault(key, []).extend(map(bytes.strip, value.lower().split(b",")))
    if len(fields) > MAX_FIELDS:
        raise ValueError(f"it has more than {MAX_FIELDS:,} headers")

    connection = framing.get(b"connection", ())
    is_last = b"close" in connection or not (is_http_1_1 or b"keep-alive" in connection)
    status_line = b"HTTP/1.%s %d %s" % (b"1" if is_http_1_1 else b"0", status, start[4])
    if status < 200 or status in _WITHOUT_BODY:
        return Head(status, status_line, fields, False, 0, is_last or status < 200)
    # Chunks outrank a length, and a response with both ends its connection (RFC 9112, section 6.3).
    is_chunked = b"chunked" in framing.get(b"transfer-encoding", ())
    lengths = framing.get(b"content-length", [])
    length = None if is_chunked else _stated_length(lengths)
    if lengths and length is None:
        is_last = True
        fields = [(_name_without_length(name), value) for name, value in fields]
    return Head(status, status_line, fields, is_chunked, length, is_last)


def _unfolded(data: bytes) -> bytes:
    """A line that starts with a space goes on with the header above. The status line has no such sequel."""
    if b"\n " not in data and b"\n\t" not in data:
        return data
    status_line, _, rest = data.partition(b"\n")
    return status_line + b"\n" + _FOLD.sub(b" ", rest.lstrip())


def _stated_length(values: list[bytes]) -> int | None:
    lengths = {int(value) for value in values if value.isdigit() and len(value) <= _MAX_LENGTH_DIGITS}
    if len(lengths) > 1:
        raise ValueError("its Content-Length headers disagree")
    return lengths.pop() if lengths else None


def _name_without_length(name: bytes) -> bytes:
    """A Content-Length that was not believed must not mislead a reader of the archive."""
    return b"X-Crawler-" + name if name.lower() == b"content-length" else name
