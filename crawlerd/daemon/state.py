"""The states of a daemon, and waiting for one."""

import asyncio
from enum import Enum, auto


class DaemonState(Enum):
    STARTING = auto()
    RUNNING = auto()  # The only state in which the crawl can be changed.
    RESTARTING = auto()  # Between two engines: after a reload, for a rebuild, or after a failure.
    WAITING_FOR_ROOM = auto()  # An engine has failed on a full disk.
    STOPPED = auto()


_MOVES = {
    DaemonState.STARTING: {DaemonState.RUNNING, DaemonState.RESTARTING, DaemonState.STOPPED},
    DaemonState.RUNNING: {DaemonState.RESTARTING, DaemonState.STOPPED},
    DaemonState.RESTARTING: {DaemonState.RUNNING, DaemonState.WAITING_FOR_ROOM, DaemonState.STOPPED},
    DaemonState.WAITING_FOR_ROOM: {DaemonState.RESTARTING, DaemonState.STOPPED},
    DaemonState.STOPPED: set(),
}


class Lifecycle:
    """Owns a daemon's state. Only the event loop may move it or wait for it; any thread may read it."""

    def __init__(self) -> None:
        self.state = DaemonState.STARTING
        self.reason = ""  # Why the daemon waits for room, while it does.
        self.has_started = False
        self._moved = asyncio.Event()

    def has_stopped(self) -> bool:
        return self.state is DaemonState.STOPPED

    def move(self, state: DaemonState, reason: str = "") -> None:
        if state is not self.state and state not in _MOVES[self.state]:
            raise RuntimeError(f"a daemon cannot go from {self.state.name} to {state.name}")
        self.reason = reason
        self.state = state
        if state is DaemonState.RUNNING:
            self.has_started = True
        self._moved.set()
        self._moved = asyncio.Event()

    async def until(self, *states: DaemonState) -> DaemonState:
        while self.state not in states:
            await self._moved.wait()
        return self.state

    async def settled(self) -> DaemonState:
        """Waits out a start or a restart."""
        return await self.until(DaemonState.RUNNING, DaemonState.WAITING_FOR_ROOM, DaemonState.STOPPED)
