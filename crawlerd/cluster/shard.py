"""One shard: an ordinary daemon on its own directory, told what to do by calls instead of a command line.

Ray makes an actor of this class, and after a crash makes a new one, which waits to be started again.
An error is returned, not raised, so that it reaches the caller as it is.
"""

import asyncio
import logging
import uuid
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import msgspec

from crawlerd.cluster.shard_calls import Row
from crawlerd.config import Settings
from crawlerd.daemon.service import Daemon
from crawlerd.errors import CrawlerdError, Refused, ShardDown, UsageError, describe
from crawlerd.logs import adjust_logging
from crawlerd.plugin_setup import check_plugins, context_for
from crawlerd.settings_file import SettingsSource
from crawlerd.store.layout import Layout, ShardIdentity, read_identity
from crawlerd.store.store import make_shard_folder

log = logging.getLogger(__name__)
_KEPT_LOG_LINES = 2000


class ShardFailed(ShardDown):
    """Its daemon has ended with this error."""


class Handle(Protocol):
    """A way to a `Shard`. It can be passed to another."""

    async def call(self, method: str, *arguments: Any) -> Any:
        """Raises what the method returned, if that is an error, or ShardDown."""


async def perform(handle: Handle, name: str, arguments: Row, may_change: bool = True) -> Any:
    answer = await handle.call("perform", name, msgspec.msgpack.encode(arguments), may_change)
    return msgspec.msgpack.decode(answer)


@dataclass(frozen=True)
class Briefing:
    root: Path
    layout: Layout
    index: int
    settings: Settings
    once: bool
    fetches: bool
    is_restart: bool
    pages: float
    suffixes: bytes  # Only if its directory may have to be made.


@dataclass(frozen=True)
class _Given(SettingsSource):
    """The settings file is on the coordinator's machine."""

    shard: "Shard | None" = None

    def load(self) -> Settings:
        assert self.shard is not None
        return self.shard.settings


class LogBook(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: deque[tuple[int, str]] = deque(maxlen=_KEPT_LOG_LINES)

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append((record.levelno, self.format(record)))


class Shard:
    def __init__(self) -> None:
        self.settings = Settings()
        self.log_book = LogBook()
        self._daemon: Daemon | None = None
        self._running: asyncio.Task[None] | None = None
        self._life = ""
        self._starting = asyncio.Lock()
        self._go = asyncio.Event()
        self._peers: list[Handle | None] = []

    async def call(self, method: str, *arguments: Any) -> Any:
        try:
            return await getattr(self, f"_{method}")(*arguments)
        except Exception as error:
            if not isinstance(error, CrawlerdError | OSError):
                log.exception("%s failed", method)
            return next(
                (k for k in (ShardFailed, ShardDown, UsageError, Refused) if isinstance(error, k)),
                CrawlerdError,
            )(describe(error))

    async def _start(self, briefing: Briefing) -> None:
        """It fetches nothing before `go`."""
        async with self._starting:
            if self._running and not self._running.done():
                return
            folder, self.settings = briefing.layout.folder(briefing.root, briefing.index), briefing.settings
            daemon = Daemon(_Given(folder, shard=self), briefing.once)
            daemon.fetches, daemon.pages_left, daemon.ask_shard = briefing.fetches, briefing.pages, self._ask
            daemon.ends_pause &= not briefing.is_restart
            adjust_logging(self.settings.log.level, self.settings.log.format)
            await asyncio.to_thread(_take_up, folder, briefing)
            self._running = asyncio.create_task(daemon.run(self._wait_to_go, may_create=False))
            while not (daemon.has_started or self._running.done()):
                await asyncio.sleep(0.01)
            if self._running.done():
                self._running.result()
            self._daemon, self._life = daemon, uuid.uuid4().hex

    async def _claim(self, card: ShardIdentity) -> None:
        await asyncio.to_thread(card.save, self._live().context.directory)

    async def _wait_to_go(self) -> None:
        await self._go.wait()

    async def _meet(self, peers: list[Handle | None], go: bool) -> None:
        self._peers = peers
        if go:
            self._go.set()

    async def _ask(self, shard: int, name: str, arguments: Row) -> Any:
        if not self._peers or (peer := self._peers[shard]) is None:
            raise ShardDown("it has not been found yet")
        return await perform(peer, name, arguments)

    def _live(self) -> Daemon:
        if self._daemon is None or self._running is None:
            raise ShardDown("its process has died")
        if self._running.done():
            error = self._running.exception()
            raise ShardFailed(describe(error)) if error else ShardDown("it has been stopped")
        return self._daemon

    async def _perform(self, name: str, arguments: bytes, may_change: bool) -> bytes:
        answer = await self._live().perform(name, msgspec.msgpack.decode(arguments), may_change)
        return msgspec.msgpack.encode(answer)

    async def _pulse(self) -> Row:
        daemon = self._live()
        lines = [self.log_book.lines.popleft() for _ in range(len(self.log_book.lines))]
        return {
            "status": await daemon.perform("status", {}),
            "results": {result.value: count for result, count in daemon.tally.results.items()},
            "life": self._life,
            "tried": daemon.tally.tried,
            "has_former_owners": bool(daemon.engine.updater.tx.meta.former_owners),
            "received_bytes": daemon.engine.client.bytes,
            "pages_left": daemon.engine.fetcher.pages_left,
            "log": lines,
        }

    async def _check(self, settings: Settings, folder: Path) -> None:
        """This node may lack a plugin or a file that the coordinator's has."""
        await asyncio.to_thread(lambda: check_plugins(context_for(settings, folder)))

    async def _reload(self, settings: Settings) -> None:
        self.settings = settings
        await self._live().reload()

    async def _stop(self) -> Row:
        """Returns when its directory is free."""
        daemon = self._live()
        assert self._running is not None
        daemon.stop()
        await asyncio.shield(self._running)
        return {"summary": daemon.summary(), "log": list(self.log_book.lines)}


def _take_up(folder: Path, briefing: Briefing) -> None:
    layout, card = briefing.layout, read_identity(folder)
    if card is None and briefing.suffixes:
        make_shard_folder(folder, briefing.suffixes)
        ShardIdentity(layout.crawl, briefing.index, layout.count, starts=0).save(folder)
    elif fault := layout.fault_of(card, briefing.index):
        raise CrawlerdError(f"{folder} {fault}")
