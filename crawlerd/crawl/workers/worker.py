"""A parse worker process. It reads tasks from a socket and answers each, in order.

A message is a 4-byte length and MessagePack. The first is a `Briefing`, answered by an empty one.
The file of a spooled body comes over a second socket, ahead of its task.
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

from crawlerd.crawl.messages import ParseTask, Task
from crawlerd.crawl.workers.briefing import Briefing
from crawlerd.crawl.workers.page import Processor
from crawlerd.plugins.loading import Context
from crawlerd.settings.schema import MIB
from crawlerd.util.logs import start_logging
from crawlerd.util.memory import return_free_memory

RETIRED = 75  # The exit status of a worker that leaves because it has grown.
LENGTH_BYTES = 4
MAX_MEMORY_BYTES = 2048 * MIB
_RETIRE_AFTER_GROWTH_BYTES = 192 * MIB
_PR_SET_PDEATHSIG = 1
_encode = msgspec.msgpack.Encoder().encode
_decode_task = msgspec.msgpack.Decoder(Task).decode


def framed(message: object) -> bytes:
    data = _encode(message)
    return len(data).to_bytes(LENGTH_BYTES) + data


def _receive(stream: BinaryIO) -> bytes:
    size = int.from_bytes(stream.read(LENGTH_BYTES))
    data = stream.read(size)
    if not size or len(data) < size:
        sys.exit(0)
    return data


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def _receive_body(files: socket.socket, size: int) -> bytes:
    _, (descriptor,), _, _ = socket.recv_fds(files, 1, 1)
    with open(descriptor, "rb") as file:
        file.seek(0)
        return file.read(size)


def _answer(task: ParseTask, files: socket.socket, processor: Processor) -> bytes:
    started = time.monotonic()
    if task.spooled_bytes:
        task.response.body = _receive_body(files, task.spooled_bytes)
    reply = processor.reply(task)
    reply.busy_s = time.monotonic() - started
    return framed(reply)


def _limit_process(max_body_bytes: int) -> None:
    memory = _resident_bytes() + max(MAX_MEMORY_BYTES, 64 * max_body_bytes)
    with suppress(ValueError):  # A lower limit is in force.
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.nice(5)  # The daemon feeds every worker, so the daemon must not wait for a core.


def main(tasks_descriptor: int, files_descriptor: int) -> None:
    # The daemon decides when its workers end, and the kernel ends them if the daemon dies.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    channel = socket.socket(fileno=tasks_descriptor)
    channel.setblocking(True)
    stream = channel.makefile("rb")
    files = socket.socket(fileno=files_descriptor)
    briefing = msgspec.msgpack.decode(_receive(stream), type=Briefing)
    start_logging(briefing.settings.log.level, briefing.settings.log.format)
    context = Context(briefing.settings, Path(briefing.directory), files=briefing.files)
    processor = Processor(context, briefing.schemes)
    _limit_process(briefing.settings.fetch.max_bytes)
    gc.freeze()
    gc.set_threshold(20_000)
    retire_at_bytes = _resident_bytes() + _RETIRE_AFTER_GROWTH_BYTES
    next_check = 0.0
    channel.sendall(bytes(LENGTH_BYTES))
    while True:
        task = _decode_task(_receive(stream))
        channel.sendall(_answer(task, files, processor))
        if not task.small_only:
            del task
            return_free_memory()
        if time.monotonic() > next_check:
            next_check = time.monotonic() + 0.5
            if _resident_bytes() > retire_at_bytes:
                sys.exit(RETIRED)


if __name__ == "__main__":
    with suppress(ConnectionError):
        main(int(sys.argv[1]), int(sys.argv[2]))
