"""Index: drives one writer. Documents are made on the update thread, and written on the writer's own."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import TypeVar

from crawlerd.errors import CrawlerdError, describe
from crawlerd.followers.documents import Documents, Shipment, parse_cursor
from crawlerd.followers.linkdb import Inverter
from crawlerd.index.base import IndexLost, IndexWriter
from crawlerd.index.fields import DocumentMaker
from crawlerd.store import keys
from crawlerd.store.rejections import Rejections
from crawlerd.update.updater import Updater
from crawlerd.work_thread import WorkThread

log = logging.getLogger(__name__)
_COMMIT_GAP_S = 1.5
_MAX_ENTRIES_BEHIND = 16
_MAX_RETRY_GAP_S = 30.0
_LOGGED_REJECTIONS = 10  # Of one shipment.
T = TypeVar("T")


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
        self.others_are_whole = updater.post is None  # The other shards' parts of the same index.
        self.error = ""
        self.sent = 0
        self.thread = WorkThread(f"index-{name}")
        self.maker = DocumentMaker(updater.context, updater.chain)
        self._writer, self._updater, self._inverter, self._update = writer, updater, inverter, update
        self._documents: Documents | None = None
        self._committed = ""
        self.rejections = Rejections(name)
        self._memory_key = keys.WRITER + name.encode()
        self._had_last_try = False
        self._refilling = False

    @property
    def entries_behind(self) -> int:
        return self._documents.entries_behind if self._documents else 0

    @property
    def holds_up_crawl(self) -> bool:
        walking = self._documents is not None and self._documents.cursor.walk_after is not None
        waiting = walking or self._inverter.ceiling is None
        return self._writer.local and not waiting and self.entries_behind > _MAX_ENTRIES_BEHIND

    @property
    def is_whole(self) -> bool:
        """Whether it has committed a whole copy of the crawl."""
        committed = parse_cursor(self._committed)
        return bool(
            committed
            and self._documents
            and committed.walk_after is None
            and self._documents.is_usable(committed)
        )

    @property
    def is_building(self) -> bool:
        """A remote one that fails is not waited for."""
        return not (self.is_whole or self.error)

    @property
    def caught_up(self) -> bool:
        documents = self._documents
        sent = documents is not None and documents.caught_up and self._committed == str(documents.cursor)
        return sent and not self._must_disown

    @property
    def _must_disown(self) -> bool:
        """Once every page has been sent under its new owner's mark, whatever bears an old one is stale."""
        return self.others_are_whole and self.name in self._updater.tx.meta.former_owners and self.is_whole

    @property
    def has_done_its_best(self) -> bool:
        """A server that was down gets one more try when the crawl is ending."""
        return self.caught_up or bool(self.error and self._had_last_try)

    def is_stuck(self, limit_s: float) -> bool:
        since = self.thread.busy_since
        return self._writer.local and since is not None and time.monotonic() - since > limit_s

    async def run(self) -> None:
        """Until cancelled. While a remote writer fails, the crawl goes on without it."""
        await self._update.call(self._recall)
        gap_s = 0.5
        while True:
            sent_before = self.sent
            try:
                await self._follow()
            except _WriterFailed as failure:
                if self._writer.local:
                    raise LocalWriterFailed(self.name, str(failure)) from failure.__cause__
                self._documents = None
                self._note_failure(failure)
            self.progressed.set()
            with suppress(Exception):
                await self.thread.call(self._writer.close)
            gap_s = 1.0 if self.sent > sent_before else min(2 * gap_s, _MAX_RETRY_GAP_S)
            await self._rest(gap_s if self.error else 0.25)

    def _recall(self) -> None:
        tx = self._updater.tx
        self._writer.memory = (tx.raw(self._memory_key) or b"").decode()
        self.rejections.load(tx.store.crawldb).retry(tx)
        self._updater.commit()

    def _note_failure(self, failure: _WriterFailed) -> None:
        if isinstance(failure.__cause__, IndexLost) and not self._refilling:
            self._refilling = True  # An index that loses documents again and again has failed.
            log.warning("index writer %s starts again: %s", self.name, failure)
            return
        if str(failure) != self.error:
            log.warning("index writer %s failed, and will catch up later: %s", self.name, failure)
        self.error, self._had_last_try = str(failure), self.hurry

    async def _rest(self, gap_s: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(gap_s):
                while not (self.error and self.hurry and not self._had_last_try):
                    self.wake.clear()
                    await self.wake.wait()
        self._had_last_try = False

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
                await self._send(shipment, documents.cursor.epoch)
                written = True
            idle = shipment is None
            gap_over = time.monotonic() - committed_at >= _COMMIT_GAP_S * (1 if written else 4)
            if (written or cursor != self._committed) and (
                gap_over or (idle and self.hurry) or (shipment and shipment.walk_ended)
            ):
                await self._on_writer(self.thread.call(self._writer.commit, cursor))
                await self._update.call(self._save_cursor, cursor)
                self._committed, committed_at, written = cursor, time.monotonic(), False
            if self._must_disown:
                owners = self._updater.tx.meta.former_owners[self.name]
                await self._on_writer(self.thread.call(self._writer.disown, owners))
                await self._update.call(self._forget_owners)
            if self.error and not written:
                log.info("index writer %s works again", self.name)
                self.error = ""
            self.progressed.set()
            if idle:
                await self._idle()

    async def _idle(self) -> None:
        caught_up = self.caught_up
        self._refilling &= not caught_up
        try:
            async with asyncio.timeout(self._writer.check_gap_s if caught_up else 0.25):
                await self.wake.wait()
        except TimeoutError:
            if caught_up:
                await self._on_writer(self.thread.call(self._writer.check))

    async def _send(self, shipment: Shipment, epoch: str) -> None:
        rejected = await self._on_writer(self.thread.call(self._write, shipment, epoch))
        self.sent += sum(doc["id"] not in rejected for doc in shipment.docs)
        for url, reason in list(rejected.items())[:_LOGGED_REJECTIONS]:
            log.warning("index writer %s: the server rejected %s: %s", self.name, url, reason)
        if (more := len(rejected) - _LOGGED_REJECTIONS) > 0:
            log.warning("index writer %s: the server rejected %d more pages", self.name, more)
        if rejected or self.rejections.summary:
            urls = [*(str(doc["id"]) for doc in shipment.docs), *shipment.deletes]
            await self._update.call(
                self.rejections.record, self._updater.tx, urls, rejected, self._updater.commit
            )

    async def _on_writer(self, call: "asyncio.Future[T]") -> T:
        try:
            return await call
        except asyncio.CancelledError:
            raise
        except BaseException as error:  # A panic in a Rust library is no Exception.
            raise _WriterFailed(describe(error)) from error

    def _write(self, shipment: Shipment, epoch: str) -> dict[str, str]:
        rejected = None
        if shipment.docs or shipment.deletes:
            rejected = self._writer.write(shipment.docs, shipment.deletes)
        if shipment.walk_ended:
            self._writer.delete_stale(epoch)
        return rejected or {}

    def _forget_owners(self) -> None:
        del self._updater.tx.meta.former_owners[self.name]
        self._updater.commit()

    def _save_cursor(self, cursor: str) -> None:
        self._updater.tx.meta.cursors[self.name] = cursor
        if self._writer.memory:
            self._updater.tx.put_raw(self._memory_key, self._writer.memory.encode())
        self._updater.commit()

    async def close(self) -> None:
        self._writer.interrupt()
        await self.thread.finish(self._writer.close, None if self._writer.local else 0.5)
