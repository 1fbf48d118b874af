"""Opening LevelDB, the same way for the crawldb and the linkdb."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crawlerd.model.errors import CrawlerdError, DamageError
from crawlerd.settings.schema import MIB
from crawlerd.store.directory import make_private_folder

try:
    import plyvel
except ModuleNotFoundError:  # The build for Python 3.13 and later has another name.
    import plyvel_next as plyvel

Level = Any
LevelError: type[Exception] = plyvel.Error
LevelDamage: type[Exception] = plyvel.CorruptionError
# A larger buffer spares compactions, but takes that much memory, and is read again at the next start.
WRITE_BUFFER_BYTES = 32 * MIB
# LevelDB keeps a key for each block in memory, and unpacks a whole block for each read.
# So larger blocks save memory, and slow reads. The linkdb gets the larger ones: it grows faster and has longer keys,
# and a crawl reads it a few times for each page, but reads the crawldb for each link.
CRAWLDB_BLOCK_BYTES = 8192
LINKDB_BLOCK_BYTES = 16_384
_OUTERMOST_KEYS = (b"\0", b"\xfe")


def open_level(path: Path, create: bool, block_bytes: int = CRAWLDB_BLOCK_BYTES) -> Level:
    try:
        if create:
            make_private_folder(path)
        return plyvel.DB(
            str(path),
            create_if_missing=create,
            paranoid_checks=True,
            bloom_filter_bits=10,
            write_buffer_size=WRITE_BUFFER_BYTES,
            block_size=block_bytes,
            max_file_size=16 * MIB,
            lru_cache_size=8 * MIB,  # The files are mapped, so the kernel caches them too.
            max_open_files=200,
        )
    except OSError as error:  # plyvel's IOError is one too. It gives the cause only as text.
        if "No space left" in message(error):
            raise CrawlerdError(
                f"No space left on the disk of {path}; even reading a crawl needs a few MB"
            ) from None
        if "No such file" not in message(error):
            raise CrawlerdError(f"cannot open {path}: {message(error)}") from None
        raise DamageError(message(error)) from None
    except plyvel.Error as error:
        raise DamageError(message(error)) from None


def message(error: Exception) -> str:
    """An error's text. plyvel gives some as bytes."""
    text = error.args[-1] if error.args else ""
    return text.decode(errors="replace") if isinstance(text, bytes) else str(text)


def rewrite_files(level: Level) -> None:
    """Rewrite every file without what has been deleted. This may take minutes, in which others can read and write.

    Two keys that span all others are sent down through every level. So the lowest level is rewritten too, which
    happens only when keys come down on it. And the last key that each level has compacted, which the MANIFEST
    keeps for ever, is one of the two.
    """
    # A new file sinks as far as level 2 while nothing overlaps it, so only the third is sure to start at level 0.
    for _ in range(3):
        for key in _OUTERMOST_KEYS:
            level.put(key, b"")
        # This range has no keys, so it only makes the log a file.
        level.compact_range(start=b"\xff", stop=b"\xff")
    level.compact_range(start=b"\0", stop=b"\xff")
    for key in _OUTERMOST_KEYS:
        level.delete(key)


def size_on_disk(level: Level) -> int:
    """In bytes, without the write buffer."""
    return int(level.approximate_size(b"\0", b"\xff"))


def seek_value(level: Level, key: bytes) -> bytes | None:
    """As `level.get`, but it sets off no compaction. It is slower, and steps over any deleted keys after a missing one.

    LevelDB merges a file into the next level as soon as a few hundred calls of `get` have looked through it in vain,
    and has no option against that. Under a crawl's reads, each full write buffer would have all files rewritten.
    """
    with level.raw_iterator(verify_checksums=True) as rows:
        rows.seek(key)
        value: bytes | None = rows.value() if rows.valid() and rows.key() == key else None
        return value


def rows_from(
    level: Level, start: bytes, prefix: bytes = b"", fill_cache: bool = True
) -> Iterator[tuple[bytes, bytes]]:
    """The rows from `start` on whose keys have `prefix`. plyvel's own iterator can end silently at a damaged block."""
    with level.raw_iterator(verify_checksums=True, fill_cache=fill_cache) as rows:
        rows.seek(start)
        while rows.valid() and (key := rows.key()).startswith(prefix):
            yield key, rows.value()
            rows.next()


def read_through(level: Level) -> str:
    """Reads every block, for its checksum. Returns what is wrong, if anything is."""
    try:
        with level.raw_iterator(verify_checksums=True, fill_cache=False) as rows:
            rows.seek_to_first()
            while rows.valid():
                rows.next()
    except plyvel.Error as error:
        return message(error)
    return ""


def count_keys(level: Level, *prefixes: bytes) -> int:
    total = 0
    for prefix in prefixes:
        with level.iterator(prefix=prefix, include_value=False, fill_cache=False) as rows:
            total += sum(1 for _ in rows)
    return total


def successor(prefix: bytes) -> bytes:
    """The first key after all that start with `prefix`, which must not end in 0xFF."""
    return prefix[:-1] + bytes([prefix[-1] + 1])
