"""A parse worker process. It reads tasks from a socket and answers each, in order.

The first message is a `Briefing`, which it answers with None once it is ready.
The file of a spooled body comes over a second socket, ahead of its task.
"""

import gc
import os
import resource
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from crawlerd.core.messages import ParseTask, Reply, Task
from crawlerd.core.workers.briefing import Briefing
from crawlerd.core.workers.page import Processor
from crawlerd.plugins.loading import Context
from crawlerd.settings.schema import MIB
from crawlerd.util.child import Channel, channel_to_parent, end_with_parent
from crawlerd.util.logs import start_logging
from crawlerd.util.memory import return_free_memory

RETIRED = 75  # The exit status of a worker that leaves because it has grown.
BYTES_AHEAD = 2 * MIB  # How much may wait in the socket, in each direction.
MAX_MEMORY_BYTES = 2048 * MIB
_RETIRE_AFTER_GROWTH_BYTES = 192 * MIB
_decode_task = msgspec.msgpack.Decoder(Task).decode


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def _receive_body(files: socket.socket, size: int) -> bytes:
    _, (descriptor,), _, _ = socket.recv_fds(files, 1, 1)
    with open(descriptor, "rb") as file:
        file.seek(0)
        return file.read(size)


def _answer(task: ParseTask, files: socket.socket, processor: Processor) -> Reply:
    started = time.monotonic()
    if task.spooled_bytes:
        task.response.body = _receive_body(files, task.spooled_bytes)
    reply = processor.reply(task)
    reply.busy_s = time.monotonic() - started
    return reply


def _limit_process(max_body_bytes: int) -> None:
    memory = _resident_bytes() + max(MAX_MEMORY_BYTES, 64 * max_body_bytes)
    with suppress(ValueError):  # A lower limit is in force.
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.nice(5)  # The daemon feeds every worker, so the daemon must not wait for a core.


def main(channel: Channel, files_descriptor: int) -> None:
    end_with_parent()
    channel.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BYTES_AHEAD)
    files = socket.socket(fileno=files_descriptor)
    briefing = msgspec.msgpack.decode(channel.receive(), type=Briefing)
    start_logging(briefing.settings.log.level, briefing.settings.log.format)
    context = Context(briefing.settings, Path(briefing.directory), files=briefing.files)
    processor = Processor(context, briefing.schemes, briefing.hook)
    _limit_process(briefing.settings.fetch.max_bytes)
    gc.freeze()
    gc.set_threshold(20_000)
    retire_at_bytes = _resident_bytes() + _RETIRE_AFTER_GROWTH_BYTES
    next_check = 0.0
    channel.send(None)
    while True:
        task = _decode_task(channel.receive())
        channel.send(_answer(task, files, processor))
        if not task.small_only:
            del task
            return_free_memory()
        if time.monotonic() > next_check:
            next_check = time.monotonic() + 0.5
            if _resident_bytes() > retire_at_bytes:
                sys.exit(RETIRED)


if __name__ == "__main__":
    with suppress(ConnectionError):
        main(channel_to_parent(), int(sys.argv[1]))
