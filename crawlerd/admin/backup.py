"""A consistent copy of a crawl, running or not, that opens as a crawl directory."""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import aiofiles
import msgspec

from crawlerd.errors import CrawlerdError, UsageError
from crawlerd.model import Part
from crawlerd.operations.client import Client
from crawlerd.settings_file import FILE_NAME
from crawlerd.store.directory import (
    IDENTITY_FILE,
    LAYOUT_FILE,
    SUFFIX_FILE,
    CrawlDirectory,
    sync_directory,
    write_atomically,
)
from crawlerd.store.layout import shards_folder
from crawlerd.store.level import open_level
from crawlerd.store.segments import part_path

_PIECE_BYTES = 8 << 20
_INDEX_TRIES = 20
_HOLD_S = 30.0
_TOUCH_GAP_S = 10.0


class _Part(NamedTuple):
    """The crawl, or one of its shards."""

    call: Callable[..., Any]
    view: str
    source: CrawlDirectory
    copy: CrawlDirectory


async def back_up(client: Client, destination: Path) -> int:
    """Returns its size in bytes. It has its FORMAT file only once it is whole."""
    source = client.directory
    if destination.resolve().is_relative_to(source.path.resolve()):
        raise UsageError("a backup cannot lie inside the crawl directory")
    if destination.exists() and (not destination.is_dir() or set(os.listdir(destination)) - {"lost+found"}):
        raise UsageError(f"{destination} is not empty; give a new or empty folder")
    layout, parts = client.layout(), list[_Part]()
    folders = client.folders()

    touched_at = time.monotonic()

    def keep_alive() -> None:
        nonlocal touched_at
        if time.monotonic() - touched_at > _TOUCH_GAP_S:
            touched_at = time.monotonic()
            for part in parts:
                part.call("touch_view", view=part.view)

    try:
        for index, folder in enumerate(folders):
            call = partial(client.call, shard=index) if layout else client.call
            copy = CrawlDirectory(destination / folder.relative_to(source.path))
            parts.append(_Part(call, call("open_view"), CrawlDirectory(folder), copy))
        destination.mkdir(parents=True, exist_ok=True, mode=source.path.stat().st_mode & 0o777)
        for part in parts:
            await _copy_index(part.source.indexes, part.copy.indexes, keep_alive)
        with _mail_held(client) if layout else nullcontext():
            frozen = [part.call("freeze_view", view=part.view) for part in parts]
        for part, segments in zip(parts, frozen, strict=True):
            await _copy_stores(part, segments, keep_alive)
        for folder in {source.path, *folders}:
            for name in (FILE_NAME, LAYOUT_FILE, IDENTITY_FILE, SUFFIX_FILE):
                if (folder / name).is_file():
                    await _copy(
                        folder / name,
                        target := destination / folder.relative_to(source.path) / name,
                        keep_alive,
                    )
                    shutil.copymode(folder / name, target)
    except BaseException as error:
        for name in (
            "crawldb",
            "linkdb",
            "segments",
            "indexes",
            shards_folder(destination, len(folders)).name,
        ):
            shutil.rmtree(destination / name, ignore_errors=True)
        if isinstance(error, FileNotFoundError):
            raise CrawlerdError(f"{error.filename} is missing; run `crawlerd verify`") from None
        raise
    finally:
        for part in parts:
            with suppress(CrawlerdError):
                part.call("close_view", view=part.view)
    for path, _, _ in os.walk(destination):
        sync_directory(Path(path))
    for path in dict.fromkeys([*(str(part.copy.path) for part in parts), str(destination)]):
        CrawlDirectory(Path(path)).mark_created()
    return sum(file.stat().st_size for file in destination.rglob("*") if file.is_file())


@contextmanager
def _mail_held(client: Client) -> Iterator[None]:
    """Or one shard's copy could have a letter that the sender's copy has yet to write."""
    began = time.monotonic()
    client.call("hold_mail", seconds=_HOLD_S)
    try:
        yield
    finally:
        client.call("hold_mail", seconds=0)
    if time.monotonic() - began > _HOLD_S:
        raise CrawlerdError("the shards were too slow to be caught at one moment; run the command again")


async def _copy_stores(part: _Part, segments: list[dict[str, Any]], keep_alive: Callable[[], None]) -> None:
    part.copy.path.mkdir(parents=True, exist_ok=True)
    for database in ("crawldb", "linkdb"):
        _copy_level(part, database, keep_alive)
    for segment in segments:
        for name, length in segment["parts"].items():
            old, new = (
                part_path(each.segments, segment["name"], Part(name)) for each in (part.source, part.copy)
            )
            await _copy(old, new, keep_alive, length)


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


def _copy_level(part: _Part, database: str, keep_alive: Callable[[], None]) -> None:
    level, after = open_level(part.copy.path / database, create=True), b""
    try:
        while answer := part.call("view_rows", view=part.view, database=database, after=after):
            keep_alive()
            with level.write_batch(transaction=True, sync=True) as batch:
                for after, value in msgspec.convert(answer, list[tuple[bytes, bytes]]):
                    batch.put(after, value)
    finally:
        level.close()
