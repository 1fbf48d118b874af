"""Helpers for the event loop: work that may be cut short, and calls from other threads."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


async def unless_set(event: asyncio.Event, work: Awaitable[T], error: Callable[[], Exception]) -> T:
    """Returns the work's result. If the event is set first, cancels the work and raises `error()`."""
    working = asyncio.ensure_future(work)
    watching = asyncio.ensure_future(event.wait())
    try:
        if not event.is_set():
            await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise error()
        return working.result()
    finally:
        working.cancel()
        watching.cancel()


def on_this_loop(function: Callable[[*Ts], object]) -> Callable[[*Ts], None]:
    """Wraps a function for other threads. Their calls run on the present event loop, in the order made."""
    loop = asyncio.get_running_loop()

    def call_soon(*args: *Ts) -> None:
        loop.call_soon_threadsafe(function, *args)

    return call_soon
