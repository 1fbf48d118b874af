"""The caller's end of the process that runs a crawl for `crawlerd.crawl`. `child.py` is the other end.

The engine wants its own signal handlers, logging, event loop and garbage collector settings. In a process of its
own it can have them, and the caller keeps its own. An `Order` goes in, and two `News` come back, for the
start and for the end. The crawl stops when the caller shuts its end of the channel, or dies.
"""

import socket
from contextlib import suppress

import msgspec
from msgspec import Struct

from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.util.child import ChildProcess

_STOP_WAIT_S = 30.0


class Order(Struct):
    directory: str
    overrides: tuple[str, ...]  # They may hold passwords, which must not be on a command line.
    urls: list[str]
    seed_files: list[str]
    max_pages: int | None
    shards: int | None


class News(Struct):
    is_end: bool
    error: str = ""
    is_usage_error: bool = False


class CrawlProcess:
    """Owns the child process. One thread at a time may call it, but any may call `ask_to_stop`."""

    def __init__(self, order: Order) -> None:
        self.has_started = False  # Whether the crawl directory is ready to be read.
        self.has_ended = False
        self.error: CrawlerdError | None = None
        self._process = ChildProcess("crawlerd.api.child", is_trusted=True, own_session=True)
        self._channel = self._process.channel
        with suppress(ConnectionError):  # `listen` reports the child's death.
            self._channel.send(order)

    def listen(self, timeout_s: float) -> None:
        """Waits for news, and sets the attributes by it."""
        while not self.has_ended and self._channel.wait(timeout_s):
            timeout_s = 0
            try:
                self._take(msgspec.msgpack.decode(self._channel.receive(), type=News))
            except ConnectionError:
                error = f"the crawl's process ended with status {self._process.wait()}; crawl again to go on"
                self._take(News(is_end=True, error=error))

    def _take(self, news: News) -> None:
        if news.is_end:
            self.has_ended = True
        else:
            self.has_started = True
        if news.error:
            self.error = UsageError(news.error) if news.is_usage_error else CrawlerdError(news.error)

    def ask_to_stop(self) -> None:
        with suppress(OSError):  # The child has ended already.
            self._channel.socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        """Returns when the child has ended. A second Ctrl-C kills it, which loses nothing that was committed."""
        self.ask_to_stop()
        try:
            self._process.wait(_STOP_WAIT_S)
        finally:
            self._process.close()
