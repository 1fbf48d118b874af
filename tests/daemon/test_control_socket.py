import asyncio

import pytest

from crawlerd.model.errors import CrawlerdError
from crawlerd.operations.jobs import Jobs
from crawlerd.operations.socket_client import SocketClient
from crawlerd.operations.table import KeepHouse
from crawlerd.store.directory import CrawlDirectory


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        pytest.param(b"GET /record?url=x HTTP/1.0\r\n\r\n", 200, id="curl"),
        pytest.param(b"\x00\xffgarbage\r\n\r\n", 400, id="garbage"),
        pytest.param(b"GET /stop HTTP/1.0\r\n\r\n", 404, id="get-changes-nothing"),
        pytest.param(
            b"POST /inject HTTP/1.0\r\nContent-Length: 79\r\n\r\n"
            b'{"seeds": [{"url": "http://a.test/"}], "tally": {"id": %d}}' % 2**70,
            400,
            id="huge-tally-id",
        ),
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


async def test_a_jobs_runtime_error_is_logged_and_reported_as_itself(crawler, monkeypatch, caplog):
    async def fail(jobs):
        raise RuntimeError("the real cause")

    monkeypatch.setattr(Jobs, "keep_house", fail)
    async with crawler.running():
        with pytest.raises(CrawlerdError, match=r"^RuntimeError: the real cause$"):
            await asyncio.to_thread(SocketClient(CrawlDirectory(crawler.directory)).call, KeepHouse())
    assert "RuntimeError: the real cause" in caplog.text
