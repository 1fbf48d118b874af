"""A sharded crawl on disk. Each shard is a crawl directory, at the same path on whichever node holds it.

PATH/SHARDS               Layout
PATH/suffixes.dat         the Public Suffix List that URLs are partitioned by
PATH/shards-N/I/SHARD     ShardIdentity; and beside it, suffixes.dat again
"""

import uuid
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from crawlerd.model.errors import CrawlerdError, DamageError, UsageError
from crawlerd.plugins.urls.partition import Partition
from crawlerd.store.directory import (
    COMMIT_FILE,
    IDENTITY_FILE,
    LAYOUT_FILE,
    SUFFIX_FILE,
    CrawlDirectory,
    write_atomically,
)

MAX_SHARDS = 256
TOO_OLD = "is older than the rest of the crawl; put its latest directory in its place, or see docs/shards.md"
T = TypeVar("T")


class Layout(Struct):
    """The SHARDS file. Only the process that holds the root's lock may save it."""

    count: Annotated[int, Meta(ge=2, le=MAX_SHARDS)]
    crawl: str = msgspec.field(default_factory=lambda: uuid.uuid4().hex)
    # How often the crawl has been started. Each shard has the same count, so one with less is an old copy.
    # At 0 the shards have not been made yet.
    starts: int = 0
    rebuilding: bool = False
    inode: int = 0  # The root's. If the root now has another, the whole crawl has been moved or restored.

    def folder(self, root: Path, index: int) -> Path:
        return shards_folder(root, self.count) / str(index)

    def partition(self, root: Path) -> Partition:
        return Partition(self.count, root / SUFFIX_FILE)

    def save(self, root: Path) -> None:
        # Each shard counts its own commits. A count from before the split would not fit a later merge.
        (root / COMMIT_FILE).unlink(missing_ok=True)
        self.inode = root.stat().st_ino
        write_atomically(root / LAYOUT_FILE, msgspec.json.encode(self) + b"\n")

    def check_whole(self, root: Path) -> None:
        if self.rebuilding:
            raise CrawlerdError(f"a rebuild was cut short; run `crawlerd rebuild crawldb --dir {root}` again")

    def fault_of(self, identity: "ShardIdentity | None", index: int) -> str:
        """What keeps a directory from being this shard, if anything."""
        if identity is None:
            return "is missing"
        if (identity.crawl, identity.index) != (self.crawl, index):
            return "belongs to another crawl or shard"
        return "is an old copy" if identity.starts < self.starts else ""

    def folders_here(self, root: Path) -> list[Path]:
        """The shards' folders, for work that is done without Ray. Raises unless this machine has them all."""
        folders = [self.folder(root, index) for index in range(self.count)]
        for index, folder in enumerate(folders):
            if fault := self.fault_of(read_identity(folder), index):
                raise CrawlerdError(
                    f"shard {index} ({folder}) {fault}, and this needs every shard on this machine; put it there, "
                    "or run the daemon with --ray if other nodes have it. For one that is lost, see docs/shards.md"
                )
        return folders

    def originals_here(self, root: Path) -> list[Path]:
        """Like `folders_here`, but also raises if a folder is only a copy of a shard that another node holds."""
        folders = self.folders_here(root)
        if self.inode != root.stat().st_ino:
            return folders  # The whole crawl has moved, so every shard has a new inode.
        for index, folder in enumerate(folders):
            if not ((identity := read_identity(folder)) and identity.is_original(folder)):
                raise CrawlerdError(
                    f"shard {index} ({folder}) is a copy, and this needs the original; mount that there. "
                    "If it has moved here for good, one `crawlerd run` or `crawl` makes it the original"
                )
        return folders

    def claim_folders(self, root: Path) -> None:
        """Count a start, so that every other copy of these shards is old. Call this before changing them offline."""
        self.starts += 1
        for index in range(self.count):
            ShardIdentity(self.crawl, index, self.count, self.starts).save(self.folder(root, index))
        self.save(root)


class ShardIdentity(Struct):
    """The SHARD file, which says which shard of which crawl a folder holds."""

    crawl: str
    index: int
    count: int
    starts: int
    inode: int = 0  # The folder's. A copy that was made since the last start differs only in this.

    def is_original(self, folder: Path) -> bool:
        return self.inode == folder.stat().st_ino

    def save(self, folder: Path) -> None:
        self.inode = folder.stat().st_ino
        write_atomically(folder / IDENTITY_FILE, msgspec.json.encode(self) + b"\n")


def shards_folder(root: Path, count: int) -> Path:
    return root / f"shards-{count}"


def _read(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except msgspec.DecodeError as error:
        raise DamageError(f"{path} is damaged ({error}); restore it from a backup") from None


def read_identity(folder: Path) -> ShardIdentity | None:
    return _read(folder / IDENTITY_FILE, ShardIdentity)


def _holds_only_shards(path: Path) -> bool:
    directory = CrawlDirectory(path)
    if directory.segments.exists() or directory.crawldb.exists():
        return False
    return directory.format_file.exists() and any(path.glob("shards-*"))


def layout_of(path: Path) -> Layout | None:
    """None if `path` holds no crawl, or one without shards.

    The folder of a single shard is refused, because its answers would cover only a part of the crawl.
    """
    if identity := read_identity(path):
        raise UsageError(
            f"{path} is shard {identity.index} of a larger crawl; give --dir {path.absolute().parents[1]}"
        )
    if layout := _read(path / LAYOUT_FILE, Layout):
        CrawlDirectory(path).check(may_create=True)
    elif _holds_only_shards(path):
        raise DamageError(
            f"{path} has shards, but its {LAYOUT_FILE} file is missing; restore that from a backup"
        )
    return layout
