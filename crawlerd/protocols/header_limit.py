"""A limit on all that a server sends apart from a body: headers, 1xx responses, chunk extensions, trailers.

aiohttp limits each header line and their number, but not their total, and it reads 1xx responses for
ever. So a `_Meter` stands between each connection and aiohttp's parser, and counts the bytes first.
"""

import asyncio
from typing import Any, Self, cast

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import RawResponseMessage

from crawlerd.protocols.base import FetchError, Trouble

MAX_HEAD_BYTES = 128 * 1024
_SWITCHING_PROTOCOLS = 101  # The one 1xx status after which no other response comes.
_LIMIT = f"{MAX_HEAD_BYTES // 1024} KiB"


class MeteredResponse(aiohttp.ClientResponse):
    """The `response_class` of a session whose connections are to be metered."""

    async def start(self, connection: Connection) -> Self:
        transport, handler = connection.transport, connection.protocol
        if transport is None or handler is None or transport.is_closing():
            await super().start(connection)  # No more bytes can come.
            return self
        meter = transport.get_protocol()
        if not isinstance(meter, _Meter):
            meter = _Meter(transport, handler)
            transport.set_protocol(meter)
        meter.expect_head()
        await super().start(connection)
        meter.expect_body(self.content)  # In case the server sent its head before the meter was in place.
        return self


class _Meter(asyncio.Protocol):
    """Passes a connection's events on to aiohttp's handler, and aborts the connection at the limit."""

    def __init__(self, transport: asyncio.Transport, handler: ResponseHandler) -> None:
        self._transport = transport
        self._handler = handler
        self._body: aiohttp.StreamReader | None = None  # None until the final head has been parsed.
        self._room_bytes = MAX_HEAD_BYTES
        # The handler gives each parsed head to its own `feed_data`. The task that waits for the head
        # learns of it only later, when several more reads may have happened.
        self._queue_head = handler.feed_data
        cast(Any, handler).feed_data = self._head_parsed

    def expect_head(self) -> None:
        self._body = None
        self._room_bytes = MAX_HEAD_BYTES

    def expect_body(self, body: aiohttp.StreamReader) -> None:
        self._body = body
        self._room_bytes = MAX_HEAD_BYTES

    def _head_parsed(self, parsed: tuple[RawResponseMessage, aiohttp.StreamReader], size: int = 0) -> None:
        head, body = parsed
        is_interim = 100 <= head.code < 200 and head.code != _SWITCHING_PROTOCOLS
        if self._body is None and not is_interim:
            self.expect_body(body)
        self._queue_head(parsed, size)

    def data_received(self, data: bytes) -> None:
        if self._body is None:
            data = self._feed_head(data)
        if data and self._body is not None:
            self._feed_body(self._body, data)

    def _feed_head(self, data: bytes) -> bytes:
        """Returns the bytes that lie beyond the limit, which only a body may own."""
        allowed, rest = data[: self._room_bytes], data[self._room_bytes :]
        self._room_bytes -= len(allowed)
        self._handler.data_received(allowed)
        if self._body is None and not self._room_bytes:
            reason = f"its headers, with those of any 1xx responses, are larger than {_LIMIT}"
            self._handler.set_exception(FetchError(Trouble.BROKEN, reason))
            self._transport.abort()
        return rest

    def _feed_body(self, body: aiohttp.StreamReader, data: bytes) -> None:
        if body.is_eof():  # No request asked for these bytes, and nothing would ever read them.
            self._transport.abort()
            return
        size_before = body.total_bytes
        self._handler.data_received(data)
        if body.total_bytes > size_before:
            self._room_bytes = MAX_HEAD_BYTES
            return
        self._room_bytes -= len(data)
        if self._room_bytes < 0 and not body.is_eof():
            reason = f"its trailers or chunk extensions are larger than {_LIMIT}"
            body.set_exception(FetchError(Trouble.BROKEN, reason))
            self._transport.abort()

    def eof_received(self) -> None:
        self._handler.eof_received()

    def connection_lost(self, error: Exception | None) -> None:
        del self._handler.feed_data  # The handler and the meter refer to each other until here.
        self._handler.connection_lost(error)

    def pause_writing(self) -> None:
        self._handler.pause_writing()

    def resume_writing(self) -> None:
        self._handler.resume_writing()
