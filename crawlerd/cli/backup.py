"""A consistent copy of a crawl, running or not, that opens as a crawl directory."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import aiofiles
import msgspec

from crawlerd.daemon.client import Client
from crawlerd.errors import CrawlerdError, UsageError
from crawlerd.model import Part
from crawlerd.settings_file import FILE_NAME
from crawlerd.store.directory import CrawlDirectory, sync_directory, write_atomically
from crawlerd.store.level import open_level
from crawlerd.store.segments import part_path

_PIECE_BYTES = 8 << 20
_INDEX_TRIES = 20


async def back_up(client: Client, destination: Path) -> int:
    """Returns its size in bytes. It has its FORMAT file only once it is whole."""
    source, copy = client.directory, CrawlDirectory(destination)
    if destination.resolve().is_relative_to(source.path.resolve()):
        raise UsageError("a backup cannot lie inside the crawl directory")
    if destination.exists() and (not destination.is_dir() or set(os.listdir(destination)) - {"lost+found"}):
        raise UsageError(f"{destination} is not empty; give a new or empty folder")
    view = client.call("open_view")
    try:
        destination.mkdir(parents=True, exist_ok=True, mode=source.path.stat().st_mode & 0o777)

        def keep_alive() -> None:
            client.call("touch_view", view=view)

        await _copy_index(source.indexes, copy.indexes, keep_alive)
        segments = client.call("freeze_view", view=view)
        for database in ("crawldb", "linkdb"):
            _copy_level(client, view, database, destination / database)
        for segment in segments:
            for part, length in segment["parts"].items():
                old, new = (part_path(each.segments, segment["name"], Part(part)) for each in (source, copy))
                await _copy(old, new, keep_alive, length)
        if (source.path / FILE_NAME).is_file():
            await _copy(source.path / FILE_NAME, destination / FILE_NAME, keep_alive)
            shutil.copymode(source.path / FILE_NAME, destination / FILE_NAME)
    except BaseException as error:
        for name in ("crawldb", "linkdb", "segments", "indexes"):
            shutil.rmtree(destination / name, ignore_errors=True)
        if isinstance(error, FileNotFoundError):
            raise CrawlerdError(f"{error.filename} is missing; run `crawlerd verify`") from None
        raise
    finally:
        with suppress(CrawlerdError):
            client.call("close_view", view=view)
    for folder, _, _ in os.walk(destination):
        sync_directory(Path(folder))
    copy.mark_created()
    return sum(file.stat().st_size for file in destination.rglob("*") if file.is_file())


async def _copy(
    source: Path, target: Path, keep_alive: Callable[[], None], length: int | None = None
) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    left = sys.maxsize if length is None else length
    async with aiofiles.open(source, "rb") as reader, aiofiles.open(target, "wb") as writer:
        while left and (data := await reader.read(min(left, _PIECE_BYTES))):
            await writer.write(data)
            left -= len(data)
            keep_alive()
        await writer.flush()
        os.fsync(writer.fileno())
    if left and length is not None:
        raise CrawlerdError(f"{source} is shorter than the crawldb says; run `crawlerd verify`")


async def _copy_index(source: Path, target: Path, keep_alive: Callable[[], None]) -> None:
    """Its files never change, but a merge may delete some. Then the newer ones are copied too."""
    for _ in range(_INDEX_TRIES if (source / "meta.json").exists() else 0):
        meta = (source / "meta.json").read_bytes()
        names = []
        for segment in json.loads(meta)["segments"]:
            stem = segment["segment_id"].replace("-", "")
            names += [f"{stem}.{suffix}" for suffix in ("idx", "pos", "term", "store", "fast", "fieldnorm")]
            names += [f"{stem}.{segment['deletes']['opstamp']}.del"] if segment.get("deletes") else []
        try:
            for name in names:
                if not (target / name).exists():
                    await _copy(source / name, target / name, keep_alive)
        except FileNotFoundError:
            continue
        target.mkdir(exist_ok=True)
        for stale in set(os.listdir(target)) - set(names):
            (target / stale).unlink()
        write_atomically(target / ".managed.json", json.dumps([*names, "meta.json"]).encode())
        write_atomically(target / "meta.json", meta)
        return
    shutil.rmtree(target, ignore_errors=True)  # The copy builds its own at its first start.


def _copy_level(client: Client, view: str, database: str, target: Path) -> None:
    level, after = open_level(target, create=True), b""
    try:
        while answer := client.call("view_rows", view=view, database=database, after=after):
            with level.write_batch(transaction=True, sync=True) as batch:
                for after, value in msgspec.convert(answer, list[tuple[bytes, bytes]]):
                    batch.put(after, value)
    finally:
        level.close()
