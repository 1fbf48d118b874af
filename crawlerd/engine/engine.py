"""The stages, wired together, for one set of settings.

The event loop fetches and passes messages. The update thread does all that changes the crawldb and the
linkdb, in short slices. Each index writer has a thread, and parsing has processes.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from functools import partial

from crawlerd.core.fetch.client import PATIENCE_S, PoliteClient
from crawlerd.core.fetch.commit_buffer import CommitBuffer
from crawlerd.core.fetch.fetcher import Fetcher
from crawlerd.core.fetch.host_queues import HostQueues
from crawlerd.core.fetch.requester import Requester
from crawlerd.core.fetch.visitor import Visitor
from crawlerd.core.update.cookie_pages import cookie_pages
from crawlerd.core.workers.pool import ParsePool
from crawlerd.engine.background import Background
from crawlerd.engine.committer import Committer
from crawlerd.engine.ending import Ending
from crawlerd.engine.extension import Extension
from crawlerd.engine.mode import Mode
from crawlerd.engine.pipeline import Pipeline
from crawlerd.engine.scripted_pages import PAGE_HOOK
from crawlerd.engine.stages import Stages
from crawlerd.engine.stats import Gauge, Tally
from crawlerd.engine.status import Reporter
from crawlerd.engine.time_left import TimeLeft
from crawlerd.engine.webhooks import open_senders
from crawlerd.features.login import status as logins
from crawlerd.features.login.logins import logins_by_origin
from crawlerd.features.render.loader import Loader
from crawlerd.features.render.renderer import Renderer
from crawlerd.model.errors import CrawlerdError, describe
from crawlerd.model.results import Row
from crawlerd.plugins import loading
from crawlerd.plugins.loading import Context, Kind
from crawlerd.plugins.setup import protocols_by_scheme
from crawlerd.search.indexing.fields import DocumentMaker
from crawlerd.search.indexing.indexer import Indexer
from crawlerd.search.indexing.public import (
    PUBLIC_WRITER,
    PublicDocumentMaker,
    PublicWriter,
    delete_unused_index,
)
from crawlerd.store.disk import shortage
from crawlerd.store.store import Store
from crawlerd.util.loops import on_this_loop
from crawlerd.util.work_thread import WorkThread

log = logging.getLogger(__name__)
_DISK_GAP_S = 0.2
_STOP_GRACE_S = 1.0  # For requests in flight.


class Engine:
    """Owns the update thread, the parse workers and the index writers. Only the event loop may call it.

    Get one from `Engine.open`, and `run` it once.
    """

    @classmethod
    @asynccontextmanager
    async def open(
        cls, store: Store, context: Context, tally: Tally, mode: Mode, extension: Extension
    ) -> AsyncIterator["Engine"]:
        """On the way out it closes every part that it opened, whether or not the others could be opened."""
        closed = asyncio.Event()
        async with AsyncExitStack() as opened:
            opened.callback(closed.set)
            protocols = protocols_by_scheme(context)
            update = WorkThread("update", fragile=True)
            closing_stores = ExitStack()
            opened.push_async_callback(update.finish, closing_stores.close)
            after_crash = (await update.call(store.meta)).is_fetching
            queues = HostQueues(context.settings, context.now, after_crash)
            if mode is Mode.SERVE and not context.settings.web.hides_private_pages:
                await update.call(delete_unused_index, store.directory, None)
            # The queues must hear of the frontier's changes in the order in which those happened.
            open_stages = partial(
                Stages, store, context, list(protocols), on_this_loop(queues.entered), mode.ends_when_idle
            )
            stages = await update.call(_start_stages, open_stages, mode, closing_stores)
            reducer = stages.reducer

            writers = {
                name: (writer, DocumentMaker(context, stages.chain))
                for name, writer in loading.load(Kind.INDEX_WRITER, context).items()
            }
            await update.call(delete_unused_index, store.directory, reducer.privacy)
            if privacy := reducer.privacy:
                maker = PublicDocumentMaker(context, stages.chain, store.linkdb, privacy)
                writers[PUBLIC_WRITER] = PublicWriter(context, privacy), maker
            indexers = []
            for name, (writer, document_maker) in writers.items():
                indexer = Indexer(
                    name,
                    writer,
                    document_maker,
                    stages.writer_state(name),
                    stages.open_documents,
                    update,
                    on_progress=queues.changed.set,
                    has_peers=not stages.peers.is_alone,
                )
                opened.push_async_callback(indexer.close)
                indexers.append(indexer)

            buffer = CommitBuffer()
            pool = ParsePool(
                context, protocols, lambda lease, report: renderer.take(lease, report), PAGE_HOOK
            )
            if mode.fetches:
                pool.wanted.set()
            client = PoliteClient(context, protocols, reducer.admission.grants, queues, buffer)
            opened.push_async_callback(client.close)
            requester = Requester(
                context,
                client,
                queues,
                buffer,
                stored_host=lambda name: update.call(reducer.host, name),
                remote=extension.remote_hosts(store, context.settings),
            )
            visitor = Visitor(
                context,
                requester,
                pool.process,
                refusal=lambda url: update.call(reducer.policy.refusal, url),
                around=logins_by_origin(context, requester, pool.process),
                cookie_pages=lambda url: update.call(cookie_pages, reducer.tx, url),
            )
            fetcher = Fetcher(context, queues, client, visitor, pool, buffer, reducer.policy.ban_on)
            loader = Loader(
                context.settings.fetch.max_bytes, client.slots, visitor, extension.remote_loader(store)
            )
            renderer: Renderer = Renderer(
                context, queues, loader, pool, buffer.add_visit, reducer.policy.ban_on
            )
            pipeline = Pipeline(
                queues,
                client,
                requester.robots_cache,
                fetcher,
                pool,
                renderer,
                buffer,
                indexers,
                await open_senders(context.settings, stages, update, mode, opened),
                context.settings.fetch.buffer_bytes,
                visits_so_far=lambda: stages.meta.visits,
            )
            yield cls(store, context, tally, mode, extension, update, stages, pipeline, closed)

    def __init__(
        self,
        store: Store,
        context: Context,
        tally: Tally,
        mode: Mode,
        extension: Extension,
        update: WorkThread,
        stages: Stages,
        pipeline: Pipeline,
        closed: asyncio.Event,
    ) -> None:
        self.settings = context.settings
        self.update = update
        self.stages = stages
        self.reducer = stages.reducer
        self.pipeline = pipeline
        self.indexers = pipeline.indexers
        self.closed = closed
        self.may_fetch = asyncio.Event()  # The daemon sets it once its first task has returned.
        self._store = store
        self._mode = mode
        self._extension = extension
        self._stop = asyncio.Event()
        self._grace_s = _STOP_GRACE_S
        self._low_disk = shortage(store.directory.path, self.settings.storage.min_free_bytes)
        self._gauge = Gauge(pipeline.bottleneck, pipeline.is_paused)
        self._time_left = TimeLeft(pipeline, stages, update, tally, self.settings.generate.max_per_host)
        self._committer = committer = Committer(pipeline, stages.commit_pending, update, tally)
        rank_share = self.settings.scoring.linkrank.cpu_share
        self.background = Background(pipeline, stages, update, tally, committer.committed, rank_share)
        self.ending = Ending(pipeline, stages, update, committer, mode, self.settings.fetch.delay_s)
        self.reporter = Reporter(
            pipeline, stages, update, tally, self._gauge, self._time_left, extension, self._pause_reason
        )
        self._apply_pause()

    async def run(self) -> None:
        """Runs until `stop`, or until there is nothing left to do if the mode says so.

        If a stage fails, its error is raised. The errors of other stages that failed too are logged.
        """
        work = [
            self.pipeline.pool.run(),
            self._generate(),
            self._committer.run(),
            self.background.invert_links(),
            self.background.scrub(self._store.compact_levels),
            self.background.return_memory(),
            self._watch_disk(),
            self._gauge.run(),
        ]
        if self._mode.fetches:
            work.append(self._time_left.run(self._store.crawldb))
            work += [self.background.keep_up(self.may_fetch), self.background.upgrade(self.may_fetch)]
        if self.stages.ranker.in_chain:
            work.append(self.background.rank())
        work += self._extension.tasks(self.stages, self.update)
        work += [indexer.run() for indexer in self.indexers]
        work += [sender.run() for sender in self.pipeline.webhooks]
        if self._mode.ends_when_idle and not self._extension.is_supervised:
            work.append(self._stop_when_done())
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(each) for each in work]
                fetching = group.create_task(self._fetch())
                await self._stop.wait()
                await self.ending.wind_down(fetching, self._grace_s)
                for task in tasks:
                    task.cancel()
        except BaseExceptionGroup as failures:
            # A failure on the update thread reaches every stage that calls it, as the very same exception.
            first, *others = dict.fromkeys(_leaves(failures))
            for error in others:
                traceback = None if isinstance(error, CrawlerdError) else error
                log.error("another stage failed too: %s", describe(error), exc_info=traceback)
            raise first from first.__cause__

    def stop(self, patiently: bool = False) -> None:
        """A restart is patient, so that no server gets a request again while it is still working on it."""
        self._grace_s = min(self.settings.fetch.timeout_s, PATIENCE_S) if patiently else _STOP_GRACE_S
        self._stop.set()

    async def set_paused(self, paused: bool) -> None:
        def store() -> None:
            self.stages.meta.paused = paused
            self.stages.commit()

        await self.update.call(store)
        self._apply_pause()

    @property
    def pages_left(self) -> float:
        """Of the budget that `--max-pages` gave."""
        return self.pipeline.fetcher.pages_left

    @property
    def received_bytes(self) -> int:
        return self.pipeline.client.bytes

    def is_paused(self) -> bool:
        return self.pipeline.is_paused()

    def limit_pages(self, count: float) -> None:
        self.pipeline.fetcher.pages_left = count

    def take_over_from(self, previous: "Engine") -> None:
        """Carries on with the previous engine's page budget, and with the rests that its hosts are owed."""
        self.pipeline.queues.inherit(previous.pipeline.queues)
        self.limit_pages(previous.pages_left)
        self.may_fetch = previous.may_fetch

    def status(self) -> Row:
        """Any thread may call this."""
        return self.reporter.status() | logins.status(self._store.directory.path, self.settings)

    def has_former_owners(self) -> bool:
        """Whether an index server may still hold documents that were sent under an earlier owner's mark."""
        return bool(self.stages.meta.former_owners)

    def _pause_reason(self) -> str | None:
        if self._low_disk:
            return self._low_disk
        return "`crawlerd pause`" if self.stages.meta.paused else None

    def _apply_pause(self) -> None:
        self.pipeline.set_paused(self._pause_reason() is not None)

    async def _fetch(self) -> None:
        await self.may_fetch.wait()
        if self._mode.fetches:
            async with asyncio.TaskGroup() as group:  # The renderer makes requests too, so both end together.
                group.create_task(self.pipeline.renderer.run())
                group.create_task(self.pipeline.fetcher.run(self.pipeline.has_room))

    async def _stop_when_done(self) -> None:
        await self.may_fetch.wait()
        await self.ending.until_done()
        self.stop()

    async def _generate(self) -> None:
        queues = self.pipeline.queues
        supplied = on_this_loop(queues.supplied)

        while True:
            await queues.hungry.wait()
            await self.update.call(self.stages.supply, queues.take_wants(), supplied)

    async def _watch_disk(self) -> None:
        path = self._store.directory.path
        needed = self.settings.storage.min_free_bytes
        while True:
            reason = await asyncio.to_thread(shortage, path, needed, bool(self._low_disk))
            if reason and not self._low_disk:
                log.warning("pausing for %s", reason)
            elif self._low_disk and not reason:
                log.warning("there is disk space again")
            self._low_disk = reason
            self._apply_pause()
            await asyncio.sleep(_DISK_GAP_S)


def _start_stages(open_stages: Callable[[], Stages], mode: Mode, closing: ExitStack) -> Stages:
    """Runs on the update thread."""
    stages = open_stages()
    closing.callback(stages.reducer.close)
    if mode.fetches:
        stages.meta.is_fetching = True
        stages.background.retry_waiting()
    stages.commit()
    return stages


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from _leaves(inner)
    else:
        yield error
