"""Limits that a task waits at: so many at once with a rest between, or so many bytes."""

import asyncio
import math
import time
from collections import deque


class Gate:
    """First come, first served. Times are monotonic, so a clock that jumps cannot shorten a rest."""

    __slots__ = ("_waiters", "busy", "limit", "not_before")

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.busy = 0
        self.not_before = 0.0
        self._waiters: deque[asyncio.Future[None]] | None = None

    def has_room(self) -> bool:
        return not self._waiters and self.busy < self.limit

    def try_enter(self) -> bool:
        if self.has_room() and self.not_before <= time.monotonic():
            self.busy += 1
            return True
        return False

    async def enter(self, patience_s: float = math.inf) -> bool:
        """False, and not entered, if the rest is longer than `patience_s`."""
        if self.has_room():
            self.busy += 1
        else:
            await self._queue()
        entered = False
        try:
            while 0 < (rest_s := self.not_before - time.monotonic()) <= patience_s:
                await asyncio.sleep(rest_s + 0.001)
            entered = rest_s <= 0
            return entered
        finally:
            if not entered:
                self.leave()

    async def _queue(self) -> None:
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        if self._waiters is None:
            self._waiters = deque()
        self._waiters.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave()
            raise

    def leave(self) -> None:
        self.busy -= 1
        while self._waiters and self.busy < self.limit:
            if not (turn := self._waiters.popleft()).cancelled():
                self.busy += 1
                turn.set_result(None)

    def rest(self, seconds: float) -> None:
        self.not_before = max(self.not_before, time.monotonic() + seconds)


class BodyBudget:
    """Memory for downloads. When it is spent, one download at a time may go on, so none waits for ever."""

    def __init__(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._held: dict[object, int] = {}
        self._total = 0
        self._overdrawn: object = None
        self._freed = asyncio.Event()

    async def grow(self, download: object, size: int) -> None:
        self._total += size - self._held.get(download, 0)
        self._held[download] = size
        while self._total > self._limit_bytes and self._overdrawn != download:
            if self._overdrawn is None:
                self._overdrawn = download
            else:
                self._freed.clear()
                await self._freed.wait()

    def release(self, download: object) -> None:
        if download in self._held:
            self._total -= self._held.pop(download)
            if self._overdrawn == download:
                self._overdrawn = None
            self._freed.set()
