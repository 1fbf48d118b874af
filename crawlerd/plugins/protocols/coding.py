"""Content codings, undone without ever holding more than a stated number of bytes."""

import io
import zlib

import brotli
import zstandard
from isal import isal_zlib

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
MAX_DECODED_BYTES = 1 << 30  # Of a stored body that is read back.
_MAX_LAYERS = 3
IsalError: type[Exception] = isal_zlib.error  # type: ignore[assignment]  # Its stub has it as an instance.


class CodingError(ValueError):
    pass


def decode(body: bytes, content_encoding: str, max_bytes: int, whole: bool = True) -> bytes:
    """At most `max_bytes + 1` bytes of the decoded body, so the caller can tell that there was more.

    With `whole`, a stream that ends early is an error. Names that are no coding ("identity",
    "utf-8", "none") are passed over, as browsers do.
    """
    names = [name for part in content_encoding.lower().split(",") if (name := part.strip()) in _DECODERS]
    if len(names) > _MAX_LAYERS:
        raise CodingError(f"more than {_MAX_LAYERS} content codings")
    if not body:
        return body
    for name in reversed(names):
        try:
            body, ended = _DECODERS[name](body, max_bytes + 1)
        except (zlib.error, IsalError, brotli.error, zstandard.ZstdError) as error:
            raise CodingError(f"its {name} coding is damaged: {error}") from None
        if len(body) > max_bytes:
            return body[: max_bytes + 1]
        if whole and not ended:
            raise CodingError(f"its {name} coding ends early")
    return body


def _gzip(body: bytes, limit: int) -> tuple[bytes, bool]:
    if not body.startswith(b"\x1f\x8b"[: len(body)]):  # Labelled, but never compressed.
        return body, True
    output = bytearray()
    while True:  # Once for each member.
        stream = isal_zlib.decompressobj(31)
        output += stream.decompress(body, limit - len(output))
        body = stream.unused_data
        if not stream.eof or len(output) >= limit or not body.startswith(b"\x1f\x8b"):
            return bytes(output), stream.eof


def _deflate(body: bytes, limit: int) -> tuple[bytes, bool]:
    # Some servers omit the zlib wrapper (RFC 9110, section 8.4.1.2).
    wrapped = len(body) > 0 and body[0] & 0x0F == 8 and int.from_bytes(body[:2]) % 31 == 0
    stream = zlib.decompressobj(15 if wrapped else -15)
    return stream.decompress(body, limit), stream.eof


def _brotli(body: bytes, limit: int) -> tuple[bytes, bool]:
    stream = brotli.Decompressor()
    return stream.process(body, output_buffer_limit=limit), stream.is_finished()


def _zstd(body: bytes, limit: int) -> tuple[bytes, bool]:
    codec = zstandard.ZstdDecompressor(max_window_size=1 << 27)
    output = io.BufferedReader(codec.stream_reader(body, read_across_frames=True)).read(limit)
    # The reader cannot tell a frame that ends early. It has shown the output to be small, so a second pass is safe.
    while body and len(output) < limit:
        frame = codec.decompressobj()
        frame.decompress(body)
        if not frame.eof:
            return output, False
        body = frame.unused_data
    return output, True


_DECODERS = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "br": _brotli, "zstd": _zstd}
