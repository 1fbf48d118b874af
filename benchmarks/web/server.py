"""The server's process. One listener, tied to the loopback device, answers for every host.

It takes a folder with spec.json (and server.pem), and prints its ports as a line of JSON. It answers
each line of input once its log is flushed, and ends with its input, so it cannot outlive its parent.
"""

import asyncio
import gc
import json
import os
import resource
import socket
import ssl
import struct
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import msgspec
import uvloop

from benchmarks.web.answers import Answers
from benchmarks.web.log import ABANDONED, RECORD, RESET
from benchmarks.web.names import NameServer
from benchmarks.web.spec import Spec, host_at, page_at

_MAX_HEAD_BYTES = 65_536
_NO_LINGER = struct.pack("ii", 1, 0)  # Closing then sends RST.


@dataclass(frozen=True, slots=True)
class Shared:
    hosts: int
    answers: Answers
    log: BinaryIO
    loop: asyncio.AbstractEventLoop
    started: float


class Connection(asyncio.Protocol):
    """Every request is taken for a GET."""

    __slots__ = ("_host", "_latency_s", "_shared", "_transport", "_unread")

    def __init__(self, shared: Shared) -> None:
        self._shared, self._unread = shared, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._host = host_at(socket.inet_aton(transport.get_extra_info("sockname")[0]))
        self._latency_s = self._shared.answers.latency_s(self._host)
        if not 0 <= self._host < self._shared.hosts:
            self._transport.abort()

    def data_received(self, data: bytes) -> None:
        *heads, self._unread = (self._unread + data).split(b"\r\n\r\n")
        for head in heads:
            if self._latency_s:
                self._shared.loop.call_later(self._latency_s, self._answer, head, time.monotonic())
            else:
                self._answer(head, time.monotonic())
        if len(self._unread) > _MAX_HEAD_BYTES:
            self._transport.abort()

    def _answer(self, head: bytes, started: float) -> None:
        shared, transport = self._shared, self._transport
        page = page_at(head.partition(b" ")[2].partition(b" ")[0].decode("latin-1"))
        if transport.is_closing():
            shared.log.write(RECORD.pack(started, started, self._host, page, 0, ABANDONED))
            return
        status, version, reply = shared.answers.answer(self._host, page, head, started - shared.started)
        shared.log.write(RECORD.pack(started, time.monotonic(), self._host, page, version, status))
        if status == RESET:
            with suppress(OSError):
                transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
            transport.abort()
            return
        transport.write(reply)
        if b"\r\nconnection: close" in head.lower():
            transport.close()


def _listener() -> socket.socket:
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")  # Before bind: never open wider.
    listener.bind(("0.0.0.0", 0))
    return listener


async def _serve(folder: Path, log: BinaryIO) -> None:
    spec = msgspec.json.decode((folder / "spec.json").read_bytes(), type=Spec)
    loop, listener, tls = asyncio.get_running_loop(), _listener(), None
    if spec.tls:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "server.pem")
    port = listener.getsockname()[1]
    shared = Shared(spec.hosts, Answers(spec, port), log, loop, time.monotonic())
    await loop.create_server(lambda: Connection(shared), sock=listener, ssl=tls, backlog=4096)
    dns, _ = await loop.create_datagram_endpoint(lambda: NameServer(spec.hosts), ("127.0.0.1", 0))
    dns.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
    gc.freeze()
    gc.set_threshold(50_000)
    dns_port = dns.get_extra_info("sockname")[1]
    print(json.dumps({"port": port, "dns_port": dns_port, "started": shared.started}), flush=True)
    while await asyncio.to_thread(os.read, sys.stdin.fileno(), 1):
        log.flush()
        print(flush=True)


def main() -> None:
    folder, most_files = Path(sys.argv[1]), resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with (folder / "log").open("wb") as log:
        uvloop.run(_serve(folder, log))


if __name__ == "__main__":
    main()
