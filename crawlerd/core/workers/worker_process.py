"""The daemon's end of one parse worker: its process, its sockets and the tasks that it has in hand."""

import asyncio
import io
import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, cast

import msgspec

from crawlerd.core.messages import Lease, ParseTask, Reply, VisitReport
from crawlerd.core.workers.worker import BYTES_AHEAD, RETIRED
from crawlerd.plugins.protocols.download import LARGE_BODY_BYTES
from crawlerd.util.child import ChildProcess, framed, take_frames

_TASKS_AHEAD = 32
_MAX_NAP_S = 0.1
_START_TIMEOUT_S = 60.0
_decode_report = msgspec.msgpack.Decoder(Reply).decode

Deliver = Callable[[Lease, VisitReport], None]


@dataclass(slots=True)
class Work:
    """A task, with what the pool must know of it."""

    job: Lease
    task: ParseTask
    deliver: Callable[[Lease, Any], None]  # It gets the kind of reply that the task calls for.
    memory_bytes: int
    spooled: io.FileIO | None = None  # The body, if the task does not hold it.
    taken: asyncio.Future[None] | None = None  # Set while its submitter waits for a worker to take it.
    decoded_bytes: int = 0  # Known only once a worker has handed the task back.
    deaths: int = 0  # Of workers that were parsing it.

    @property
    def body_bytes(self) -> int:
        return self.decoded_bytes or self.task.spooled_bytes or len(self.task.response.body)

    @property
    def is_large(self) -> bool:
        return self.body_bytes > LARGE_BODY_BYTES


class End(Enum):
    """How a worker's life ended."""

    BLAMELESS = auto()  # It retired, or someone had stopped it with a signal.
    CRASHED = auto()
    HUNG = auto()


class WorkerProcess(asyncio.Protocol):
    """For the event loop only. The worker answers its tasks in order, so `pending[0]` is being parsed."""

    def __init__(
        self, takes_large: bool, on_report: Callable[[Work, Reply], None], on_room: Callable[[], None]
    ) -> None:
        self.takes_large = takes_large
        self.pending: deque[Work] = deque()
        self.large_bytes = 0  # The size of the large body that it has in hand, if it has one.
        self.has_started = False
        self.exit_status: int | None = None
        self._on_report = on_report
        self._on_room = on_room
        self._transport: asyncio.Transport | None = None
        self._files: socket.socket | None = None  # Carries the descriptors of spooled bodies.
        self._lost = asyncio.Event()
        self._received = bytearray()
        self._pending_bytes = 0
        self._paused = False
        self._silent_s = 0.0  # How long an answer has been due.
        self._task_s = 0.0  # What its tasks have lately taken.

    def has_room(self) -> bool:
        if not self.has_started or self._transport is None or self._transport.is_closing():
            return False
        return not self.large_bytes and len(self.pending) < _TASKS_AHEAD and self._pending_bytes < BYTES_AHEAD

    def send(self, work: Work) -> None:
        assert self._transport is not None and self._files is not None
        self.pending.append(work)
        self._pending_bytes += work.body_bytes
        if work.is_large:
            self.large_bytes = work.body_bytes
        if work.spooled is not None:
            # The worker has died, and the pool will hand its tasks out again.
            with suppress(ConnectionError):
                socket.send_fds(self._files, [b"\0"], [work.spooled.fileno()])
        work.task.small_only = not work.is_large
        self._transport.write(framed(work.task))

    def set_paused(self, paused: bool) -> None:
        """The reports of a paused worker are not read, so it soon blocks."""
        self._paused = paused
        self._apply_pause()

    def _apply_pause(self) -> None:
        if self._transport is None or self._transport.is_closing():
            return
        if self._paused:
            self._transport.pause_reading()
        else:
            self._transport.resume_reading()

    async def run(self, briefing: bytes, timeout_s: float) -> End:
        """Start the process, and return when it has ended. Cancelling this kills the process."""
        self._files, their_files = socket.socketpair()
        with their_files:
            number = their_files.fileno()
            process = ChildProcess("crawlerd.core.workers.worker", number, descriptors=[number])
        try:
            tasks = process.channel.socket
            tasks.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BYTES_AHEAD)
            transport, _ = await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=tasks)
            transport.write(briefing)
            is_late = await self._watch(timeout_s)
            transport.abort()
            was_stopped = is_late and process.is_stopped()
            if not is_late:
                await asyncio.to_thread(process.wait, 1)
            await asyncio.to_thread(process.kill)
            self.exit_status = process.exit_status
        finally:
            if self._transport is not None:
                self._transport.abort()
            self._files.close()
            process.kill()
        if was_stopped or self.exit_status == RETIRED:
            return End.BLAMELESS
        return End.HUNG if is_late else End.CRASHED

    async def _watch(self, timeout_s: float) -> bool:
        """Returns False when the worker has died, and True when its answer is overdue.

        Each step counts for its planned length only, so time in which the daemon was frozen does not count.
        """
        step_s = min(timeout_s / 4, 0.5)
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(step_s):
                    await self._lost.wait()
                return False
            if not self._paused and (self.pending or not self.has_started):
                self._silent_s += step_s
            allowed_s = timeout_s if self.has_started else _START_TIMEOUT_S
            if self._silent_s > allowed_s + step_s:  # The first step may have begun before the task came.
                return True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._lost.set()

    def data_received(self, data: bytes) -> None:
        self._received += data
        for message in take_frames(self._received):
            self._silent_s = 0.0
            if self.has_started:
                self._take_report(_decode_report(message))
            self.has_started = True
        self._on_room()
        # While the worker has plenty in hand, its reports can gather. That spares every stage a wake-up for each.
        nap_s = min(self._task_s * (len(self.pending) - 4) / 3, _MAX_NAP_S)
        if nap_s > 0.001 and self._transport is not None:
            self._transport.pause_reading()
            asyncio.get_running_loop().call_later(nap_s, self._apply_pause)

    def _take_report(self, report: Reply) -> None:
        work = self.pending.popleft()
        self._pending_bytes -= work.body_bytes
        if work.is_large:
            self.large_bytes = 0
        else:
            self._task_s += 0.1 * (report.busy_s - self._task_s)
        self._on_report(work, report)
