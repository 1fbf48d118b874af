"""Limits that a task waits at: so many tasks at once, with a rest between them. For the event loop only."""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Self

Clock = Callable[[], float]  # Monotonic seconds, so that a change of the date cannot shorten a rest.


class Gate:
    """Lets in at most `limit` tasks at once, in the order that they came, and none before `not_before`."""

    __slots__ = ("_clock", "_waiters", "busy", "limit", "not_before")

    def __init__(self, limit: int, clock: Clock) -> None:
        self.limit = limit
        self._clock = clock
        self.busy = 0
        self.not_before = -math.inf
        self._waiters: deque[asyncio.Future[None]] | None = None  # Most gates never have a waiter.

    def set_limit(self, limit: int) -> None:
        self.limit = limit
        self._admit_waiters()

    def rest_until(self, moment: float) -> None:
        """This replaces any earlier rest."""
        self.not_before = moment

    def has_room(self) -> bool:
        return not self._waiters and self.busy < self.limit

    def try_enter(self) -> bool:
        if self.has_room() and self.not_before <= self._clock():
            self.busy += 1
            return True
        return False

    async def enter(self, patience_s: float = math.inf, rest_ends: Callable[[], float] | None = None) -> bool:
        """Returns False, without entering, if the rest is longer than `patience_s`.

        For this task alone, `rest_ends` stands in for `not_before`.
        """
        rest_ends = rest_ends or (lambda: self.not_before)
        if self.has_room():
            self.busy += 1
        else:
            await self._queue()
        entered = False
        try:
            while 0 < (rest_s := rest_ends() - self._clock()) <= patience_s:
                await asyncio.sleep(rest_s + 0.001)  # A timer may fire a little early.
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
            if not turn.cancelled():  # The task had been let in already.
                self.leave()
            raise

    def leave(self) -> None:
        self.busy -= 1
        self._admit_waiters()

    def _admit_waiters(self) -> None:
        while self._waiters and self.busy < self.limit:
            turn = self._waiters.popleft()
            if not turn.cancelled():
                self.busy += 1
                turn.set_result(None)


class RequestSlots:
    """The `fetch.concurrency` slots. A task holds one while it downloads, and until a large body is parsed."""

    def __init__(self, limit: int, clock: Clock, on_free: Callable[[], None]) -> None:
        self._gate = Gate(limit, clock)
        self._on_free = on_free

    def has_room(self) -> bool:
        return self._gate.has_room()

    def slot(self) -> "RequestSlot":
        """For `async with`. A free slot is reserved at once, so that `has_room` counts a task not yet started."""
        return RequestSlot(self._gate, self._on_free)


class RequestSlot:
    """One task's hold on a slot."""

    __slots__ = ("_gate", "_is_held", "_on_free")

    def __init__(self, gate: Gate, on_free: Callable[[], None]) -> None:
        self._gate = gate
        self._on_free = on_free
        self._is_held = gate.try_enter()

    async def __aenter__(self) -> Self:
        if not self._is_held:
            self._is_held = await self._gate.enter()
        return self

    async def __aexit__(self, *error: object) -> None:
        self._release()

    @asynccontextmanager
    async def lent(self) -> AsyncIterator[None]:
        """Let other tasks use the slot while this one waits. After an error, it is not taken back."""
        self._release()
        yield
        self._is_held = await self._gate.enter()

    def _release(self) -> None:
        if self._is_held:
            self._is_held = False
            self._gate.leave()
            self._on_free()
