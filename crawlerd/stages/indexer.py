"""Index: drives one writer. Documents are made on the update thread, and written on the writer's own."""

import asyncio
import logging
import time
from contextlib import suppress

from crawlerd.errors import CrawlerdError, describe
from crawlerd.index.base import IndexWriter
from crawlerd.index.fields import DocumentMaker
from crawlerd.stages.documents import Documents, Shipment, parse_cursor
from crawlerd.stages.invert import Inverter
from crawlerd.stages.threads import WorkThread
from crawlerd.stages.update import Updater

log = logging.getLogger(__name__)
_COMMIT_GAP_S = 1.5
_MAX_ENTRIES_BEHIND = 16
_MAX_RETRY_GAP_S = 30.0


class _WriterFailed(Exception):
    pass


class LocalWriterFailed(CrawlerdError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"index writer {name} failed: {problem}")
        self.name = name


class Indexer:
    def __init__(
        self, name: str, writer: IndexWriter, updater: Updater, inverter: Inverter, update: WorkThread
    ) -> None:
        self.name = name
        self.wake = asyncio.Event()
        self.progressed: asyncio.Event = asyncio.Event()
        self.hurry = False  # Send and commit all there is, without waiting for more.
        self.error = ""
        self.sent = 0
        self.thread = WorkThread(f"index-{name}")
        self.maker = DocumentMaker(updater.context, updater.chain)
        self._writer, self._updater, self._inverter, self._update = writer, updater, inverter, update
        self._documents: Documents | None = None
        self._committed = ""

    @property
    def entries_behind(self) -> int:
        return self._documents.entries_behind if self._documents else 0

    @property
    def holds_up_crawl(self) -> bool:
        walking = self._documents is not None and self._documents.cursor.walk_after is not None
        waiting = walking or self._inverter.ceiling is None
        return self._writer.local and not waiting and self.entries_behind > _MAX_ENTRIES_BEHIND

    @property
    def is_building(self) -> bool:
        """Whether it has yet to commit a whole copy of the crawl. A remote one that fails is not waited for."""
        committed = parse_cursor(self._committed)
        whole = (
            committed
            and self._documents
            and committed.walk_after is None
            and self._documents.is_usable(committed)
        )
        return not (whole or self.error)

    @property
    def caught_up(self) -> bool:
        documents = self._documents
        return documents is not None and documents.caught_up and self._committed == str(documents.cursor)

    def is_stuck(self, limit_s: float) -> bool:
        since = self.thread.busy_since
        return self._writer.local and since is not None and time.monotonic() - since > limit_s

    async def run(self) -> None:
        """Until cancelled. While a remote writer fails, the crawl goes on without it."""
        gap_s = 0.5
        while True:
            sent_before = self.sent
            try:
                await self._follow()
            except _WriterFailed as failure:
                if self._writer.local:
                    raise LocalWriterFailed(self.name, str(failure)) from failure.__cause__
                if str(failure) != self.error:
                    log.warning("index writer %s failed, and will catch up later: %s", self.name, failure)
                self.error, self._documents = str(failure), None
            self.progressed.set()
            with suppress(Exception):
                await self.thread.call(self._writer.close)
            gap_s = 1.0 if self.sent > sent_before else min(2 * gap_s, _MAX_RETRY_GAP_S)
            await asyncio.sleep(gap_s)

    async def _follow(self) -> None:
        saved = await self._on_writer(
            self.thread.call(self._writer.open, self._updater.tx.meta.cursors.get(self.name))
        )
        documents = await self._update.call(
            Documents, self._updater, self._inverter, self.maker, saved, self._writer.local
        )
        self._documents, self._committed = documents, saved or ""
        committed_at, written = 0.0, False
        while True:
            self.wake.clear()
            shipment = await self._update.call(documents.next_shipment, self.hurry)
            cursor = str(documents.cursor)
            if shipment is not None and (shipment.docs or shipment.deletes or shipment.walk_ended):
                await self._on_writer(self.thread.call(self._write, shipment, documents.cursor.epoch))
                self.sent += len(shipment.docs)
                written = True
            idle = shipment is None
            gap_over = time.monotonic() - committed_at >= _COMMIT_GAP_S * (1 if written else 4)
            if (written or cursor != self._committed) and (
                gap_over or (idle and self.hurry) or (shipment and shipment.walk_ended)
            ):
                await self._on_writer(self.thread.call(self._writer.commit, cursor))
                await self._update.call(self._save_cursor, cursor)
                self._committed, committed_at, written = cursor, time.monotonic(), False
            if self.error and not written:
                log.info("index writer %s works again", self.name)
                self.error = ""
            self.progressed.set()
            if idle:
                with suppress(TimeoutError):
                    async with asyncio.timeout(None if self.caught_up else 0.25):
                        await self.wake.wait()

    async def _on_writer(self, call: "asyncio.Future[str | None] | asyncio.Future[None]") -> str | None:
        try:
            return await call
        except asyncio.CancelledError:
            raise
        except BaseException as error:  # A panic in a Rust library is no Exception.
            raise _WriterFailed(describe(error)) from error

    def _write(self, shipment: Shipment, epoch: str) -> None:
        if shipment.docs or shipment.deletes:
            self._writer.write(shipment.docs, shipment.deletes)
        if shipment.walk_ended:
            self._writer.delete_stale(epoch)

    def _save_cursor(self, cursor: str) -> None:
        self._updater.tx.meta.cursors[self.name] = cursor
        self._updater.commit()

    async def close(self) -> None:
        await self.thread.finish(self._writer.close, None if self._writer.local else 0.5)
