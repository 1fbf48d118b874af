"""The public's queries take turns, so that no flood of them can stall the crawl.

One query runs at a time, and clients' addresses take turns. A search holds the interpreter, so queries earn only a
share of the time, and wait when they have spent it. No query is refused while there is time for it.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")
MAX_WAITING = 128  # From one address, which may be that of a proxy.
MAX_WAIT_S = 3.0
_SHARE = 0.5
_MAX_SAVED_S = 2.0  # After a quiet spell, queries may take this long without a rest.
_REFUSAL_DELAY_S = 1.0  # A client that asks again at once would keep the event loop busy with refusals.


class Busy(Exception):
    """The query got no turn."""


class QueryQueue:
    """Only the event loop may call it."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._lines = WeakValueDictionary[str, asyncio.Lock]()
        self._waiting = Counter[str]()
        self._paid_at = 0.0  # When all the time that queries have taken will have been earned.

    async def run(self, client: str, work: Callable[[], Awaitable[T]]) -> T:
        """Raises Busy. If the caller is cancelled while it waits, the work is never done."""
        if self._waiting[client] >= MAX_WAITING:
            await asyncio.sleep(_REFUSAL_DELAY_S)
            raise Busy
        self._waiting[client] += 1
        try:
            async with asyncio.timeout(MAX_WAIT_S), self._lines.setdefault(client, asyncio.Lock()):
                await self._turn.acquire()
        except TimeoutError:
            raise Busy from None
        finally:
            self._waiting[client] -= 1
            if not self._waiting[client]:
                del self._waiting[client]
        # A search's thread cannot be stopped, so the turn lasts until the work ends, even if the client goes.
        started_at = time.monotonic()
        running = asyncio.ensure_future(work())
        running.add_done_callback(lambda _: self._end_turn(started_at))
        return await asyncio.shield(running)

    def _end_turn(self, started_at: float) -> None:
        now = time.monotonic()
        self._paid_at = max(self._paid_at, started_at) + (now - started_at) / _SHARE
        rest_s = self._paid_at - now - _MAX_SAVED_S / _SHARE
        asyncio.get_running_loop().call_later(max(rest_s, 0), self._turn.release)
