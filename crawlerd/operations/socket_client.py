"""Asking a running daemon, through its control socket."""

import http.client
import select
import socket
import time
from contextlib import closing, suppress
from typing import TypeVar

import msgspec

from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.operations.base import Operation
from crawlerd.operations.table import Ping, Stop
from crawlerd.store.directory import CrawlDirectory

R = TypeVar("R")
PING_GAP_S = 5.0  # While an answer is awaited, the daemon is pinged this often.
SILENCE_S = 15.0  # A daemon that leaves a ping unanswered for so long counts as frozen.
STOP_WAIT_S = 30.0
SOCKET_WAIT_S = 10.0  # How long `stop` waits for the holder of the lock to open a control socket.


class NoDaemon(CrawlerdError):
    pass


class DaemonGone(CrawlerdError):
    pass


class SocketClient:
    """Makes a connection for each call, so any thread may call it.

    An operation may take as long as it needs, provided that the daemon answers pings meanwhile.
    """

    def __init__(self, directory: CrawlDirectory) -> None:
        self._directory = directory

    def call(self, operation: Operation[R]) -> R:
        path, arguments = operation.request()
        try:
            with closing(self._send(path, msgspec.json.encode(arguments))) as connection:
                while not _has_answered(connection, PING_GAP_S):
                    self._check_alive(connection)
                response = connection.getresponse()
                body = response.read()
        except (TimeoutError, BlockingIOError):  # The second means that connections have piled up unaccepted.
            raise CrawlerdError(
                f"the daemon in {self._directory.path} does not answer, and may be frozen or overloaded; "
                "it may yet carry out this command"
            ) from None
        except (OSError, http.client.HTTPException):
            raise DaemonGone("the daemon went away before it answered; run the command again") from None
        if response.status == 200:
            return operation.decode_answer(body)
        kind = UsageError if response.status in (400, 404, 413) else CrawlerdError
        raise kind(msgspec.json.decode(body)["error"])

    def stop(self) -> bool:
        """Returns whether there was a daemon to stop, and only when no process holds the directory's lock."""
        began = time.monotonic()
        told = self._tell_to_stop()
        if not told and not self._directory.is_locked():
            self._directory.check()
        while self._directory.is_locked():
            waited_s = time.monotonic() - began
            if waited_s > STOP_WAIT_S:
                raise CrawlerdError(f"the daemon has not stopped after {STOP_WAIT_S:g} s")
            if not told and waited_s > SOCKET_WAIT_S:
                raise CrawlerdError(
                    f"{self._directory.path} is in use by a process that has no control socket; "
                    f"{self._directory.path / 'lock'} names it, and SIGTERM stops it"
                )
            time.sleep(0.02)
            told = told or self._tell_to_stop()  # A daemon takes the lock before it opens its socket.
        return told

    def _tell_to_stop(self) -> bool:
        try:
            self.call(Stop())
        except NoDaemon:
            return False
        except DaemonGone:  # It was stopping already.
            return True
        return True

    def _check_alive(self, waiting: http.client.HTTPConnection) -> None:
        """Raises TimeoutError if neither a ping nor the waiting request is answered in time."""
        # A daemon that is stopping has no socket any more, and soon closes the waiting connection.
        with suppress(NoDaemon, ConnectionError), closing(self._send(Ping.path, b"")) as ping:
            if _has_answered(ping, SILENCE_S) or _has_answered(waiting, 0):
                return
            raise TimeoutError
        if not _has_answered(waiting, STOP_WAIT_S):
            raise TimeoutError

    def _send(self, path: str, body: bytes) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection("crawlerd")
        connection.sock = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        connection.sock.settimeout(SILENCE_S)
        try:
            self._connect(connection.sock)
            connection.request("POST", f"/{path}", body, {"Content-Type": "application/json"})
        except BaseException:
            connection.close()
            raise
        return connection

    def _connect(self, channel: socket.socket) -> None:
        try:
            with self._directory.socket_address() as address:
                channel.connect(address)
        except PermissionError:
            raise CrawlerdError(
                f"no permission to use {self._directory.path}/control.sock; "
                "run this as its owner, or as a member of control.group"
            ) from None
        except (FileNotFoundError, NotADirectoryError, ConnectionError):
            raise NoDaemon(f"no daemon is running in {self._directory.path}") from None


def _has_answered(connection: http.client.HTTPConnection, timeout_s: float) -> bool:
    poll = select.poll()
    poll.register(connection.sock, select.POLLIN)
    return bool(poll.poll(timeout_s * 1000))
