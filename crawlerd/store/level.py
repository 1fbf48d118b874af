"""Opening LevelDB, the same way for the crawldb and the linkdb."""

from pathlib import Path
from typing import Any

from crawlerd.config import MIB
from crawlerd.errors import CrawlerdError, DamageError

try:
    import plyvel
except ModuleNotFoundError:  # The build for Python 3.13 and later has another name.
    import plyvel_next as plyvel

Level = Any
LevelError: type[Exception] = plyvel.Error
LevelDamage: type[Exception] = plyvel.CorruptionError


def open_level(path: Path, create: bool, cache_bytes: int = 16 * MIB) -> Level:
    try:
        return plyvel.DB(
            str(path),
            create_if_missing=create,
            paranoid_checks=True,
            bloom_filter_bits=10,
            write_buffer_size=16 * MIB,
            max_file_size=16 * MIB,
            lru_cache_size=cache_bytes,
            max_open_files=200,
        )
    except plyvel.IOError as error:
        if "No such file" not in message(error):
            raise CrawlerdError(f"cannot open {path}: {message(error)}") from None
        raise DamageError(f"{path} is damaged: {message(error)}") from None
    except plyvel.Error as error:
        raise DamageError(f"{path} is damaged: {message(error)}") from None


def message(error: Exception) -> str:
    text = error.args[0] if error.args else ""
    return text.decode(errors="replace") if isinstance(text, bytes) else str(text)


def successor(prefix: bytes) -> bytes:
    """The first key after all that start with `prefix`, which must not end in 0xFF."""
    return prefix[:-1] + bytes([prefix[-1] + 1])
