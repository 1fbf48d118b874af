"""A Python module that runs as a child process, and the messages between it and its parent.

The two share a socket pair. Each message is a frame: a 4-byte length, and then MessagePack.
"""

import ctypes
import os
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, ClassVar

import msgspec

if TYPE_CHECKING:
    from asyncio import StreamReader

_LENGTH_BYTES = 4
_PR_SET_PDEATHSIG = 1
# What the interpreter needs to start as its parent's did, and to log as its parent does.
_PUBLIC_VARIABLES = (
    "GLIBC_TUNABLES",
    "HOME",
    "JOURNAL_STREAM",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "LD_LIBRARY_PATH",
    "PATH",
    "PYTHONDONTWRITEBYTECODE",
    "PYTHONHASHSEED",
    "PYTHONHOME",
    "PYTHONNOUSERSITE",
    "PYTHONPATH",
    "PYTHONPYCACHEPREFIX",
    "PYTHONUSERBASE",
    "PYTHONUTF8",
    "PYTHONWARNINGS",
    "TMPDIR",
    "TZ",
)
# A parse tree is thousands of small blocks that are freed together. glibc's caches of such blocks
# would only scatter the next tree over the heap.
_ALLOCATOR = {"GLIBC_TUNABLES": "glibc.malloc.mxfast=0:glibc.malloc.tcache_count=0"}
_encode = msgspec.msgpack.Encoder().encode


def framed(message: object) -> bytes:
    data = _encode(message)
    return len(data).to_bytes(_LENGTH_BYTES) + data


def take_frames(received: bytearray) -> Iterator[memoryview]:
    """Yields the message of each whole frame in the buffer, and then removes that frame."""
    while len(received) >= _LENGTH_BYTES:
        end = _LENGTH_BYTES + int.from_bytes(received[:_LENGTH_BYTES])
        if len(received) < end:
            return
        with memoryview(received)[_LENGTH_BYTES:end] as message:
            yield message
        del received[:end]


async def read_frame(reader: "StreamReader") -> bytes:
    """Raises EOFError or ConnectionError once the other process has gone."""
    size = int.from_bytes(await reader.readexactly(_LENGTH_BYTES))
    return await reader.readexactly(size)


class Channel:
    """One end of the socket pair. Its calls block, so an event loop takes over `socket` instead.

    `send` and `receive` raise ConnectionError once the other process has gone.
    """

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(True)  # Whatever `socket.setdefaulttimeout` has said.
        self.socket = end

    def send(self, message: object) -> None:
        self.socket.sendall(framed(message), socket.MSG_NOSIGNAL)

    def receive(self) -> bytes:
        size = int.from_bytes(self._read(_LENGTH_BYTES))
        return self._read(size)

    def wait(self, timeout_s: float) -> bool:
        """Whether a message has come, or the other process has gone, within this time."""
        poll = select.poll()
        poll.register(self.socket, select.POLLIN)
        return bool(poll.poll(timeout_s * 1000))

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:  # A signal can cut a read short.
            piece = self.socket.recv(size - len(data), socket.MSG_WAITALL)
            if not piece:
                raise ConnectionResetError("the other process has gone")
            data += piece
        return data


class ChildProcess:
    """The parent's end. It owns the process and `channel`. Any thread may call `kill` and `wait`."""

    # Tests put a class here that forks the child from a process which has already imported the package.
    popen: ClassVar[Callable[..., "subprocess.Popen[bytes]"]] = subprocess.Popen

    def __init__(
        self,
        module: str,
        *arguments: object,
        descriptors: Sequence[int] = (),
        variables: Mapping[str, str] | None = None,
        prefix: Sequence[str] = (),
        is_trusted: bool = False,
        own_session: bool = False,
    ) -> None:
        """Starts the module, which gets its end of the channel from `channel_to_parent`.

        Most children read what strangers send, so they get only the public part of the environment, and `variables`.
        A child that `is_trusted` gets all of it, and standard output too. A child in its `own_session` gets no
        signal from the terminal, and any other must call `end_with_parent`. `prefix` is a command that runs Python.
        """
        ours, theirs = socket.socketpair()
        self.channel = Channel(ours)
        inherited = dict(os.environ) if is_trusted else _public_environment()
        # -P keeps the working directory, which may hold anything, off the module path.
        command = [*prefix, sys.executable, "-P", "-m", module, *map(str, arguments), str(theirs.fileno())]
        with theirs, _signals_held([] if own_session else [signal.SIGINT]):
            self._process = ChildProcess.popen(
                command,
                pass_fds=[theirs.fileno(), *descriptors],
                stdin=subprocess.DEVNULL,
                stdout=None if is_trusted else 2,
                env=inherited | dict(variables or {}),
                start_new_session=own_session,
            )
        self.pid = self._process.pid

    def wait(self, timeout_s: float | None = None) -> int | None:
        """The exit status, or None if the process is still running after this time."""
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(timeout_s)
        return None

    @property
    def exit_status(self) -> int | None:
        return self._process.poll()

    def is_stopped(self) -> bool:
        """Whether someone has stopped the process with a signal."""
        if self.exit_status is not None:
            return False
        change = os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return change is not None and change.si_code == os.CLD_STOPPED

    def kill(self) -> None:
        """Returns when the process has ended."""
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        self.channel.socket.close()


def channel_to_parent() -> Channel:
    """For the child, once. Its own arguments are then left in `sys.argv`."""
    end = socket.socket(fileno=int(sys.argv.pop()))
    end.set_inheritable(False)
    return Channel(end)


def end_with_parent() -> None:
    """For the child. Its parent alone decides when it ends, and the kernel ends it if the parent's thread does."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _public_environment() -> dict[str, str]:
    return _ALLOCATOR | {name: os.environ[name] for name in _PUBLIC_VARIABLES if name in os.environ}


@contextmanager
def _signals_held(numbers: Sequence[int]) -> Iterator[None]:
    """A child inherits the block, so Ctrl-C cannot end it before it has chosen to ignore that."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
