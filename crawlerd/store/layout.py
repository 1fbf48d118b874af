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

from crawlerd.errors import CrawlerdError, DamageError, UsageError
from crawlerd.store.directory import (
    COMMIT_FILE,
    IDENTITY_FILE,
    LAYOUT_FILE,
    SUFFIX_FILE,
    CrawlDirectory,
    write_atomically,
)
from crawlerd.urls.partition import Partition

MAX_SHARDS = 256
TOO_OLD = "is older than the rest of the crawl; put its latest directory in its place, or see docs/shards.md"
T = TypeVar("T")


class Layout(Struct):
    count: Annotated[int, Meta(ge=2, le=MAX_SHARDS)]
    crawl: str = msgspec.field(default_factory=lambda: uuid.uuid4().hex)
    # Each shard counts them too, which tells it from an old copy. At 0 the shards are still to be made.
    starts: int = 0
    rebuilding: bool = False
    inode: int = 0  # Of the root. If that differs, the whole crawl has been moved or restored.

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

    def fault_of(self, card: "ShardIdentity | None", index: int) -> str:
        """What keeps a directory from being this shard, if anything."""
        if card is None:
            return "is missing"
        if (card.crawl, card.index) != (self.crawl, index):
            return "belongs to another crawl or shard"
        return "is an old copy" if card.starts < self.starts else ""

    def folders_here(self, root: Path) -> list[Path]:
        """For work that is done without Ray. Raises unless this machine has them all."""
        folders = [self.folder(root, index) for index in range(self.count)]
        for index, folder in enumerate(folders):
            if fault := self.fault_of(read_identity(folder), index):
                raise CrawlerdError(
                    f"shard {index} ({folder}) {fault}, and this needs every shard on this machine; put it there, "
                    "or run the daemon with --ray if other nodes have it. For one that is lost, see docs/shards.md"
                )
        return folders

    def originals_here(self, root: Path) -> list[Path]:
        """For work that would be lost, or wrong, on copies of what other nodes hold."""
        folders = self.folders_here(root)
        for index, folder in enumerate(folders if self.inode == root.stat().st_ino else ()):
            if not ((card := read_identity(folder)) and card.is_original(folder)):
                raise CrawlerdError(
                    f"shard {index} ({folder}) is a copy, and this needs the original; mount that there. "
                    "If it has moved here for good, one `crawlerd run` or `crawl` makes it the original"
                )
        return folders

    def claim_folders(self, root: Path) -> None:
        """Before the shards here are changed without a start: any other copy is old from now on."""
        self.starts += 1
        for index in range(self.count):
            ShardIdentity(self.crawl, index, self.count, self.starts).save(self.folder(root, index))
        self.save(root)


class ShardIdentity(Struct):
    crawl: str
    index: int
    count: int
    starts: int
    inode: int = 0  # Of its folder, which tells it from a copy that was made since the last start.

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


def layout_of(path: Path) -> Layout | None:
    """None for a crawl of one daemon, or none. A shard by itself is refused: its answers would be partial."""
    if card := read_identity(path):
        raise UsageError(
            f"{path} is shard {card.index} of a larger crawl; give --dir {path.absolute().parents[1]}"
        )
    if layout := _read(path / LAYOUT_FILE, Layout):
        CrawlDirectory(path).check(may_create=True)
    elif (
        any(path.glob("shards-*"))
        and (path / "FORMAT").exists()
        and not (path / "segments").exists()
        and not (path / "crawldb").exists()
    ):
        raise DamageError(
            f"{path} has shards, but its {LAYOUT_FILE} file is missing; restore that from a backup"
        )
    return layout
