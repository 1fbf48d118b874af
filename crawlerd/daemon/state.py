"""The states of a daemon, and waiting for one."""

import asyncio
from enum import Enum, auto


class State(Enum):
    STARTING = auto()
    RUNNING = auto()  # The only state in which the crawl can be changed.
    RESTARTING = auto()  # Between two engines: after a reload, for a rebuild, or after a failure.
    WAITING_FOR_ROOM = auto()  # An engine has failed on a full disk.
    STOPPED = auto()


_MOVES = {
    State.STARTING: {State.RUNNING, State.RESTARTING, State.STOPPED},
    State.RUNNING: {State.RESTARTING, State.STOPPED},
    State.RESTARTING: {State.RUNNING, State.WAITING_FOR_ROOM, State.STOPPED},
    State.WAITING_FOR_ROOM: {State.RESTARTING, State.STOPPED},
    State.STOPPED: set(),
}


class Lifecycle:
    """Owns a daemon's state. Only the event loop may move it or wait for it; any thread may read it."""

    def __init__(self) -> None:
        self.state = State.STARTING
        self.reason = ""  # Why the daemon waits for room, while it does.
        self.has_started = False
        self._moved = asyncio.Event()

    def has_stopped(self) -> bool:
        return self.state is State.STOPPED

    def move(self, state: State, reason: str = "") -> None:
        if state is not self.state and state not in _MOVES[self.state]:
            raise RuntimeError(f"a daemon cannot go from {self.state.name} to {state.name}")
        self.reason = reason
        self.state = state
        if state is State.RUNNING:
            self.has_started = True
        self._moved.set()
        self._moved = asyncio.Event()

    async def until(self, *states: State) -> State:
        while self.state not in states:
            await self._moved.wait()
        return self.state

    async def settled(self) -> State:
        """Waits out a start or a restart."""
        return await self.until(State.RUNNING, State.WAITING_FOR_ROOM, State.STOPPED)
