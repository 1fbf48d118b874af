"""The limit on all that a server sends apart from a body."""

import asyncio
import socket

import pytest

from crawlerd.config import MIB
from crawlerd.plugins import Context
from crawlerd.protocols.base import FetchError, Request
from crawlerd.protocols.header_limit import MAX_HEAD_BYTES
from crawlerd.protocols.http import HttpProtocol
from tests.support.harness import eventually
from tests.support.web import Reply, chunked

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
LONG_LINE = b"X-Filler: " + b"x" * 60_000 + b"\r\n"


@pytest.fixture
async def get(site):
    protocol = HttpProtocol(Context())
    yield lambda path: protocol.fetch(Request(site.url(path), (site.address,), 16 * MIB))
    await protocol.close()


def flood(start, piece, sent):
    """A handler that sends `piece` until the client hangs up, and counts the bytes in `sent`."""

    async def send(seen):
        seen.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65_536)
        seen.writer.write(start)
        while True:
            seen.writer.write(piece)
            sent.append(len(piece))
            await seen.writer.drain()
            await asyncio.sleep(0)

    return send


@pytest.mark.parametrize(
    ("start", "piece", "reason"),
    [
        pytest.param(b"HTTP/1.1 200 OK\r\n", LONG_LINE, "headers", id="header-lines"),
        pytest.param(b"", b"HTTP/1.1 100 Continue\r\n\r\n" * 1000, "1xx", id="100-continue"),
        pytest.param(b"", b"HTTP/1.1 103 Early Hints\r\n" + LONG_LINE + b"\r\n", "1xx", id="early-hints"),
        pytest.param(b"", b"\r\n" * 10_000, "headers", id="blank-lines"),
        pytest.param(CHUNKED + b"1\r\nx\r\n0\r\n", LONG_LINE, "trailers", id="trailers"),
        pytest.param(CHUNKED + b"1;a=", b"x" * 60_000, "chunk extensions", id="chunk-extension"),
    ],
)
@pytest.mark.parametrize("kept_alive", [False, True])
async def test_a_flood_outside_the_body_is_ended_early(site, get, start, piece, reason, kept_alive):
    sent = []
    site.add("/flood", flood(start, piece, sent))
    if kept_alive:
        await get("/")
    with pytest.raises(FetchError, match=f"{reason}.* larger than 128 KiB"):
        await get("/flood")
    await eventually(lambda: not site.connections)
    assert sum(sent) < 8 * MIB  # The sockets' buffers hold some that the client never read.
    assert (await get("/")).body == b"missing"


async def test_a_flood_after_the_response_closes_the_connection(site, get):
    async def answer_then_flood(seen):
        seen.writer.write(Reply("whole").encode())
        await eventually(lambda: answered)
        await flood(b"", b"HTTP/1.1 100 Continue\r\n\r\n" * 1000, sent)(seen)

    sent, answered = [], []
    site.add("/", answer_then_flood)
    answered.append(await get("/"))
    await eventually(lambda: not site.connections, timeout_s=5)
    assert answered[0].body == b"whole"
    assert sum(sent) < 8 * MIB


@pytest.mark.parametrize(("excess", "fits"), [(0, True), (1, False)])
async def test_the_limit_is_exact_and_counts_no_body_and_no_earlier_response(site, get, excess, fits):
    body = b"b" * 600_000
    start = (
        b"HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 600000\r\n"
        + 2 * LONG_LINE
        + b"X: "
    )
    head = start.ljust(MAX_HEAD_BYTES - 4 + excess, b"y") + b"\r\n\r\n"
    site.add("/", lambda seen: seen.writer.write(head + body))
    await get("/earlier")
    if fits:
        assert (await get("/")).body == body
    else:
        with pytest.raises(FetchError, match="128 KiB"):
            await get("/")


async def test_a_body_in_tiny_chunks_is_no_flood(site, get):
    site.add("/", chunked(b"x" * 50_000, 1))
    assert (await get("/")).body == b"x" * 50_000
