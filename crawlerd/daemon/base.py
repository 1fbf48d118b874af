"""What every kind of daemon has: its settings, its state, its control socket and its web page."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from crawlerd.daemon.control_socket import QuickStatus, control_socket, group_id, set_access
from crawlerd.daemon.state import DaemonState, Lifecycle
from crawlerd.daemon.systemd import notify
from crawlerd.daemon.web.access import check_private_pages
from crawlerd.daemon.web.listener import Listener
from crawlerd.engine.mode import Mode
from crawlerd.features.webhooks.receivers import receivers_of
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.records import Result
from crawlerd.model.results import Row
from crawlerd.operations.base import Control, Operation
from crawlerd.operations.public import HasPagesInDoubt
from crawlerd.operations.table import TABLE, Ingest
from crawlerd.plugins.loading import Context
from crawlerd.plugins.setup import check_plugins, context_for
from crawlerd.settings.file import flatten
from crawlerd.store.directory import CrawlDirectory
from crawlerd.store.lasting_settings import SettingsSource
from crawlerd.store.privacy import read_privacy, write_privacy
from crawlerd.util.logs import adjust_logging

if TYPE_CHECKING:
    from prometheus_client import Metric

log = logging.getLogger(__name__)
R = TypeVar("R")
DOUBT_CHECK_GAP_S = 30.0
FirstTask = Callable[[], Awaitable[object]]  # Such as injecting the seeds. Fetching waits for it to return.


class Service(ABC):
    """Only its event loop may call it, apart from `quick_status`."""

    def __init__(self, source: SettingsSource, mode: Mode, now: Callable[[], float]) -> None:
        """Raises UsageError if the settings are wrong, before anything is touched."""
        self.mode = mode
        self._source = source
        self._now = now
        self.context, self._setting_sources = self._load_context()
        self.lifecycle = Lifecycle()
        self.web = Listener(self.call, self.metrics, source.directory.absolute())
        self._directory = CrawlDirectory(source.directory)
        self._stop_asked = asyncio.Event()
        self._reloading = asyncio.Lock()

    @abstractmethod
    async def run(self, first: FirstTask | None = None, may_create: bool = True) -> None:
        """Runs until `stop`, or until the crawl is done if the mode says so."""

    @abstractmethod
    async def status(self) -> Row: ...

    @abstractmethod
    def quick_status(self) -> Row | None:
        """The status from memory, even during a reload. None while the daemon starts, or waits for room."""

    @abstractmethod
    def summary(self) -> Row:
        """What `crawl` says at its end. The daemon must have started."""

    @abstractmethod
    async def set_paused(self, paused: bool) -> None: ...

    @abstractmethod
    def totals(self) -> tuple[Mapping[Result, int], int]:
        """The results of this run's visits, and the bytes that have been downloaded."""

    @abstractmethod
    async def _carry_out(self, operation: Operation[R]) -> R:
        """Runs any operation but a `Control`."""

    async def _check_new_settings(self, context: Context) -> None:  # noqa: B027
        """Raises if they cannot be used, although this process has loaded them."""

    @abstractmethod
    async def _apply_new_settings(self) -> None:
        """Puts `self.context` into force, or raises."""

    @property
    def has_started(self) -> bool:
        return self.lifecycle.has_started

    @property
    def interrupted(self) -> bool:
        return self._stop_asked.is_set()

    def stop(self) -> None:
        self._stop_asked.set()

    def settings(self) -> Row:
        return dict(flatten(self.context.settings))

    def setting_sources(self) -> dict[str, str]:
        return self._setting_sources

    async def call(self, operation: Operation[R]) -> R:
        if isinstance(operation, Control):
            answer: R = await operation.run(self)
            return answer
        if isinstance(operation, Ingest):
            await self._mark_imports()
        return await self._carry_out(operation)

    async def perform(self, path: str, arguments: Row, may_change: bool = True) -> Any:
        """Answers a request of the control socket."""
        return await self.call(self._parse(path, arguments, may_change))

    async def metrics(self) -> bytes:
        from crawlerd.daemon.metrics import Snapshot

        status = await self.status()
        return await asyncio.to_thread(
            Snapshot(status, *self.totals(), self._more_metrics(status)).exposition
        )

    async def reload(self) -> None:
        """Reads the settings again. If they are wrong, it raises and changes nothing."""
        async with self._reloading:
            await self._until_running()
            if self.interrupted:
                raise CrawlerdError("the daemon is stopping")
            try:
                context, sources = await asyncio.to_thread(self._load_context)
                await self._check_new_settings(context)
                if self.lifecycle.has_stopped():
                    raise CrawlerdError("the daemon has stopped")
                set_access(self._directory, context.settings.control.group)
                await self._listen(context)
                await self._mark_credentials(context)
            except CrawlerdError as error:
                set_access(self._directory, self.context.settings.control.group)
                log.error("the settings stay as they were: %s", error)
                raise type(error)(f"{error} (the daemon keeps its old settings)") from None
            notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
            self.context = context
            self._setting_sources = sources
            await asyncio.to_thread(self._source.remember)
            adjust_logging(context.settings.log.level, context.settings.log.format)
            await self._apply_new_settings()

    def _more_metrics(self, status: Row) -> list["Metric"]:
        return []

    def _parse(self, path: str, arguments: Row, may_change: bool) -> Operation[Any]:
        return TABLE.parse(path, arguments, may_change)

    def _load_context(self) -> tuple[Context, dict[str, str]]:
        """Also returns where each setting comes from."""
        loaded = self._source.resolve()
        loaded.require_complete(self.mode.fetches)
        if self.mode.fetches:
            check_private_pages(loaded.settings, self._source.directory)
            receivers_of(loaded.settings)
        context = context_for(loaded.settings, self._source.directory, self._now)
        check_plugins(context)
        group_id(context.settings.control.group)
        return context, loaded.sources

    @asynccontextmanager
    async def _serving(self, quick_status: QuickStatus) -> AsyncIterator[None]:
        """Stores the settings, and opens the control socket and the web page. The caller holds the directory's lock."""
        self._source = await asyncio.to_thread(self._source.remember)
        group = self.context.settings.control.group
        async with (
            aclosing(self.web),
            control_socket(self._directory, group, self.perform, self.metrics, quick_status),
        ):
            healing = asyncio.create_task(self._end_doubt())
            try:
                await self._listen(self.context)
                yield
            finally:
                healing.cancel()
                self.lifecycle.move(DaemonState.STOPPED)

    async def _listen(self, context: Context) -> None:
        if self.mode.fetches:  # A command that only borrows the engine has no use for the port.
            await self.web.apply(context.settings.web)

    async def _mark_credentials(self, context: Context) -> None:
        """Call this before a fetch with these settings, once the directory is a crawl."""
        privacy = await asyncio.to_thread(read_privacy, self._source.directory)
        if self.mode.fetches:
            privacy = privacy.with_credentials_of(context.settings)
        await asyncio.to_thread(write_privacy, self._source.directory, privacy.dated(self._now()))
        if privacy.has_doubt and context.settings.web.hides_private_pages and self.web.search_url:
            log.warning("web.search_listen: %s", privacy.doubt_in_words())

    async def _mark_imports(self) -> None:
        """Call this before any page is imported."""
        async with self._reloading:
            privacy = await asyncio.to_thread(read_privacy, self._source.directory)
            if privacy.doubt_imports:
                return
            privacy = replace(privacy, doubt_imports=True)
            await asyncio.to_thread(write_privacy, self._source.directory, privacy)
            if self.context.settings.web.hides_private_pages:
                log.warning("web.search_listen: %s", privacy.doubt_in_words())
                await self._apply_new_settings()

    async def _end_doubt(self) -> None:
        """Once every page of an earlier format has been fetched again or has gone, its anchors count again."""
        directory = self._source.directory
        gap_s = DOUBT_CHECK_GAP_S
        while True:
            await asyncio.sleep(gap_s)
            privacy = await asyncio.to_thread(read_privacy, directory)
            if not (privacy.doubt_before and self.web.search_url):
                continue
            with suppress(CrawlerdError):  # A shard may be down.
                started_at = time.monotonic()
                has_doubt = await self.call(HasPagesInDoubt(privacy))
                gap_s = max(DOUBT_CHECK_GAP_S, 100 * (time.monotonic() - started_at))
                if has_doubt:
                    continue
                await asyncio.sleep(DOUBT_CHECK_GAP_S)  # The linkdb drops the last pages' links meanwhile.
                async with self._reloading:
                    privacy = await asyncio.to_thread(read_privacy, directory)
                    await asyncio.to_thread(write_privacy, directory, replace(privacy, doubt_before=0.0))
                    await self._apply_new_settings()

    async def _until_running(self) -> None:
        """Waits out a start or a restart. Raises if the daemon is then not running."""
        state = await self.lifecycle.settled()
        if state is DaemonState.WAITING_FOR_ROOM:
            raise CrawlerdError(self.lifecycle.reason)
        if state is DaemonState.STOPPED:
            raise CrawlerdError(
                "the daemon is stopping" if self.has_started else "the daemon could not start"
            )


def status_line(status: Row) -> str:
    """For `systemctl status`."""
    return f"STATUS={status['state']}: {status['urls']} URLs, {status['pages_per_s']} pages/s"
