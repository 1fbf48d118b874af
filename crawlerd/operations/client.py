"""Talking to a crawl: through the control socket if a daemon answers there, or else directly."""

import http.client
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from crawlerd.errors import CrawlerdError, UsageError
from crawlerd.settings_file import SettingsSource
from crawlerd.store.directory import LOCK_WAIT_S, CrawlDirectory, Locked
from crawlerd.store.layout import Layout, layout_of

if TYPE_CHECKING:
    from crawlerd.cluster.offline import OfflineShards
    from crawlerd.operations.offline import OfflineCrawl


class NoDaemon(CrawlerdError):
    pass


class Client:
    """A direct open holds the directory's lock until `close`. The next call opens it again."""

    def __init__(self, source: SettingsSource, may_create: bool = False) -> None:
        self.directory = CrawlDirectory(source.directory)
        self._source, self._may_create = source, may_create
        self._direct: OfflineCrawl | OfflineShards | None = None

    def call(self, operation: str, **arguments: Any) -> Any:
        give_up = time.monotonic() + LOCK_WAIT_S
        while self._direct is None:
            try:
                return self.call_daemon(operation, **arguments)
            except NoDaemon:
                pass
            try:
                self._direct = self._open()
            except Locked:  # Perhaps by a daemon that is starting or stopping.
                if time.monotonic() > give_up:
                    raise
        return self._direct.call(operation, arguments)

    def _open(self) -> "OfflineCrawl | OfflineShards":
        from crawlerd.cluster.offline import OfflineShards
        from crawlerd.operations.offline import (
            OfflineCrawl,  # Slow to import, and not needed beside a daemon.
        )
        from crawlerd.plugins import Context

        context = Context(self._source.load(), self._source.directory)
        return OfflineShards(context) if self.layout() else OfflineCrawl(context, self._may_create)

    def layout(self) -> Layout | None:
        return layout_of(self.directory.path)

    def folders(self) -> list[Path]:
        """The crawl directory, or those of its shards. Beside a daemon, copies would be out of date."""
        root, layout = self.directory.path, self.layout()
        if layout is None:
            return [root]
        self.call("settings")
        return layout.folders_here(root) if self._direct else layout.originals_here(root)

    def call_daemon(self, operation: str, **arguments: Any) -> Any:
        connection = http.client.HTTPConnection("crawlerd")
        connection.sock = self._connect()
        try:
            connection.request(
                "POST", f"/{operation}", msgspec.json.encode(arguments), {"Content-Type": "application/json"}
            )
            response = connection.getresponse()
            answer = msgspec.json.decode(response.read())
        except (OSError, http.client.HTTPException, msgspec.DecodeError):
            raise CrawlerdError("the daemon went away before it answered; run the command again") from None
        finally:
            connection.close()
        if response.status != 200:
            raise (UsageError if response.status in (400, 404, 413) else CrawlerdError)(answer["error"])
        return answer

    def _connect(self) -> socket.socket:
        with suppress(PermissionError):  # A member of control.group can see only the socket.
            self.layout()
        channel = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        try:
            with self.directory.socket_address() as address:
                channel.connect(address)
        except PermissionError:
            channel.close()
            raise CrawlerdError(
                f"no permission to use {self.directory.path}/control.sock; "
                "run this as its owner, or as a member of control.group"
            ) from None
        except OSError:
            channel.close()
            raise NoDaemon(f"no daemon is running in {self.directory.path}") from None
        return channel

    def pages(self, operation: str, release: bool = False, **arguments: Any) -> Iterator[Any]:
        """Every row of a long list. With `release`, the lock is not held while the caller is slow."""
        while True:
            page = self.call(operation, **arguments)
            if release:
                self.close()
            yield from page["rows"]
            if page["after"] is None:
                return
            arguments["after"] = page["after"]

    def close(self) -> None:
        if self._direct is not None:
            self._direct.close()
            self._direct = None

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
