"""Sloppy heads, stray bytes, and the limit on all that a server sends apart from a body."""

import asyncio
import socket
from contextlib import suppress

import pytest

from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.base import FetchError, Request, Trouble
from crawlerd.plugins.protocols.framing import MAX_HEAD_BYTES
from crawlerd.plugins.protocols.http import HttpProtocol
from crawlerd.settings.file import from_table
from crawlerd.settings.schema import MIB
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


OK = b"HTTP/1.1 200 OK\r\n"
HELLO = b"Content-Length: 5\r\n\r\nhello"
CHUNKS = b"\r\n5\r\nhello\r\n0\r\n\r\n"
FORGED = OK + b"Content-Length: 6\r\n\r\nforged"
SLOPPY = {
    "space-before-colon": OK + b"X-Frame-Options : DENY\r\nContent-Length\t: 5\r\n\r\nhello",
    "no-header": OK + b"Warning from line 3\r\n: x\r\nBad Name: x\r\nN\xe4me: x\r\n" + HELLO,
    "folded": OK + b" X: a\r\nY: b\r\n\tc\r\n" + HELLO,
    "controls": OK + b"X: a\0b\x01\x7f\rc\r\n" + HELLO,
    "line-feeds": b"HTTP/1.1 200 OK\nContent-Length: 5\n\nhello",
    "doubled-returns": b"HTTP/1.1 200 OK\r\r\nContent-Length: 5\r\r\n\r\r\nhello",
    "odd-status": b"http/1.1   200OK\r\n" + HELLO,
    "no-code": b"HTTP/1.1\r\n" + HELLO,
    "version-2": b"HTTP/2 200\r\n" + HELLO,
    "bytes-first": b"\r\n\xef\xbb\xbf" + OK + HELLO,
    "interim": b"HTTP/1.1 103 Hints\r\nLink : x\r\n\r\n" + OK + HELLO,
    "many-headers": OK + b"Server: x\r\nETag: y\r\n" * 200 + HELLO,
    "length-twice": OK + b"Content-Length: 5\r\n" + HELLO,
    "length-list": OK + b"Content-Length: 5, 05\r\n\r\nhello",
    "identity": OK + b"Transfer-Encoding: identity\r\n" + HELLO,
    "chunked-with-length": OK + b"Content-Length: 2\r\nTransfer-Encoding: Chunked\r\n" + CHUNKS,
    "chunked-twice": OK + b"Transfer-Encoding: chunked\r\n" * 2 + CHUNKS,
    "loose-chunks": CHUNKED + b"5 \nhello\n0\n\n",
    "trailers": CHUNKED + b"2;a=b\r\nhe\r\n0x3\r\nllo\r\n0\r\nBad Name : x\r\n\r\n",
    "bytes-after": OK + HELLO + b"<!-- 0.1 s -->",
    "response-after": OK + HELLO + FORGED,
    "bytes-after-chunks": CHUNKED[:-2] + CHUNKS + b"<!-- 0.1 s -->",
    "response-after-chunks": CHUNKED[:-2] + CHUNKS + FORGED,
    "head-after-chunks": CHUNKED[:-2] + CHUNKS + b"HTTP/1.1 404 No\r\nContent-Length: 0\r\n\r\n",
}


@pytest.fixture
async def raw():
    """Gets a URL from a server that sends the given pieces, and leaves each connection open unless one is None."""
    script, writers = [], []

    async def serve(reader, writer):
        writers.append(writer)
        with suppress(OSError, asyncio.IncompleteReadError):
            while await reader.readuntil(b"\r\n\r\n"):
                for piece in script.pop():
                    writer.close() if piece is None else writer.write(piece)
                    await writer.drain()
                    await asyncio.sleep(0)

    async def get(*pieces):
        script.append(pieces)
        return await protocol.fetch(Request(url, ("127.0.0.1",), 16 * MIB))

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
    protocol = HttpProtocol(Context(from_table({"fetch": {"timeout_s": 5}})))
    get.connections = writers
    yield get
    await protocol.close()
    server.close()
    for writer in writers:
        writer.close()


@pytest.mark.parametrize("name", SLOPPY)
async def test_a_sloppy_response_is_read_and_leaves_the_next_alone(raw, name):
    data = SLOPPY[name]
    for _ in range(2):
        response = await raw(data)
        assert (response.status, response.body) == (200, b"hello")
        assert (await raw(OK + b"Content-Length: 4\r\n\r\nnext")).body == b"next"
    assert (await raw(*(data[at : at + 1] for at in range(len(data))))).body == b"hello"


async def test_only_a_clean_end_keeps_the_connection(raw):
    await raw(SLOPPY["space-before-colon"])
    await raw(CHUNKED[:-2] + CHUNKS)
    await raw(b"HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n")
    assert (await raw(b"HTTP/1.1 304 Not Modified\r\n" + HELLO)).body == b""
    assert len(raw.connections) == 1
    body = b"x" * 3_000_000
    assert (await raw(OK + b"Content-Length: 3000000\r\n\r\n" + body + b"!")).body == body
    assert (await raw(CHUNKED + b"%x\r\n%s\r\n0\r\n\r\n!" % (len(body), body))).body == body
    await raw(OK + HELLO)
    assert len(raw.connections) == 4


async def test_a_closed_connection_ends_chunks_only_after_the_last_one(raw):
    assert (await raw(CHUNKED + b"5\r\nhello\r\n0\r\n", None)).body == b"hello"
    with pytest.raises(FetchError, match="ended before"):
        await raw(CHUNKED + b"5\r\nhello\r\n", None)


async def test_late_stray_bytes_ask_for_a_new_connection(raw):
    await raw(OK + HELLO)
    with pytest.raises(FetchError) as raised:
        await raw(b"<!-- 0.1 s -->" + OK + HELLO)
    assert raised.value.trouble is Trouble.HUNG_UP


@pytest.mark.parametrize("length", [b"", b"-1", b"five", b"9" * 5000], ids=len)
async def test_a_length_that_is_no_number_is_ignored(raw, length):
    response = await raw(OK + b"Content-Length: " + length + b"\r\n\r\nhello", None)
    assert response.body == b"hello"
    assert b"\nContent-Length" not in response.head


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (OK + b"Content-Length: 4\r\n" + HELLO, "disagree"),
        (b"HTTP/1.1 2000 OK\r\n" + HELLO, "three digits"),
        (OK + b"A: b\r\n" * 1000 + HELLO, "1,000 headers"),
        (CHUNKED + b"hello\r\n", "has no size"),
        (CHUNKED + b"2\r\nhello\r\n0\r\n\r\n", "longer than it says"),
    ],
    ids=["lengths", "code", "headers", "no-chunk", "long-chunk"],
)
async def test_a_doubtful_response_is_refused(raw, data, reason):
    with pytest.raises(FetchError, match=reason):
        await raw(data)


@pytest.mark.parametrize(
    ("values", "meant"),
    [
        (["text/html, text/html"], "text/html"),
        (["text/html; charset=koi8-r", "text/html"], "text/html; charset=koi8-r"),
        (["text/plain; charset=koi8-r, text/html", "*/*", "nonsense", ""], "text/html"),
        (['text/html; note="a, b/c"'], 'text/html; note="a, b/c"'),
    ],
)
async def test_a_repeated_content_type(raw, values, meant):
    lines = "".join(f"Content-Type: {value}\r\n" for value in values)
    assert (await raw(OK + lines.encode() + HELLO)).headers["content-type"] == meant


async def test_a_sloppy_site_is_crawled_by_its_robots_txt(crawler, site):
    def sloppy(body):
        head = OK + b"X-Frame-Options : DENY\r\nContent-Type: text/html, text/html\r\n"
        head += b"Content-Length: %d\r\n" % len(body) * 2
        return lambda seen: seen.writer.write(head + b"\r\n" + body + b"stray")

    site.add("/robots.txt", sloppy(b"User-agent: *\nDisallow: /caf\xe9\nSitemap: /\xe9.xml"))
    links = b"".join(b'<a href="/caf%s">x</a>' % end for end in (b"%E9", b"%e9/x", b"%C3%A9", b"e"))
    await crawler.crawl(site.add("/", sloppy(b"<p>pelican</p>" + links)))
    assert crawler.found("pelican") == [site.url()]
    assert sorted(site.paths()) == ["/", "/%E9.xml", "/cafe"]
    assert "Disallow: /café" in crawler.record(site.url("/caf%E9")).reason
