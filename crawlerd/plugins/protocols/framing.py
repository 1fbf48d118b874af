"""Where each response on a connection begins and ends.

aiohttp's parser refuses heads that browsers read, takes stray bytes for the next response, and has no limit on
1xx responses or trailers. So a `_Framer` stands between each connection and that parser. The framer reads the
head and the chunks itself, and gives the parser only a head that says how the body ends, and then that body.
"""

import asyncio
import re
from typing import Any, Self, cast

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import RawResponseMessage

from crawlerd.plugins.protocols.base import FetchError, Trouble
from crawlerd.plugins.protocols.chunks import Chunks
from crawlerd.plugins.protocols.heads import STATUS_LINE, Head, read_head

MAX_HEAD_BYTES = 128 * 1024
_SWITCHING_PROTOCOLS = 101  # The one 1xx status after which no other response comes.
_LIMIT = f"{MAX_HEAD_BYTES // 1024} KiB"
_END_OF_HEAD = re.compile(rb"\n\r{0,2}\n")
_LAST_CHUNK = b"0\r\n\r\n"
_TELLING_BYTES = 8  # So many bytes show whether a status line has begun.


class FramedResponse(aiohttp.ClientResponse):
    """The `response_class` of a session whose connections are to have framers."""

    # None if the server spoke before it was asked, so that aiohttp has read the head.
    head: Head | None = None

    async def start(self, connection: Connection) -> Self:
        transport, handler = connection.transport, connection.protocol
        if transport is None or handler is None or transport.is_closing():
            await super().start(connection)  # No more bytes can come.
            return self
        framer = transport.get_protocol()
        if not isinstance(framer, _Framer):
            framer = _Framer(transport, handler)
            transport.set_protocol(framer)
        framer.expect_head(self)
        await super().start(connection)
        if self.head is None:
            handler.force_close()
            framer.expect_body(self.content)
        return self


class _Framer(asyncio.Protocol):
    """Passes one response for each request on to aiohttp's handler. For the event loop only."""

    def __init__(self, transport: asyncio.Transport, handler: ResponseHandler) -> None:
        self._transport = transport
        self._handler = handler
        self._requests = 0
        self._response: FramedResponse | None = None  # The one that waits for its head.
        self._unread = bytearray()  # The head so far.
        self._body: aiohttp.StreamReader | None = None  # None until the final head has been parsed.
        self._body_bytes_left: int | None = None  # None while that is not known.
        self._chunks: Chunks | None = None
        self._room_bytes = MAX_HEAD_BYTES  # For the heads.
        # The handler gives each parsed head to its own `feed_data`. The task that waits for the head
        # learns of it only later, when several more reads may have happened.
        self._queue_head = handler.feed_data
        cast(Any, handler).feed_data = self._head_parsed

    def expect_head(self, response: FramedResponse) -> None:
        self._requests += 1
        self._response = response
        self._body = None
        self._body_bytes_left = None
        self._chunks = None
        self._room_bytes = MAX_HEAD_BYTES

    def expect_body(self, body: aiohttp.StreamReader) -> None:
        self._response = None
        self._body = body

    def _head_parsed(self, parsed: tuple[RawResponseMessage, aiohttp.StreamReader], size: int = 0) -> None:
        self.expect_body(parsed[1])
        self._queue_head(parsed, size)

    def data_received(self, data: bytes) -> None:
        if self._response is not None and len(self._handler):  # The server spoke before it was asked.
            self._handler.data_received(data)
            return
        if self._response is not None:
            data = self._feed_head(self._response, data)
        if data and self._body is not None:
            self._feed_body(self._body, data)

    def _feed_head(self, response: FramedResponse, data: bytes) -> bytes:
        """Returns the bytes that follow the final head, once that is whole."""
        unread = self._unread
        searched = max(0, len(unread) - 3)
        unread += data
        while True:
            if unread[:1].isspace():
                self._take(len(unread) - len(unread.lstrip()))
            end = _END_OF_HEAD.search(unread, searched)
            if len(unread) >= _TELLING_BYTES and not STATUS_LINE.match(unread, 0, _TELLING_BYTES):
                return self._refuse_start()
            is_too_large = end.end() > self._room_bytes if end else len(unread) >= self._room_bytes
            if is_too_large:
                reason = f"its headers, with those of any 1xx responses, are larger than {_LIMIT}"
                return self._fail(Trouble.BROKEN, reason)
            if end is None:
                return b""
            try:
                head = read_head(self._take(end.end()))
            except ValueError as error:
                return self._fail(Trouble.BROKEN, f"not valid HTTP: {error}")
            if head.status >= 200 or head.status == _SWITCHING_PROTOCOLS:
                break
            searched = 0
        rest = self._take(len(unread))
        response.head = head
        self._body_bytes_left = head.length
        self._chunks = Chunks() if head.is_chunked else None
        self._handler.data_received(head.framing())
        return rest

    def _take(self, size: int) -> bytes:
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        self._room_bytes -= size
        return taken

    def _refuse_start(self) -> bytes:
        # The bytes may be left from the response before, so a new connection can help.
        if self._requests > 1:
            return self._fail(Trouble.HUNG_UP, "stray bytes came on a kept-alive connection")
        return self._fail(Trouble.BROKEN, f"not valid HTTP: it starts with {self._take(40)!r}")

    def _fail(self, trouble: Trouble, reason: str) -> bytes:
        self._response = None
        self._handler.set_exception(FetchError(trouble, reason))
        self._transport.abort()
        return b""

    def _feed_body(self, body: aiohttp.StreamReader, data: bytes) -> None:
        if body.is_eof() or self._body_bytes_left == 0:  # No request asked for these bytes.
            self._handler.force_close()
            if body.is_eof():  # Otherwise the parser still holds some of the body.
                self._transport.abort()
        elif self._chunks is not None:
            self._feed_chunks(body, self._chunks, data)
        elif self._body_bytes_left is None:
            self._handler.data_received(data)
        else:
            if len(data) > self._body_bytes_left:
                data = data[: self._body_bytes_left]
                self._handler.force_close()
            self._body_bytes_left -= len(data)
            self._handler.data_received(data)

    def _feed_chunks(self, body: aiohttp.StreamReader, chunks: Chunks, piece: bytes) -> None:
        """The parser gets all the data of one read as one well-formed chunk."""
        try:
            data = chunks.feed(piece)
            if chunks.bytes_since_data > MAX_HEAD_BYTES:
                raise ValueError(f"its trailers or chunk extensions are larger than {_LIMIT}")
        except ValueError as error:
            self._chunks = None
            self._body_bytes_left = 0
            body.set_exception(FetchError(Trouble.BROKEN, f"not valid HTTP: {error}"))
            self._transport.abort()
            return
        if data:
            data = b"%x\r\n%b\r\n" % (len(data), data)
        if chunks.is_done:
            self._body_bytes_left = 0
            data += _LAST_CHUNK
        if chunks.has_stray_bytes:
            self._handler.force_close()
        if data:
            self._handler.data_received(data)

    def eof_received(self) -> None:
        self._handler.eof_received()

    def connection_lost(self, error: Exception | None) -> None:
        if self._chunks is not None and self._chunks.has_all_data and not self._chunks.is_done:
            self._handler.force_close()
            self._handler.data_received(_LAST_CHUNK)  # Only the final empty line is missing.
        del self._handler.feed_data  # The handler and the framer refer to each other until here.
        self._handler.connection_lost(error)

    def pause_writing(self) -> None:
        self._handler.pause_writing()

    def resume_writing(self) -> None:
        self._handler.resume_writing()
