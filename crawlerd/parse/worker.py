"""A parse worker process. It reads tasks from a socket and answers each, in order.

A message is a 4-byte length and MessagePack. The first is a `Briefing`, answered by an empty one.
"""

import ctypes
import gc
import os
import resource
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from crawlerd.config import MIB, Settings
from crawlerd.logs import start_logging
from crawlerd.messages import ParseTask
from crawlerd.parse.page import Processor
from crawlerd.plugins import Context

RETIRED = 75  # The exit status of a worker that leaves because it has grown.
MAX_MEMORY_BYTES = 2048 * MIB
_RETIRE_AFTER_GROWTH_BYTES = 192 * MIB
_PR_SET_PDEATHSIG = 1
_encode = msgspec.msgpack.Encoder().encode


class Briefing(msgspec.Struct):
    settings: Settings
    directory: str
    schemes: list[str]
    files: dict[str, str]


def framed(message: object) -> bytes:
    data = _encode(message)
    return len(data).to_bytes(4) + data


def _receive(stream: BinaryIO) -> bytes:
    size = int.from_bytes(stream.read(4))
    data = stream.read(size)
    if not size or len(data) < size:
        sys.exit(0)
    return data


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def main(descriptor: int) -> None:
    # The daemon decides when its workers end, and the kernel ends them if the daemon dies.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    channel = socket.socket(fileno=descriptor)
    channel.setblocking(True)
    stream = channel.makefile("rb")
    briefing = msgspec.msgpack.decode(_receive(stream), type=Briefing)
    start_logging(briefing.settings.log.level, briefing.settings.log.format)
    process = Processor(
        Context(briefing.settings, Path(briefing.directory), files=briefing.files), briefing.schemes
    ).process
    memory = _resident_bytes() + max(MAX_MEMORY_BYTES, 64 * briefing.settings.fetch.max_bytes)
    with suppress(ValueError):  # A lower limit is in force.
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.nice(5)  # The daemon feeds every worker, so it must not wait for a core.
    gc.freeze()
    gc.set_threshold(20_000)
    decode = msgspec.msgpack.Decoder(ParseTask).decode
    retire_at, next_check = _resident_bytes() + _RETIRE_AFTER_GROWTH_BYTES, 0.0
    channel.sendall(bytes(4))
    while True:
        task = decode(_receive(stream))
        started = time.monotonic()
        report = process(task)
        report.busy_s = time.monotonic() - started
        channel.sendall(framed(report))
        if started + report.busy_s > next_check:
            next_check = time.monotonic() + 0.5
            if _resident_bytes() > retire_at:
                sys.exit(RETIRED)


if __name__ == "__main__":
    with suppress(ConnectionError):
        main(int(sys.argv[1]))
