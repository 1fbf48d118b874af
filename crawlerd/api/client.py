"""Talking to a crawl: through the control socket if a daemon answers there, or else directly."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

from crawlerd.model.errors import UsageError
from crawlerd.model.results import Rows
from crawlerd.operations.base import Operation, next_slice
from crawlerd.operations.socket_client import NoDaemon, SocketClient
from crawlerd.operations.table import GetSettings, Ping, Reload
from crawlerd.store.directory import LOCK_WAIT_S, CrawlDirectory, Locked
from crawlerd.store.lasting_settings import Memory, SettingsSource, Unreadable, read_memory, write_memory
from crawlerd.store.layout import Layout, layout_of

R = TypeVar("R")


class _OpenCrawl(Protocol):
    def call(self, operation: Operation[R]) -> R: ...
    def close(self) -> None: ...


class Client:
    """Carries out operations for one thread.

    If no daemon runs, the first call opens the directory, and its lock is held until `close`. A call after
    `close` opens the directory again.
    """

    def __init__(self, source: SettingsSource, may_create: bool = False) -> None:
        self.directory = CrawlDirectory(source.directory)
        self._source = source
        self._may_create = may_create
        self._has_new_settings = source.lasting
        self._offline: _OpenCrawl | None = None

    def call(self, operation: Operation[R]) -> R:
        give_up = time.monotonic() + LOCK_WAIT_S
        while self._offline is None:
            with suppress(NoDaemon):
                return self.call_daemon(operation)
            try:
                self._offline = self._open()
            except Locked:  # The holder may be a daemon that is starting or stopping.
                if time.monotonic() > give_up:
                    raise
        if not operation.only_reads:
            self._source = self._source.remember()
        return self._offline.call(operation)

    def call_daemon(self, operation: Operation[R]) -> R:
        """Raises NoDaemon if none runs."""
        if not operation.only_reads and self._has_new_settings:
            self._hand_settings_to_daemon()
        return self._socket().call(operation)

    def change_settings(self, memory: Memory) -> None:
        """Store what the crawl is to remember, and have any daemon reload. If that refuses, nothing changes."""
        before = read_memory(self.directory.path)
        write_memory(self.directory.path, memory)
        try:
            self._socket().call(Reload())
        except NoDaemon:
            pass
        except UsageError:
            write_memory(self.directory.path, before)
            raise

    def _hand_settings_to_daemon(self) -> None:
        """A command's `--config` and `--set` change the crawl whether or not a daemon runs."""
        self._socket().call(Ping())
        try:
            if self._source.changes_crawl():
                self.change_settings(self._source.resolve().memory)
        except Unreadable:
            if self._source.overrides:  # A member of control.group may well have CRAWLERD_CONFIG set.
                raise
        self._has_new_settings = False

    def stop_daemon(self) -> bool:
        return self._socket().stop()

    def slices(self, operation: Operation[R], release: bool = False) -> Iterator[R]:
        """Each answer to an operation that comes in slices. With `release`, the lock is not held between them."""
        following: Operation[R] | None = operation
        while following is not None:
            answer = self.call(following)
            if release:
                self.close()
            yield answer
            following = next_slice(following, answer)

    def pages(self, operation: Operation[Rows[R, Any]], release: bool = False) -> Iterator[R]:
        """Every row of a long list."""
        return (row for page in self.slices(operation, release) for row in page.rows)

    def layout(self) -> Layout | None:
        return layout_of(self.directory.path)

    def folders(self) -> list[Path]:
        """The crawl directory, or the directory of each shard."""
        root = self.directory.path
        layout = self.layout()
        if layout is None:
            return [root]
        self.call(GetSettings())  # Finds out whether a daemon runs. If one does, copies are out of date.
        return layout.folders_here(root) if self._offline else layout.originals_here(root)

    def close(self) -> None:
        if self._offline is not None:
            self._offline.close()
            self._offline = None

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _socket(self) -> SocketClient:
        with suppress(PermissionError):  # A member of control.group can see only the socket.
            self.layout()  # Refuses the directory of a single shard.
        return SocketClient(self.directory)

    def _open(self) -> _OpenCrawl:
        # These modules are slow to import, and a command beside a daemon does not need them.
        from crawlerd.operations.offline import OfflineCrawl
        from crawlerd.plugins.loading import Context
        from crawlerd.plugins.setup import check_plugins

        context = Context(self._source.load(), self._source.directory)
        is_new = self._may_create and not self.directory.check(may_create=True)
        if is_new or self._source.changes_crawl():
            check_plugins(context)  # Wrong settings must not be remembered, nor leave a new directory behind.
        if self.layout() is None:
            return OfflineCrawl(context, self._may_create)
        from crawlerd.daemon.shards.offline import OfflineShards

        return OfflineShards(context)
