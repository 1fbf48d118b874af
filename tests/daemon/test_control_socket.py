import asyncio

import pytest


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        pytest.param(b"GET /record?url=x HTTP/1.0\r\n\r\n", 200, id="curl"),
        pytest.param(b"\x00\xffgarbage\r\n\r\n", 400, id="garbage"),
        pytest.param(b"GET /stop HTTP/1.0\r\n\r\n", 404, id="get-changes-nothing"),
        pytest.param(b"POST /_rows HTTP/1.0\r\n\r\n", 404, id="private-method"),
        pytest.param(
            b'POST /inject HTTP/1.0\r\nContent-Length: 12\r\n\r\n{"seeds": 1}', 400, id="wrong-type"
        ),
        pytest.param(
            b"POST /inject HTTP/1.0\r\nContent-Length: 34000000\r\n\r\n" + b" " * 34_000_000,
            413,
            id="oversized",
        ),
    ],
)
async def test_the_socket_answers_anything_and_is_not_harmed(crawler, request_bytes, status):
    async with crawler.running() as daemon:
        reader, writer = await asyncio.open_unix_connection(crawler.directory / "control.sock")
        writer.write(request_bytes)
        assert int((await reader.readline()).split()[1]) == status
        writer.transport.abort()
        assert (await daemon.perform("status", {}))["state"] == "running"
