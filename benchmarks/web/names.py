"""A name server for the web's hosts (RFC 1035, section 4.1). No other name exists, and it asks nobody."""

import asyncio
from typing import Any, cast

from benchmarks.web.spec import address_of, host_named

_HEADER_BYTES = 12
_TYPE_A = b"\0\1"
_A_RECORD = b"\xc0\x0c" + _TYPE_A + b"\0\1" + (3600).to_bytes(4) + b"\0\4"  # The address follows.


class NameServer(asyncio.DatagramProtocol):
    def __init__(self, hosts: int) -> None:
        self._hosts = hosts

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.DatagramTransport, transport)

    def datagram_received(self, data: bytes, peer: Any) -> None:
        at, labels = _HEADER_BYTES, []
        while at < len(data) and data[at]:
            labels.append(data[at + 1 : at + 1 + data[at]])
            at += 1 + data[at]
        if len(data) < at + 5:
            return
        host = host_named(b".".join(labels).decode("latin-1").lower())
        flags, answer = b"\x85\x83", b""
        if host is not None and host < self._hosts:
            flags = b"\x85\x80"
            if data[at + 1 : at + 3] == _TYPE_A:
                answer = _A_RECORD + address_of(host).packed
        header = data[:2] + flags + b"\0\1" + bool(answer).to_bytes(2) + bytes(4)
        self._transport.sendto(header + data[_HEADER_BYTES : at + 5] + answer, peer)
