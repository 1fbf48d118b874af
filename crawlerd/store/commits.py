"""A count of commits, kept both in the crawldb and beside it, which shows when the crawldb has lost some.

LevelDB opens without complaint when its log has been deleted or cut short, and an older copy of it looks
sound too. The segments would then seem to end in uncommitted bytes. So each commit writes its number twice:

crawldb, key `#`    COUNT(8), in the commit's own synced batch
COMMITTED           the count and its CRC-32 as one line of text, overwritten after that batch

The file is written second, and is synced only when it is closed. A crash can therefore leave it behind the
crawldb, or unreadable, but never ahead. If it is ahead, commits have been lost.
"""

import os
import zlib
from contextlib import suppress
from pathlib import Path

KEY = b"#"


def _line(count: int) -> bytes:
    digits = b"%020d" % count
    return b"%s %08x\n" % (digits, zlib.crc32(digits))


class CommitFile:
    """Owns the file `COMMITTED`. Only the thread that commits may call it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None

    def read(self) -> int | None:
        """The count, or None if the file is missing or torn. Release 0.1.0 and backups have no such file."""
        try:
            line = self._path.read_bytes()
            count = int(line[:20])
        except (FileNotFoundError, ValueError):
            return None
        return count if line.startswith(_line(count)) else None

    def write(self, count: int) -> None:
        # A count that is behind is harmless, so a full disk must not fail a commit that is already durable.
        with suppress(OSError):
            if self._descriptor is None:
                self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644)
            os.pwrite(self._descriptor, _line(count), 0)

    def close(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                os.fsync(self._descriptor)
            os.close(self._descriptor)
            self._descriptor = None
