"""Parse: the pool of worker processes.

Each worker is sent a few tasks ahead, so that it never waits for the event loop. It answers in
order, so when it hangs or dies the oldest task is to blame, and the rest go to other workers.
"""

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from crawlerd.errors import CrawlerdError
from crawlerd.messages import Lease, ParseTask, VisitReport
from crawlerd.model import Outcome, Result
from crawlerd.parse.worker import RETIRED, Briefing, framed
from crawlerd.plugins import Context

log = logging.getLogger(__name__)
_TASKS_AHEAD = 32
_BYTES_AHEAD = 2 << 20
_MAX_NAP_S = 0.02
_START_TIMEOUT_S = 60.0
_MAX_DEFAULT_WORKERS = 8
# A tree is thousands of small blocks that are all freed at once. glibc's lists of such blocks only scatter the next.
_ALLOCATOR = {"GLIBC_TUNABLES": "glibc.malloc.mxfast=0:glibc.malloc.tcache_count=0"}
_decode_report = msgspec.msgpack.Decoder(VisitReport).decode


@dataclass(slots=True)
class _Work:
    job: Lease
    task: ParseTask
    size: int
    deliver: Callable[[Lease, VisitReport], None]
    deaths: int = 0


class _Worker(asyncio.Protocol):
    def __init__(self, on_report: Callable[[_Work, VisitReport], None], on_ready: Callable[[], None]) -> None:
        self.pending: deque[_Work] = deque()
        self.pending_bytes = 0
        self.ready = False
        self.transport: asyncio.Transport
        self.lost = asyncio.Event()
        self.progressed_at = asyncio.get_running_loop().time()
        self._on_report, self._on_ready = on_report, on_ready
        self._buffer = bytearray()
        self._task_s = 0.0  # What its tasks have lately taken.

    def send(self, work: _Work) -> None:
        if not self.pending:
            self.progressed_at = asyncio.get_running_loop().time()
        self.pending.append(work)
        self.pending_bytes += work.size
        self.transport.write(framed(work.task))

    def has_room(self) -> bool:
        room = len(self.pending) < _TASKS_AHEAD and self.pending_bytes < _BYTES_AHEAD
        return room and self.ready and not self.transport.is_closing()

    def data_received(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= 4 and len(buffer) >= (end := 4 + int.from_bytes(buffer[:4])):
            self.progressed_at = asyncio.get_running_loop().time()
            if self.ready:
                report = _decode_report(buffer[4:end])
                work = self.pending.popleft()
                self.pending_bytes -= work.size
                self._task_s += 0.1 * (report.busy_s - self._task_s)
                self._on_report(work, report)
            self.ready = True
            del buffer[:end]
        self._on_ready()
        # While it has plenty in hand its reports can gather, which spares every stage a wake-up for each.
        if (nap_s := min(self._task_s * (len(self.pending) - 4) / 3, _MAX_NAP_S)) > 0.001:
            self.transport.pause_reading()
            asyncio.get_running_loop().call_later(nap_s, self.transport.resume_reading)

    def connection_lost(self, exc: Exception | None) -> None:
        self.ready = False
        self.lost.set()


class ParsePool:
    def __init__(
        self, context: Context, schemes: Iterable[str], deliver: Callable[[Lease, VisitReport], None]
    ) -> None:
        settings = context.settings.parse
        self.size = settings.workers or max(2, min(len(os.sched_getaffinity(0)), _MAX_DEFAULT_WORKERS))
        self.count = 0  # Tasks taken and not yet delivered.
        self.bytes = 0
        self.busy_s = 0.0
        self.replaced = 0
        self._timeout_s = settings.timeout_s
        # Workers read what strangers send, so they are told no secret.
        fetch = replace(context.settings.fetch, credentials=(), proxy=None, trust_proxy=False)
        secretless = replace(context.settings, fetch=fetch)
        self._briefing = framed(Briefing(secretless, str(context.directory), list(schemes), context.files))
        self._deliver = deliver
        self._workers: list[_Worker] = []
        self._backlog: deque[_Work] = deque()
        self.wanted = asyncio.Event()  # No worker is started before this.

    def submit(
        self, job: Lease, task: ParseTask, deliver: Callable[[Lease, VisitReport], None] | None = None
    ) -> None:
        """Exactly one report will be delivered for it."""
        work = _Work(job, task, len(task.response.body), deliver or self._deliver)
        self.count += 1
        self.bytes += work.size
        self._backlog.append(work)
        self.wanted.set()
        self._hand_out()

    def process(self, task: ParseTask) -> "asyncio.Future[VisitReport]":
        """For work that was not generated, and whose report does not go to the commit_buffer."""
        done: asyncio.Future[VisitReport] = asyncio.get_running_loop().create_future()
        job = Lease(task.url, 0.0, task.datum, task.at)
        self.submit(job, task, lambda _, report: None if done.done() else done.set_result(report))
        return done

    def _hand_out(self) -> None:
        while self._backlog and (free := [worker for worker in self._workers if worker.has_room()]):
            min(free, key=lambda worker: len(worker.pending)).send(self._backlog.popleft())

    def _finish(self, work: _Work, report: VisitReport) -> None:
        self.count -= 1
        self.bytes -= work.size
        self.busy_s += report.busy_s
        work.deliver(work.job, report)

    async def run(self) -> None:
        """Until cancelled."""
        await self.wanted.wait()
        async with asyncio.TaskGroup() as group:
            for _ in range(self.size):
                group.create_task(self._keep_one())

    async def _keep_one(self) -> None:
        false_starts = 0
        while false_starts < 3:
            false_starts = 0 if await self._run_one() else false_starts + 1
            self.replaced += 1
        raise CrawlerdError("parse workers fail as they start; the log above may say why")

    async def _run_one(self) -> bool:
        """The life of one process. Returns whether it got as far as taking work."""
        ours, theirs = socket.socketpair()
        for end in (ours, theirs):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BYTES_AHEAD)
        with theirs, _interrupts_held():
            # -P keeps the working directory, which may hold anything, off the module path.
            command = [sys.executable, "-P", "-m", "crawlerd.parse.worker", str(theirs.fileno())]
            process = subprocess.Popen(
                command,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=2,
                env=_ALLOCATOR | os.environ,
            )
        worker = _Worker(self._finish, self._hand_out)
        born_at = worker.progressed_at
        try:
            loop = asyncio.get_running_loop()
            worker.transport, _ = await loop.create_unix_connection(lambda: worker, sock=ours)
            worker.transport.write(self._briefing)
            self._workers.append(worker)
            hung = await self._watch(worker)
            self._workers.remove(worker)
            worker.transport.abort()
            if hung:
                process.kill()
            await asyncio.to_thread(_reap, process)
        finally:
            if hasattr(worker, "transport"):
                worker.transport.abort()
            process.kill()
            process.wait()
        if worker.pending and process.returncode != RETIRED:
            self._blame(worker.pending, hung, process.returncode)
        self._backlog.extendleft(reversed(worker.pending))
        self._hand_out()
        return worker.progressed_at > born_at

    async def _watch(self, worker: _Worker) -> bool:
        """Returns when the worker has died (False) or hangs (True)."""
        loop = asyncio.get_running_loop()
        overdue = False
        while True:
            try:
                async with asyncio.timeout(min(self._timeout_s / 4, 0.5)):
                    await worker.lost.wait()
                return False
            except TimeoutError:
                allowed_s = self._timeout_s if worker.ready else _START_TIMEOUT_S
                late = (
                    bool(worker.pending) or not worker.ready
                ) and loop.time() - worker.progressed_at > allowed_s
                if late and overdue:  # Twice, in case it was this process that stood still.
                    return True
                overdue = late

    def _blame(self, pending: deque[_Work], hung: bool, status: int) -> None:
        work = pending[0]
        work.deaths += 1
        reason = f"its parser crashed (exit status {status})"
        if hung:
            reason = f"parsing took longer than parse.timeout_s ({self._timeout_s:g} s)"
        log.warning("replacing a parse worker, on %s: %s", work.task.url, reason)
        if work.task.failure and work.deaths > 3:
            outcome = Outcome(
                work.task.url, Result.UNREADABLE, work.task.at, work.task.response.status, reason
            )
            self._finish(pending.popleft(), VisitReport(outcome))
        elif hung or work.deaths > 1:  # One death may be no fault of the page.
            work.task.failure = work.task.failure or reason


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A child inherits this, so Ctrl-C cannot strike its interpreter before it has chosen to ignore that."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _reap(process: "subprocess.Popen[bytes]") -> None:
    try:
        process.wait(1)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
