"""A thread for work that blocks."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from crawlerd.model.errors import CrawlerdError

P = ParamSpec("P")
T = TypeVar("T")


class Interrupted(CrawlerdError):
    """The engine that some work needed has closed."""

    def __init__(
        self, message: str = "the daemon stopped or reloaded meanwhile; run the command again"
    ) -> None:
        super().__init__(message)


class WorkThread:
    """Runs calls one at a time, in the order given. Only the event loop may call it.

    If the thread is `fragile`, the first exception is the answer to every later call too, because the state
    that the calls share can no longer be trusted.
    """

    def __init__(self, name: str, fragile: bool = False) -> None:
        self.busy_s = 0.0
        self.busy_since: float | None = None
        self._fragile = fragile
        self._failure: BaseException | None = None
        self._is_finished = False
        self._executor = ThreadPoolExecutor(1, name)

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> "asyncio.Future[T]":
        if self._is_finished:
            raise Interrupted

        def timed() -> T:
            if self._failure is not None:
                raise self._failure
            self.busy_since = started = time.monotonic()
            try:
                return function(*args, **kwargs)
            except BaseException as error:
                self._failure = error if self._fragile else None
                raise
            finally:
                self.busy_s += time.monotonic() - started
                self.busy_since = None

        return asyncio.get_running_loop().run_in_executor(self._executor, timed)

    async def finish(self, last: Callable[[], None], timeout_s: float | None = None) -> None:
        """Runs `last` after all other calls, failed or not, and lets the thread end."""
        self._is_finished = True
        done = asyncio.get_running_loop().run_in_executor(self._executor, last)
        self._executor.shutdown(wait=False)
        await asyncio.wait([done], timeout=timeout_s)
        if done.done():
            done.result()
