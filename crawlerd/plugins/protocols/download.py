"""Where a body goes while it is downloaded: into memory if it is small, and otherwise into a spool file.

No download ever waits for another. A spool file has no name and only its owner may read it, so the
kernel frees it when it is closed, even by a crash.
"""

import io
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiofiles.threadpool.binary import AsyncBufferedIOBase

LARGE_BODY_BYTES = 1 << 20  # A larger body is always spooled.
_SMALL_BODY_BYTES = 64 * 1024  # A smaller body is never spooled, and no smaller piece is written.


class SpoolError(Exception):
    """The spool cannot be written, which is no fault of the server's."""


class Spool:
    """The folder, threads and memory allowance that all downloads share. For the event loop only."""

    def __init__(self, folder: Path, memory_bytes: int, waiting_bytes: Callable[[], int]) -> None:
        """`waiting_bytes` gives the memory of finished bodies, which counts against `memory_bytes` too."""
        self._folder = folder
        self._memory_bytes = memory_bytes
        self._waiting_bytes = waiting_bytes
        self._downloading_bytes = 0
        # The default threads answer commands, which must not queue behind a slow disk.
        self._threads = ThreadPoolExecutor(2, "spool")

    def count(self, change_bytes: int) -> None:
        self._downloading_bytes += change_bytes

    def is_memory_spent(self) -> bool:
        return self._downloading_bytes + self._waiting_bytes() > self._memory_bytes

    async def new_file(self) -> "AsyncBufferedIOBase":
        import aiofiles.tempfile  # Every command imports this module, and most need no asyncio.

        return await aiofiles.tempfile.TemporaryFile("w+b", dir=self._folder, executor=self._threads)


class Download:
    """One body. A protocol calls `write` for each piece, and sets `Response.body` to the result of `finish`."""

    __slots__ = ("_file", "_held_bytes", "_pieces", "_spool", "size", "spooled")

    def __init__(self, spool: Spool | None = None) -> None:
        """With no `spool`, the body stays in memory."""
        self.size = 0
        self.spooled: io.FileIO | None = None  # After `finish`: the file with the body, if it has one.
        self._spool = spool
        self._pieces: list[bytes] = []
        self._held_bytes = 0
        self._file: AsyncBufferedIOBase | None = None

    async def write(self, piece: bytes) -> None:
        self._pieces.append(piece)
        self.size += len(piece)
        if self._spool is None:
            return
        self._held_bytes += len(piece)
        self._spool.count(len(piece))
        if self._held_bytes < _SMALL_BODY_BYTES:
            return
        if self._file is not None or self.size > LARGE_BODY_BYTES or self._spool.is_memory_spent():
            await self._write_out(self._spool)

    async def finish(self) -> bytes:
        """The body, or b"" if it is in `spooled`."""
        if self._spool is None or self._file is None:
            return self._take_pieces()
        await self._write_out(self._spool, last=True)
        return b""

    async def close(self) -> None:
        """Free whatever `finish` has not handed over."""
        self._take_pieces()
        if (file := self._file) is not None:
            self._file = None
            try:
                await file.close()
            except OSError:  # Closing repeats a write that has failed, and has been reported.
                return

    async def _write_out(self, spool: Spool, last: bool = False) -> None:
        try:
            if self._file is None:
                self._file = await spool.new_file()
            await self._file.write(self._take_pieces())
            if last:
                await self._file.flush()
                self.spooled = io.FileIO(os.dup(self._file.fileno()))
        except OSError as error:
            raise SpoolError(f"its body cannot be spooled to the crawl directory: {error.strerror}") from None

    def _take_pieces(self) -> bytes:
        data = b"".join(self._pieces)
        self._pieces.clear()
        if self._spool is not None:
            self._spool.count(-self._held_bytes)
        self._held_bytes = 0
        return data
