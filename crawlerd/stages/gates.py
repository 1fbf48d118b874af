"""Limits that a task waits at: so many at once, with a rest between, or so many bytes."""

import asyncio
import time
from collections import deque


class Gate:
    """First come, first served. Times are monotonic, so a clock that jumps cannot shorten a rest."""

    __slots__ = ("_waiters", "busy", "limit", "not_before")

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.busy = 0
        self.not_before = 0.0
        self._waiters: deque[tuple[asyncio.Future[None], int]] | None = None

    def has_room(self, weight: int = 1) -> bool:
        return not self._waiters and self._fits(weight)

    def _fits(self, weight: int) -> bool:
        return not self.busy or self.busy + weight <= self.limit

    def try_enter(self) -> bool:
        if self.has_room() and self.not_before <= time.monotonic():
            self.busy += 1
            return True
        return False

    async def enter(self, weight: int = 1) -> None:
        if self.has_room(weight):
            self.busy += weight
        else:
            await self._queue(weight)
        try:
            while (rest_s := self.not_before - time.monotonic()) > 0:
                await asyncio.sleep(rest_s + 0.001)
        except asyncio.CancelledError:
            self.leave(weight)
            raise

    async def _queue(self, weight: int) -> None:
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        if self._waiters is None:
            self._waiters = deque()
        self._waiters.append((turn, weight))
        try:
            await turn
        except asyncio.CancelledError:
            self.leave(0 if turn.cancelled() else weight)
            raise

    def leave(self, weight: int = 1) -> None:
        self.busy -= weight
        waiters = self._waiters
        while waiters and (waiters[0][0].cancelled() or self._fits(waiters[0][1])):
            turn, weight = waiters.popleft()
            if not turn.cancelled():
                self.busy += weight
                turn.set_result(None)

    def rest(self, seconds: float) -> None:
        self.not_before = max(self.not_before, time.monotonic() + seconds)
