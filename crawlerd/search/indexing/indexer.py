"""Index: drives one writer. Documents are made on the update thread, and written on the writer's own thread."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from crawlerd.model.errors import CrawlerdError, describe
from crawlerd.search.indexing.base import IndexLost, IndexWriter
from crawlerd.search.indexing.documents import Documents, Shipment
from crawlerd.search.indexing.feed import parse_cursor
from crawlerd.search.indexing.fields import DocumentMaker
from crawlerd.search.indexing.writer_state import WriterState
from crawlerd.util.work_thread import WorkThread

log = logging.getLogger(__name__)
_COMMIT_GAP_S = 1.5
_CURSOR_ONLY_COMMIT_GAP_S = 6.0
_MAX_UNCOMMITTED_CHARS = 24_000_000  # A local writer may hold the text in memory until it commits.
_MAX_ENTRIES_BEHIND = 16
_MAX_RETRY_GAP_S = 30.0
_LOGGED_REJECTIONS = 10  # Of one shipment.
T = TypeVar("T")

OpenDocuments = Callable[[DocumentMaker, str | None, IndexWriter], Documents]  # With the saved cursor.


class _WriterFailed(Exception):
    pass


class LocalWriterFailed(CrawlerdError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"index writer {name} failed: {problem}")
        self.name = name


class Indexer:
    """Owns one index writer and its thread. It runs on the event loop, and any thread may read its figures."""

    def __init__(
        self,
        name: str,
        writer: IndexWriter,
        maker: DocumentMaker,
        state: WriterState,
        open_documents: OpenDocuments,
        update: WorkThread,
        on_progress: Callable[[], None],
        has_peers: bool,
    ) -> None:
        self.name = name
        self.maker = maker
        self.thread = WorkThread(f"index-{name}")
        self.error = ""
        self.sent = 0
        self._writer = writer
        self._state = state
        self._open_documents = open_documents
        self._update = update
        self._on_progress = on_progress
        self._waits_for_peers = has_peers
        self._wake = asyncio.Event()
        self._hurry = False
        self._documents: Documents | None = None
        self._committed = ""  # The cursor of the writer's last commit.
        self._had_last_try = False
        self._refilling = False
        self._is_rewriting_files = False  # That may take minutes, in which the crawl goes on.

    def wake(self) -> None:
        """There may be something new to send."""
        self._wake.set()

    def set_hurry(self, hurry: bool) -> None:
        """In a hurry, all that there is gets sent and committed, without waiting for more to gather."""
        self._hurry = hurry
        if hurry:
            self.wake()

    def peers_are_whole(self) -> None:
        """Every peer has sent all its pages to this index, so documents with a former owner's mark may go."""
        self._waits_for_peers = False
        self.wake()

    @property
    def rejections(self) -> dict[str, Any]:
        return self._state.rejections

    def status(self) -> dict[str, Any]:
        row = {"sent": self.sent, "caught_up": self.caught_up, "error": self.error or None} | self.rejections
        if (backlog := self._writer.backlog()) is None:
            return row
        return row | {
            "caught_up": row["caught_up"] and not backlog.waiting,
            "error": self.error or backlog.error or None,
            "backlog": backlog.waiting,
            "done": backlog.done,
        }

    @property
    def is_working_off_backlog(self) -> bool:
        backlog = self._writer.backlog()
        return backlog is not None and backlog.waiting > 0 and not (backlog.error or self.error)

    @property
    def holds_up_crawl(self) -> bool:
        documents = self._documents
        if (
            documents is None
            or documents.is_being_built
            or self._is_rewriting_files
            or not self._writer.local
        ):
            return False
        return documents.entries_behind > _MAX_ENTRIES_BEHIND

    @property
    def is_whole(self) -> bool:
        """Whether the writer has committed a whole copy of the crawl."""
        committed = parse_cursor(self._committed)
        if committed is None or self._documents is None:
            return False
        return self._documents.is_whole(committed)

    @property
    def is_building(self) -> bool:
        """False for a writer that fails, so that nobody waits for a server that is down."""
        return not (self.is_whole or self.error)

    @property
    def caught_up(self) -> bool:
        documents = self._documents
        has_all = documents is not None and documents.caught_up and self._committed == str(documents.cursor)
        return has_all and not self._must_disown

    @property
    def _must_disown(self) -> bool:
        """Once every page has been sent with its new owner's mark, whatever bears a former one is stale."""
        return not self._waits_for_peers and self._state.former_owners is not None and self.is_whole

    @property
    def has_done_its_best(self) -> bool:
        """A server that was down gets one more try when the crawl is ending."""
        return self.caught_up or bool(self.error and self._had_last_try)

    def is_stuck(self, limit_s: float) -> bool:
        since = self.thread.busy_since
        if self._is_rewriting_files:
            return False
        return self._writer.local and since is not None and time.monotonic() - since > limit_s

    async def run(self) -> None:
        """Until cancelled. While a remote writer fails, the crawl goes on without it."""
        self._writer.memory = await self._update.call(self._state.load)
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
            self._on_progress()
            with suppress(Exception):
                await self.thread.call(self._writer.close)
            gap_s = 1.0 if self.sent > sent_before else min(2 * gap_s, _MAX_RETRY_GAP_S)
            await self._rest(gap_s if self.error else 0.25)

    def _note_failure(self, failure: _WriterFailed) -> None:
        # A lost index is filled again. Only if it is lost once more before that ends does it count as failing.
        if isinstance(failure.__cause__, IndexLost) and not self._refilling:
            self._refilling = True
            log.warning("index writer %s starts again: %s", self.name, failure)
            return
        if str(failure) != self.error:
            log.warning("index writer %s failed, and will catch up later: %s", self.name, failure)
        self.error = str(failure)
        self._had_last_try = self._hurry

    async def _rest(self, gap_s: float) -> None:
        """Wait before the next try, but no longer than until the crawl ends and the last try is owed."""
        with suppress(TimeoutError):
            async with asyncio.timeout(gap_s):
                while not (self.error and self._hurry and not self._had_last_try):
                    self._wake.clear()
                    await self._wake.wait()
        self._had_last_try = False

    async def _follow(self) -> None:
        saved = await self._on_writer(self._writer.open, self._state.cursor)
        documents = await self._update.call(self._open_documents, self.maker, saved, self._writer)
        self._documents = documents
        self._committed = saved or ""
        committed_at = 0.0
        has_written = False
        uncommitted_chars = 0
        while True:
            self._wake.clear()
            shipment = await self._update.call(documents.next_shipment, self._hurry)
            cursor = str(documents.cursor)
            if shipment is not None and (shipment.docs or shipment.deletes or shipment.walk_ended):
                await self._send(shipment, documents.cursor.epoch)
                has_written = True
                uncommitted_chars += sum(len(str(doc.get("content", ""))) for doc in shipment.docs)
            if shipment is not None and shipment.purge_ended and self._writer.scrubs:
                await self._rewrite_files(self._writer.scrub)
            gap_s = _COMMIT_GAP_S if has_written else _CURSOR_ONLY_COMMIT_GAP_S
            is_urgent = self._hurry if shipment is None else shipment.walk_ended or shipment.purge_ended
            is_full = self._writer.local and uncommitted_chars >= _MAX_UNCOMMITTED_CHARS
            has_news = has_written or cursor != self._committed
            if has_news and (is_urgent or is_full or time.monotonic() - committed_at >= gap_s):
                run = self._rewrite_files if shipment and shipment.walk_ended else self._on_writer
                await run(self._writer.commit, cursor)
                await self._update.call(self._state.save, cursor, self._writer.memory)
                self._committed = cursor
                committed_at = time.monotonic()
                has_written = False
                uncommitted_chars = 0
            if self._must_disown:
                await self._on_writer(self._writer.disown, self._state.former_owners)
                await self._update.call(self._state.forget_former_owners)
            if self.error and not has_written:
                log.info("index writer %s works again", self.name)
                self.error = ""
            self._on_progress()
            if shipment is None:
                await self._idle()

    async def _rewrite_files(self, function: Callable[..., None], *arguments: object) -> None:
        self._is_rewriting_files = True
        try:
            await self._on_writer(function, *arguments)
        finally:
            self._is_rewriting_files = False

    async def _idle(self) -> None:
        caught_up = self.caught_up
        if caught_up:
            self._refilling = False
        try:
            async with asyncio.timeout(self._writer.check_gap_s if caught_up else 0.25):
                await self._wake.wait()
        except TimeoutError:
            if caught_up:
                await self._on_writer(self._writer.check)

    async def _send(self, shipment: Shipment, epoch: str) -> None:
        rejected = await self._on_writer(self._write, shipment, epoch)
        self.sent += len([doc for doc in shipment.docs if doc["id"] not in rejected])
        for url, reason in list(rejected.items())[:_LOGGED_REJECTIONS]:
            log.warning("index writer %s: the server rejected %s: %s", self.name, url, reason)
        if (more := len(rejected) - _LOGGED_REJECTIONS) > 0:
            log.warning("index writer %s: the server rejected %d more pages", self.name, more)
        if rejected or self.rejections:
            urls = [*(str(doc["id"]) for doc in shipment.docs), *shipment.deletes]
            await self._update.call(self._state.record_rejections, urls, rejected)

    async def _on_writer(self, function: Callable[..., T], *arguments: object) -> T:
        try:
            return await self.thread.call(function, *arguments)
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

    async def close(self) -> None:
        self._writer.interrupt()
        await self.thread.finish(self._writer.close, None if self._writer.local else 0.5)
