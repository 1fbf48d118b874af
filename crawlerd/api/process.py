"""The caller's end of the process that runs a crawl for `crawlerd.crawl`. `child.py` is the other end.

The engine wants its own signal handlers, logging, event loop and garbage collector settings. In a process of its
own it can have them, and the caller keeps its own. The two talk over a socket pair, in lines of JSON: an `Order`
goes in, and two `News` come back, for the start and for the end. Any further byte, or the caller's death, stops the crawl.
"""

import select
import socket
import subprocess
import sys
from contextlib import suppress

import msgspec
from msgspec import Struct

from crawlerd.model.errors import CrawlerdError, UsageError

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
        self._received = b""
        self._channel, theirs = socket.socketpair()
        # -P keeps the working directory off the module path. In a session of its own, the child gets no Ctrl-C.
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "crawlerd.api.child", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )
        with suppress(ConnectionError):  # `listen` reports the child's death.
            self._channel.sendall(msgspec.json.encode(order) + b"\n", socket.MSG_NOSIGNAL)

    def listen(self, timeout_s: float) -> None:
        """Waits for news, and sets the attributes by it."""
        poll = select.poll()
        poll.register(self._channel, select.POLLIN)
        if self.has_ended or not poll.poll(timeout_s * 1000):
            return
        data = b""
        with suppress(ConnectionError):
            data = self._channel.recv(65536)
        if not data:
            self.has_ended = True
            self.error = CrawlerdError(
                f"the crawl's process ended with status {self._process.wait()}; crawl again to go on"
            )
        *lines, self._received = (self._received + data).split(b"\n")
        for line in lines:
            self._take(msgspec.json.decode(line, type=News))

    def _take(self, news: News) -> None:
        if news.is_end:
            self.has_ended = True
        else:
            self.has_started = True
        if news.error:
            self.error = UsageError(news.error) if news.is_usage_error else CrawlerdError(news.error)

    def ask_to_stop(self) -> None:
        with suppress(OSError):  # The child has ended already.
            self._channel.send(b"\n", socket.MSG_NOSIGNAL)

    def close(self) -> None:
        """Returns when the child has ended. A second Ctrl-C kills it, which loses nothing that was committed."""
        self.ask_to_stop()
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_WAIT_S)
        finally:
            self._process.kill()
            self._process.wait()
            self._channel.close()
