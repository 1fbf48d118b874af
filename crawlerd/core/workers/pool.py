"""Parse: the pool of worker processes.

Each worker is sent a few tasks ahead, so that it never waits for the event loop. It answers in
order, so when it hangs or dies the oldest task is to blame, and the rest go to other workers.

Large bodies have a queue of their own. The first worker takes none, so a small page never waits
behind them; one extra worker is started for them, so that they do not lose that worker's share.
A body that proves large only when it is decoded is handed back by its worker, and joins that queue.
"""

import asyncio
import heapq
import io
import itertools
import logging
import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, overload

from crawlerd.core.messages import HandedBack, Inspected, Inspection, Lease, ParseTask, Reply, VisitReport
from crawlerd.core.workers.briefing import briefing_for
from crawlerd.core.workers.worker_process import Deliver, End, Work, WorkerProcess
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.records import Outcome, Result
from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.parts import host_of
from crawlerd.util.child import framed

log = logging.getLogger(__name__)
_MAX_DEFAULT_WORKERS = 8
_MAX_FALSE_STARTS = 3
_MAX_DEATHS = 3
_MEMORY_PER_BODY_BYTE = 8  # About what a worker needs to parse a body.
_LATER_WORK_FACTOR = 2  # Committing and indexing a large page may take this many times as long as parsing it.


class _LargeQueue:
    """Fair queueing by size: a body of 2 MiB overtakes a crowd of 15 MiB ones, yet no body waits for ever."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Work]] = []
        self._arrivals = itertools.count()
        self._share_bytes = 0.0  # What each body would have had so far, if all were parsed side by side.

    def push(self, work: Work) -> None:
        heapq.heappush(self._heap, (self._share_bytes + work.body_bytes, next(self._arrivals), work))

    def first(self) -> Work | None:
        return self._heap[0][2] if self._heap else None

    def pop(self) -> Work:
        waiting = len(self._heap)
        work = heapq.heappop(self._heap)[2]
        self._share_bytes += work.body_bytes / waiting
        return work


class ParsePool:
    """Owns the workers and the tasks that wait for them. For the event loop only."""

    def __init__(self, context: Context, schemes: Iterable[str], deliver: Deliver, hook: str = "") -> None:
        """`hook` names the workers' `PageHook`, as "module:name"."""
        settings = context.settings.parse
        self.size = settings.workers or max(2, min(len(os.sched_getaffinity(0)), _MAX_DEFAULT_WORKERS))
        self.count = 0  # Tasks taken and not yet delivered.
        self.bytes = 0  # The memory that those tasks hold in this process.
        self.handed_back = 0  # Of `count`, the tasks that have proved large when decoded.
        self.busy_s = 0.0
        self.wanted = asyncio.Event()  # No worker is started before this is set.
        self._extra_wanted = asyncio.Event()
        self._timeout_s = settings.timeout_s
        self._max_large_bytes = context.settings.fetch.buffer_bytes // _MEMORY_PER_BODY_BYTE
        self._briefing = framed(briefing_for(context, schemes, hook))
        self._deliver = deliver
        self._workers: list[WorkerProcess] = []
        self._small: deque[Work] = deque()
        self._large = _LargeQueue()
        self._handed_back_by_host: dict[str, asyncio.Event] = {}  # Set when one of the host's is parsed.
        self._paused = False
        self._has_small_traffic = False  # Whether a small body has come since the last large one was parsed.
        # Of large bodies that are parsed, and still count against `_max_large_bytes`.
        self._lingering_bytes = 0

    @property
    def holds_up_hosts(self) -> bool:
        """Whether any host is waiting for the parse of a large body."""
        return self._large.first() is not None or self.handed_back > 0

    def submit(self, job: Lease, task: ParseTask, deliver: Deliver | None = None) -> None:
        """Exactly one report will be delivered for the task."""
        work = Work(job, task, deliver or self._deliver, task.response.memory_bytes)
        self._count_in(work)
        self._enqueue(work)

    async def submit_spooled(self, job: Lease, task: ParseTask, body: io.FileIO) -> None:
        """Returns when a worker has taken the task. The pool closes `body`. Cancelling this drops the task.

        Until then the task is not in `count`, so that large bodies do not stop the fetching of small ones.
        """
        taken = asyncio.get_running_loop().create_future()
        self._enqueue(Work(job, task, self._deliver, task.response.memory_bytes, body, taken))
        try:
            await taken
        finally:
            if taken.cancelled():
                body.close()

    async def wait_for_handed_back(self, host_name: str) -> None:
        """If the host has tasks that proved large, wait until one of them is parsed. That keeps them few."""
        if parsed := self._handed_back_by_host.get(host_name):
            await parsed.wait()

    @overload
    def process(self, task: Inspection) -> asyncio.Future[Inspected]: ...  # type: ignore[overload-overlap]

    @overload
    def process(self, task: ParseTask) -> asyncio.Future[VisitReport]: ...

    def process(self, task: ParseTask) -> asyncio.Future[Any]:
        """For a task that has no lease, and whose reply goes to the caller."""
        done: asyncio.Future[Any] = asyncio.get_running_loop().create_future()

        def deliver(job: Lease, report: VisitReport) -> None:
            if not done.cancelled():
                done.set_result(report)

        self.submit(Lease(task.url, 0.0, task.datum, task.at), task, deliver)
        return done

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Deliver no report meanwhile."""
        self._set_paused(True)
        try:
            yield
        finally:
            self._set_paused(False)

    def _set_paused(self, paused: bool) -> None:
        self._paused = paused
        for worker in self._workers:
            worker.set_paused(paused)
        self._hand_out()

    def _count_in(self, work: Work) -> None:
        self.count += 1
        self.bytes += work.memory_bytes

    def _enqueue(self, work: Work) -> None:
        if work.is_large:
            self._large.push(work)
            self._extra_wanted.set()
        else:
            self._small.append(work)
            self._has_small_traffic = True
        self.wanted.set()
        self._hand_out()

    def _hand_out(self) -> None:
        if self._paused:
            return
        while (work := self._large.first()) and (worker := self._worker_for_large(work)):
            self._send(self._large.pop(), worker)
        while self._small and (free := [worker for worker in self._workers if worker.has_room()]):
            self._send(self._small.popleft(), min(free, key=lambda worker: len(worker.pending)))

    def _worker_for_large(self, work: Work) -> WorkerProcess | None:
        in_progress = self._lingering_bytes + sum(worker.large_bytes for worker in self._workers)
        if in_progress and in_progress + work.body_bytes > self._max_large_bytes:
            return None
        return next((each for each in reversed(self._workers) if each.takes_large and each.has_room()), None)

    def _send(self, work: Work, worker: WorkerProcess) -> None:
        if work.taken is not None:
            if work.taken.cancelled():
                return
            work.taken.set_result(None)
            work.taken = None
            self._count_in(work)
        worker.send(work)

    def _take_report(self, work: Work, report: Reply) -> None:
        if not isinstance(report, HandedBack):
            self._finish(work, report)
            return
        work.decoded_bytes = report.body_bytes
        self.handed_back += 1
        self._handed_back_by_host.setdefault(host_of(work.task.url), asyncio.Event())
        self._enqueue(work)

    def _finish(self, work: Work, report: VisitReport | Inspected) -> None:
        if work.decoded_bytes:
            self.handed_back -= 1
            if parsed := self._handed_back_by_host.pop(host_of(work.task.url), None):
                parsed.set()
        self.count -= 1
        self.bytes -= work.memory_bytes
        self.busy_s += report.busy_s
        if work.spooled is not None:  # The last close frees the file's blocks, which can take a while.
            asyncio.get_running_loop().run_in_executor(None, work.spooled.close)
        if work.is_large and self._has_small_traffic:
            self._has_small_traffic = False
            self._linger(work.body_bytes, _LATER_WORK_FACTOR * report.busy_s)
        work.deliver(work.job, report)

    def _linger(self, size_bytes: int, seconds: float) -> None:
        """Give the later stages time for a large page. If they fell behind, fetching would stop for every host."""

        def end() -> None:
            self._lingering_bytes -= size_bytes
            self._hand_out()

        self._lingering_bytes += size_bytes
        asyncio.get_running_loop().call_later(seconds, end)

    async def run(self) -> None:
        """Until cancelled."""
        await self.wanted.wait()
        async with asyncio.TaskGroup() as group:
            for number in range(self.size):
                group.create_task(self._keep_worker(takes_large=number > 0))
            await self._extra_wanted.wait()
            group.create_task(self._keep_worker(takes_large=True))

    async def _keep_worker(self, takes_large: bool) -> None:
        """Run one worker, and another whenever that one has ended."""
        false_starts = 0
        while false_starts < _MAX_FALSE_STARTS:
            worker = WorkerProcess(takes_large, self._take_report, self._hand_out)
            worker.set_paused(self._paused)
            self._workers.append(worker)
            try:
                end = await worker.run(self._briefing, self._timeout_s)
            finally:
                self._workers.remove(worker)
            if worker.pending and end is not End.BLAMELESS:
                self._blame(worker, end)
            self._take_back(worker.pending)
            false_starts = 0 if worker.has_started else false_starts + 1
        raise CrawlerdError("parse workers fail as they start; the log above may say why")

    def _take_back(self, unanswered: deque[Work]) -> None:
        for work in reversed(unanswered):
            if work.is_large:
                self._large.push(work)
            else:
                self._small.appendleft(work)
        self._hand_out()

    def _blame(self, worker: WorkerProcess, end: End) -> None:
        """A task that breaks workers is then only archived. If even that breaks them, it is only reported."""
        work = worker.pending[0]
        task = work.task
        work.deaths += 1
        if end is End.HUNG:
            reason = f"parsing took longer than parse.timeout_s ({self._timeout_s:g} s)"
        else:
            reason = f"its parser crashed (exit status {worker.exit_status})"
        log.warning("replacing a parse worker, on %s: %s", task.url, reason)
        if task.failure and work.deaths > _MAX_DEATHS:
            outcome = Outcome(task.url, Result.UNREADABLE, task.at, task.response.status, reason)
            reply = Inspected(None) if isinstance(task, Inspection) else VisitReport(outcome)
            self._finish(worker.pending.popleft(), reply)
        elif end is End.HUNG or work.deaths > 1:  # One crash may be no fault of the page.
            task.failure = task.failure or reason


async def report_from(pool: ParsePool, running: asyncio.Task[None], task: ParseTask) -> VisitReport:
    """For a caller that has a pool of its own, whose `run` is `running`. If that fails, this raises its error."""
    report = pool.process(task)
    either: list[asyncio.Future[Any]] = [running, report]
    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    if running.done():
        running.result()
    return report.result()
