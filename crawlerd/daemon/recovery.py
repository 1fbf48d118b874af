"""What the daemon does when an engine fails: wait for room, rebuild a follower, or give up."""

import asyncio
import logging
import time
from collections.abc import Callable
from pathlib import Path

from crawlerd.daemon.systemd import notify
from crawlerd.engine.indexer import LocalWriterFailed
from crawlerd.errors import CrawlerdError, describe
from crawlerd.store.directory import condemn
from crawlerd.store.disk import is_out_of_space, shortage
from crawlerd.store.level import LevelDamage
from crawlerd.store.store import Store

log = logging.getLogger(__name__)
_RETRY_GAP_S = 1.0
_MIN_REBUILD_GAP_S = 600.0


class Recovery:
    def __init__(self, store: Store) -> None:
        self.waiting_for = ""
        self._store = store
        self._rebuilt_at: dict[str, float] = {}

    async def recover(self, error: Exception, min_free_bytes: int, give_up: Callable[[], bool]) -> None:
        """Returns when a new engine may start. Raises if none can. No failed commit was half applied."""
        if is_out_of_space(error):
            log.warning("the disk is full; the crawl goes on when there is room: %s", describe(error))
            await self._wait_for_room(min_free_bytes, give_up)
        elif isinstance(error, LevelDamage) and self._may_rebuild("linkdb"):
            await asyncio.to_thread(self._store.reopen)
            await asyncio.to_thread(self._store.check, thoroughly=True)
        elif isinstance(error, LocalWriterFailed) and error.name == "embedded" and self._may_rebuild("index"):
            log.warning("%s; the index will be rebuilt", error)
            condemn(self._store.directory.indexes)
        else:
            raise error

    def _may_rebuild(self, name: str) -> bool:
        """A second failure so soon is not one that rebuilding mends."""
        before, self._rebuilt_at[name] = self._rebuilt_at.get(name), time.monotonic()
        return before is None or time.monotonic() - before > _MIN_REBUILD_GAP_S

    async def _wait_for_room(self, min_free_bytes: int, give_up: Callable[[], bool]) -> None:
        self.waiting_for = "the disk is full"
        try:
            while not give_up():
                await asyncio.sleep(_RETRY_GAP_S)
                if reason := shortage(
                    self._store.directory.path, max(min_free_bytes, 1 << 20), was_short=True
                ):
                    self.waiting_for = reason
                    continue
                try:
                    await asyncio.to_thread(self._store.reopen)
                    return
                except CrawlerdError as error:
                    if not is_out_of_space(error):
                        raise
        finally:
            self.waiting_for = ""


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
        await asyncio.sleep(_RETRY_GAP_S)
