"""A consistent copy of a crawl, running or not, that opens as a crawl directory."""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import aiofiles

from crawlerd.api.backup_settings import SettingsCopy
from crawlerd.api.client import Client
from crawlerd.api.views import HeldView, open_views
from crawlerd.daemon.shards.table import HoldMessages
from crawlerd.features.login.states import LOGINS_FOLDER
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.model.results import Database
from crawlerd.operations.table import FreezeView, ReadView
from crawlerd.search.semantic.extra import semantic_is_installed
from crawlerd.store.directory import (
    IDENTITY_FILE,
    LAYOUT_FILE,
    SUFFIX_FILE,
    CrawlDirectory,
    make_private_folder,
    sync_directory,
    write_atomically,
)
from crawlerd.store.history import BOOKMARK_FILE
from crawlerd.store.layout import shards_folder
from crawlerd.store.level import open_level
from crawlerd.store.segments import part_path

_PIECE_BYTES = 8 << 20
_INDEX_TRIES = 20
_HOLD_S = 30.0


async def back_up(client: Client, destination: Path, settings_file: Path | None) -> int:
    """Returns the copy's size in bytes. The FORMAT file is written last, so a partial copy never opens."""
    source = client.directory
    if destination.resolve().is_relative_to(source.path.resolve()):
        raise UsageError("a backup cannot lie inside the crawl directory")
    if destination.exists() and (not destination.is_dir() or set(os.listdir(destination)) - {"lost+found"}):
        raise UsageError(f"{destination} is not empty; give a new or empty folder")
    settings = SettingsCopy(source.path, settings_file)
    is_sharded = client.layout() is not None
    folders = client.folders()
    views: list[HeldView] = []

    def keep_alive() -> None:
        for view in views:
            view.keep_alive()

    def copy_of(path: Path) -> Path:
        return destination / path.relative_to(source.path)

    try:
        for view in open_views(client):
            views.append(view)
        make_private_folder(destination)  # The copy may hold pages that were fetched with credentials.
        if destination.stat().st_uid == os.geteuid():
            destination.chmod(0o700)  # The folder may have been made beforehand.
        for view in views:
            store = view.directory
            await _copy_index(store.indexes, copy_of(store.indexes), keep_alive)
            if store.vectors.exists() and semantic_is_installed():
                from crawlerd.search.semantic.copies import copy_vectors

                copy_vectors(store.vectors, copy_of(store.vectors), keep_alive)
        bookmark = None
        with suppress(FileNotFoundError):  # It is read first, so that it is not ahead of the copy's feed.
            bookmark = (source.path / BOOKMARK_FILE).read_bytes()
        with _messages_held(client) if is_sharded else nullcontext():
            frozen = {view: view.call(FreezeView(view.id)) for view in views}
        for view, segments in frozen.items():
            _copy_level(view, "crawldb", copy_of(view.directory.crawldb), keep_alive)
            _copy_level(view, "linkdb", copy_of(view.directory.linkdb), keep_alive)
            for segment in segments:
                for part, length in segment.parts.items():
                    file = part_path(view.directory.segments, segment.name, part)
                    await _copy(file, copy_of(file), keep_alive, length)
        for folder in {source.path, *folders}:
            for name in (LAYOUT_FILE, IDENTITY_FILE, SUFFIX_FILE):
                if (file := folder / name).is_file():
                    await _copy(file, copy_of(file), keep_alive)
                    shutil.copymode(file, copy_of(file))
        settings.write(destination)
        if bookmark is not None:
            write_atomically(destination / BOOKMARK_FILE, bookmark)
        if (tries := source.path / LOGINS_FOLDER).is_dir():
            shutil.copytree(tries, copy_of(tries))
    except BaseException as error:
        for name in ("crawldb", "linkdb", "segments", "indexes", "vectors"):
            shutil.rmtree(destination / name, ignore_errors=True)
        shutil.rmtree(shards_folder(destination, len(folders)), ignore_errors=True)
        if isinstance(error, FileNotFoundError):
            raise CrawlerdError(f"{error.filename} is missing; run `crawlerd verify`") from None
        raise
    finally:
        for view in views:
            view.close()
    for path, _, _ in os.walk(destination):
        sync_directory(Path(path))
    for folder in dict.fromkeys([*folders, source.path]):
        # The copy keeps the format, so that the release which wrote the crawl can open its backup.
        format_file = CrawlDirectory(folder).format_file
        write_atomically(copy_of(format_file), format_file.read_bytes())
    sync_directory(destination.resolve().parent)
    return sum(file.stat().st_size for file in destination.rglob("*") if file.is_file())


@contextmanager
def _messages_held(client: Client) -> Iterator[None]:
    """Keeps one shard's copy from having received a message that the sender's copy has not yet sent."""
    began = time.monotonic()
    client.call(HoldMessages(_HOLD_S))
    try:
        yield
    finally:
        client.call(HoldMessages(0))
    if time.monotonic() - began > _HOLD_S:
        raise CrawlerdError("the shards were too slow to be caught at one moment; run the command again")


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
    """The index's files never change, but a merge may delete some. The copy then tries again with the new ones."""
    if not (source / "meta.json").exists():
        return
    for _ in range(_INDEX_TRIES):
        meta = (source / "meta.json").read_bytes()
        names = []
        for segment in json.loads(meta)["segments"]:
            stem = segment["segment_id"].replace("-", "")
            names += [f"{stem}.{suffix}" for suffix in ("idx", "pos", "term", "store", "fast", "fieldnorm")]
            if deletes := segment.get("deletes"):
                names.append(f"{stem}.{deletes['opstamp']}.del")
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


def _copy_level(view: HeldView, database: Database, target: Path, keep_alive: Callable[[], None]) -> None:
    level = open_level(target, create=True)
    after = b""
    try:
        while rows := view.call(ReadView(view.id, database, after)):
            keep_alive()
            with level.write_batch(transaction=True, sync=True) as batch:
                for key, value in rows:
                    batch.put(key, value)
            after, _ = rows[-1]
    finally:
        level.close()
