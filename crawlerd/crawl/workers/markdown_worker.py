"""Markdown for a thread that reads the crawl. A parse worker makes it, so the limits on parsing hold for it too."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from msgspec.structs import replace

from crawlerd.crawl.messages import ParseTask
from crawlerd.crawl.workers.pool import ParsePool, report_from
from crawlerd.plugins.loading import Context

_IDLE_S = 30.0
_CLOSE_WAIT_S = 2.0


@dataclass
class _Request:
    context: Context
    task: ParseTask
    answer: Future[str | None] = field(default_factory=Future)


class MarkdownWorker:
    """Owns a thread that runs a pool of one worker. Both start on demand, and end when idle. Any thread may call it.

    The pool is not the crawl's own, since that exists only while an engine runs, and fetching waits for it.
    """

    def __init__(self) -> None:
        self._requests: SimpleQueue[_Request | None] = SimpleQueue()  # Each caller waits, so it stays short.
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def markdown(self, context: Context, task: ParseTask) -> str | None:
        """None if the page fails in the worker. Raises CrawlerdError if no worker can start."""
        request = _Request(context, replace(task, markdown=True))
        with self._lock:
            self._requests.put(request)
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name="markdown", daemon=True)
                self._thread.start()
        return request.answer.result()

    def close(self) -> None:
        """Ends the worker without waiting for it to be idle. A page in hand is still finished."""
        with self._lock:
            if thread := self._thread:
                self._requests.put(None)
        if thread:
            thread.join(_CLOSE_WAIT_S)

    def _serve(self) -> None:
        request = self._next_request()
        while request is not None:
            request = self._serve_with_one_pool(request)

    def _serve_with_one_pool(self, first: _Request) -> _Request | None:
        """Returns the first request that needs a new pool, because the settings were reloaded or the pool failed."""
        request: _Request | None = first
        with asyncio.Runner() as runner:  # Closing it cancels the pool, which ends the workers.
            pool = ParsePool(first.context, (), deliver=lambda job, report: None)
            pool.size = 1
            running = runner.get_loop().create_task(pool.run())
            while request is not None and request.context is first.context and not running.done():
                try:
                    request.answer.set_result(runner.run(report_from(pool, running, request.task)).markdown)
                except Exception as error:
                    request.answer.set_exception(error)
                request = self._next_request()
        return request

    def _next_request(self) -> _Request | None:
        """None tells the thread to end. A later request starts another."""
        while True:
            with suppress(Empty):
                if request := self._requests.get(timeout=_IDLE_S):
                    return request
            with self._lock:
                if self._requests.empty():
                    self._thread = None
                    return None
