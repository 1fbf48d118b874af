"""One shard: an ordinary daemon on its own directory, told what to do by calls instead of a command line.

Ray makes an actor of this class. After a crash it makes a new one, which waits to be started again.
"""

import asyncio
import logging
import uuid
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from crawlerd.daemon.service import Daemon
from crawlerd.daemon.shards.extension import ShardExtension
from crawlerd.daemon.shards.shard_jobs import Deliver, LoadForPage, Relay
from crawlerd.daemon.shards.table import ShardJob
from crawlerd.daemon.state import DaemonState
from crawlerd.engine.mode import Mode
from crawlerd.engine.stored_status import stored_status
from crawlerd.features.webhooks.receivers import receivers_of
from crawlerd.model.errors import CrawlerdError, Refused, ShardDown, UsageError, describe
from crawlerd.model.records import Result
from crawlerd.model.results import Row
from crawlerd.operations.base import Operation
from crawlerd.plugins.setup import check_plugins, context_for
from crawlerd.settings.schema import Settings
from crawlerd.store.crawldb import Meta
from crawlerd.store.lasting_settings import Loaded, Memory, SettingsSource
from crawlerd.store.layout import Layout, ShardIdentity, read_identity
from crawlerd.store.privacy import Privacy, write_privacy
from crawlerd.store.store import make_shard_folder
from crawlerd.util.logs import adjust_logging

log = logging.getLogger(__name__)
P = ParamSpec("P")
R = TypeVar("R")
LogLines = list[tuple[int, str]]  # Each with its level.
_KEPT_LOG_LINES = 2000
# This is longer than the coordinator waits for a heartbeat, and shorter than Ray waits for a node.
_MAX_UNWATCHED_S = 20


class ShardFailed(ShardDown):
    """The shard's daemon has ended with this error."""


class Handle(Protocol):
    """A way to call a `Shard`, wherever it runs. A handle can be sent to another shard."""

    async def call(
        self, method: Callable[Concatenate["Shard", P], Awaitable[R]], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Calls a method, as in `handle.call(Shard.stop)`. Raises the method's error, or ShardDown."""


@dataclass(frozen=True)
class Assignment:
    """All that a shard needs in order to start."""

    root: Path
    layout: Layout
    index: int
    settings: Settings
    privacy: Privacy  # The whole crawl's, of which each shard keeps a copy.
    mode: Mode
    now: Callable[[], float]
    is_restart: bool
    pages: float  # The shard's share of `--max-pages`.
    suffixes: bytes  # The Public Suffix List, if the shard's directory may have to be made.


@dataclass(frozen=True)
class Heartbeat:
    """What a shard tells its coordinator about once a second. The defaults stand for one that has never answered."""

    status: Row = field(default_factory=lambda: stored_status(Meta(), []))
    life: str = ""  # It is different after each start.
    results: dict[Result, int] = field(default_factory=dict)
    tried: int = 0
    received_bytes: int = 0
    pages_left: float = 0
    has_former_owners: bool = False
    log: LogLines = field(default_factory=list)


@dataclass(frozen=True)
class _SentSettings(SettingsSource):
    """The settings file is on the coordinator's machine, so a shard has the settings that were last sent to it."""

    latest: Callable[[], Settings] = field(kw_only=True)

    def resolve(self, keep_all: bool = False, unset: Iterable[str] = ()) -> Loaded:
        return Loaded(self.latest(), {}, Memory(), [])


class LogBook(logging.Handler):
    """Keeps a shard's log until its coordinator fetches it."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: deque[tuple[int, str]] = deque(maxlen=_KEPT_LOG_LINES)

    def emit(self, record: logging.LogRecord) -> None:
        self._lines.append((record.levelno, self.format(record)))

    def take(self) -> LogLines:
        return [self._lines.popleft() for _ in range(len(self._lines))]


class Shard:
    """Owns one shard's daemon. It runs on that daemon's event loop, and is called through a `Handle`."""

    def __init__(self) -> None:
        self.log_book = LogBook()
        self._settings = Settings()
        self._daemon: Daemon | None = None
        self._running: asyncio.Task[None] | None = None
        self._life = ""
        self._starting = asyncio.Lock()
        self._go = asyncio.Event()
        self._peers: list[Handle] = []
        self._unwatched_s = 0  # Since the coordinator last asked for a heartbeat.

    async def answer(
        self, method: Callable[..., Awaitable[R]], *args: Any, **kwargs: Any
    ) -> R | CrawlerdError:
        """Calls a method for a handle. An error is returned, not raised, so that Ray does not wrap it."""
        try:
            return await method(self, *args, **kwargs)
        except Exception as error:
            if not isinstance(error, CrawlerdError | OSError):
                log.exception("%s failed", method.__name__)
            for kind in (ShardFailed, ShardDown, UsageError, Refused):
                if isinstance(error, kind):
                    return kind(describe(error))
            return CrawlerdError(describe(error))

    async def start(self, assignment: Assignment) -> None:
        """The shard fetches nothing until `meet` tells it to go."""
        async with self._starting:
            if self._running and not self._running.done():
                return
            self._settings = assignment.settings
            folder = assignment.layout.folder(assignment.root, assignment.index)
            extension = ShardExtension(
                deliver=lambda shard, batch: self._ask_peer(shard, Deliver(assignment.index, batch)),
                relay=lambda shard, url: self._ask_peer(shard, Relay(url)),
                load=lambda shard, wanted: self._ask_peer(shard, LoadForPage(wanted)),
            )
            source = _SentSettings(folder, latest=lambda: self._settings)
            daemon = Daemon(
                source,
                assignment.mode,
                assignment.pages,
                assignment.now,
                extension,
                keep_pause=assignment.is_restart,
            )
            adjust_logging(self._settings.log.level, self._settings.log.format)
            await asyncio.to_thread(_make_or_check_folder, folder, assignment)
            await asyncio.to_thread(write_privacy, folder, assignment.privacy)
            self._running = asyncio.create_task(daemon.run(self._go.wait, may_create=False))
            started = asyncio.create_task(daemon.lifecycle.until(DaemonState.RUNNING))
            await asyncio.wait([started, self._running], return_when=asyncio.FIRST_COMPLETED)
            started.cancel()
            if self._running.done():
                self._running.result()
            self._daemon = daemon
            self._life = uuid.uuid4().hex
            watching = asyncio.create_task(self._stop_if_cut_off(daemon))
            self._running.add_done_callback(lambda _: watching.cancel())

    async def _stop_if_cut_off(self, daemon: Daemon) -> None:
        """A shard that no `pause` or `stop` can reach must not go on fetching, nor keep its directory locked."""
        await self._go.wait()
        self._unwatched_s = 0
        # Counting sleeps, and not reading the clock, leaves out any time for which the machine was suspended.
        while self._unwatched_s < _MAX_UNWATCHED_S:
            await asyncio.sleep(1)
            self._unwatched_s += 1
        log.warning("stopped after %d s without a word from the coordinator", _MAX_UNWATCHED_S)
        daemon.stop()

    async def claim(self, identity: ShardIdentity) -> None:
        await asyncio.to_thread(identity.save, self._live().context.directory)

    async def meet(self, peers: list[Handle], go: bool) -> None:
        self._peers = peers
        if go:
            self._go.set()

    async def perform(self, operation: Operation[R]) -> R:
        daemon = self._live()
        if isinstance(operation, ShardJob):
            answer: R = await daemon.on_engine(operation.run)
            return answer
        return await daemon.call(operation)

    async def heartbeat(self) -> Heartbeat:
        self._unwatched_s = 0
        return await self._heartbeat_of(self._live())

    async def last_heartbeat(self) -> Heartbeat | None:
        """The final counts of a daemon that was stopped. There are none if the process has died since."""
        if self._daemon is None or self._running is None or not self._daemon.interrupted:
            return None
        await asyncio.wait([self._running])
        return await self._heartbeat_of(self._daemon)

    async def _heartbeat_of(self, daemon: Daemon) -> Heartbeat:
        engine = daemon.engine
        results, received_bytes = daemon.totals()
        return Heartbeat(
            status=await daemon.status(),
            life=self._life,
            results=dict(results),
            tried=daemon.tally.tried,
            received_bytes=received_bytes,
            pages_left=engine.pages_left,
            has_former_owners=engine.has_former_owners(),
            log=self.log_book.take(),
        )

    async def check(self, settings: Settings, folder: Path) -> None:
        """This node may lack a plugin or a file that the coordinator's node has."""
        await asyncio.to_thread(lambda: check_plugins(context_for(settings, folder)))
        await asyncio.to_thread(receivers_of, settings)

    async def reload(self, settings: Settings, privacy: Privacy) -> None:
        await asyncio.to_thread(write_privacy, self._live().context.directory, privacy)
        self._settings = settings
        await self._live().reload()

    async def stop(self) -> tuple[Row, LogLines]:
        """Returns the summary and the rest of the log, once the shard's directory is free."""
        daemon = self._live()
        assert self._running is not None
        daemon.stop()
        await asyncio.shield(self._running)
        return daemon.summary(), self.log_book.take()

    async def _ask_peer(self, shard: int, operation: Operation[R]) -> R:
        if not self._peers:
            raise ShardDown("it has not been found yet")
        return await self._peers[shard].call(Shard.perform, operation)

    def _live(self) -> Daemon:
        if self._daemon is None or self._running is None:
            raise ShardDown("its process has died")
        if self._running.done() and (error := self._running.exception()):
            raise ShardFailed(describe(error))
        if self._running.done() or self._daemon.interrupted:
            raise ShardDown("it has been stopped")
        return self._daemon


def _make_or_check_folder(folder: Path, assignment: Assignment) -> None:
    layout = assignment.layout
    identity = read_identity(folder)
    if identity is None and assignment.suffixes:
        make_shard_folder(folder, assignment.suffixes)
        ShardIdentity(layout.crawl, assignment.index, layout.count, starts=0).save(folder)
    elif fault := layout.fault_of(identity, assignment.index):
        raise CrawlerdError(f"{folder} {fault}")
