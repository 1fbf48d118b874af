"""A timeout that counts only the time in which this process runs."""

import asyncio
from types import TracebackType
from typing import Self

_MAX_STEP_S = 1.0
_MIN_STEPS = 8


class RunningTimeout:
    """Like `asyncio.timeout`, but a freeze (SIGSTOP, a paused container) uses up one short step at most.

    The time is counted in steps. A step counts for its planned length, however late its timer fires.
    """

    __slots__ = ("_counted_s", "_limit_s", "_loop", "_step_began", "_step_s", "_timeout", "_timer")

    def __init__(self, limit_s: float) -> None:
        self._limit_s = limit_s
        self._step_s = min(_MAX_STEP_S, limit_s / _MIN_STEPS)
        self._counted_s = 0.0
        self._loop = asyncio.get_running_loop()
        self._timeout = asyncio.timeout(None)

    def elapsed_s(self) -> float:
        return self._counted_s + min(self._loop.time() - self._step_began, self._step_s)

    async def __aenter__(self) -> Self:
        await self._timeout.__aenter__()
        self._begin_step()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._timer.cancel()
        await self._timeout.__aexit__(kind, error, traceback)

    def _begin_step(self) -> None:
        self._step_began = self._loop.time()
        self._timer = self._loop.call_later(self._step_s, self._end_step)

    def _end_step(self) -> None:
        self._counted_s += self._step_s
        if self._counted_s < self._limit_s:
            self._begin_step()
        else:
            self._timeout.reschedule(self._loop.time())
