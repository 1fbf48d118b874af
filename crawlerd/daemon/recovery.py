"""What the daemon does when an engine fails: wait for room, rebuild a follower, or give up."""

import asyncio
import logging
import time
from collections.abc import Callable
from pathlib import Path

from crawlerd.daemon.state import DaemonState, Lifecycle
from crawlerd.daemon.systemd import notify
from crawlerd.model.errors import CrawlerdError, describe
from crawlerd.operations.guard import OperationFailed
from crawlerd.search.indexing.indexer import LocalWriterFailed
from crawlerd.search.indexing.public import PUBLIC_WRITER
from crawlerd.store.directory import mark_for_rebuild
from crawlerd.store.disk import is_out_of_space, shortage
from crawlerd.store.level import LevelDamage
from crawlerd.store.store import Store

log = logging.getLogger(__name__)
RETRY_GAP_S = 1.0
_MIN_REBUILD_GAP_S = 600.0


class Recovery:
    """Remembers what has lately been rebuilt. The daemon's event loop calls it while no engine runs."""

    def __init__(self, store: Store, lifecycle: Lifecycle) -> None:
        self._lifecycle = lifecycle
        self._store = store
        self._rebuilt_at: dict[str, float] = {}

    async def recover(self, error: Exception, min_free_bytes: int, give_up: Callable[[], bool]) -> None:
        """Returns when a new engine may start, and raises if none can. A commit is atomic, so none needs undoing."""
        if is_out_of_space(error):
            log.warning("the disk is full; the crawl goes on when there is room: %s", describe(error))
            await self._wait_for_room(min_free_bytes, give_up)
        elif isinstance(error, OperationFailed):
            log.error("%s; the crawl goes on from its last commit", error, exc_info=error.__cause__)
        elif isinstance(error, LevelDamage) and self._may_rebuild("linkdb"):
            await asyncio.to_thread(self._store.reopen)
            await asyncio.to_thread(self._store.check, thoroughly=True)
        elif (
            isinstance(error, LocalWriterFailed)
            and error.name in ("embedded", PUBLIC_WRITER)
            and self._may_rebuild("index")
        ):
            log.warning("%s; the index will be rebuilt", error)
            mark_for_rebuild(self._store.directory.indexes)
        else:
            raise error

    def _may_rebuild(self, name: str) -> bool:
        """If a store fails again soon after its rebuild, another rebuild would not help."""
        before = self._rebuilt_at.get(name)
        self._rebuilt_at[name] = time.monotonic()
        return before is None or time.monotonic() - before > _MIN_REBUILD_GAP_S

    async def _wait_for_room(self, min_free_bytes: int, give_up: Callable[[], bool]) -> None:
        self._lifecycle.move(DaemonState.WAITING_FOR_ROOM, "the disk is full")
        try:
            while not give_up():
                await asyncio.sleep(RETRY_GAP_S)
                if reason := shortage(
                    self._store.directory.path, max(min_free_bytes, 1 << 20), was_short=True
                ):
                    self._lifecycle.move(DaemonState.WAITING_FOR_ROOM, reason)
                    continue
                try:
                    await asyncio.to_thread(self._store.reopen)
                    return
                except CrawlerdError as error:
                    if not is_out_of_space(error):
                        raise
        finally:
            self._lifecycle.move(DaemonState.RESTARTING)


async def open_when_there_is_room(path: Path, may_create: bool, give_up: Callable[[], bool]) -> Store:
    told = False
    while True:
        try:
            return await asyncio.to_thread(Store, path, may_create)
        except CrawlerdError as error:
            if give_up() or not is_out_of_space(error):
                raise
            if not told:
                log.warning("waiting for room: %s", error)
        told = True
        notify("EXTEND_TIMEOUT_USEC=30000000", "STATUS=waiting for disk space")
        await asyncio.sleep(RETRY_GAP_S)
