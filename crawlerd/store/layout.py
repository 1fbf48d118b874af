"""A sharded crawl on disk. Each shard is a crawl directory, at the same path on whichever node holds it.

PATH/SHARDS               Layout
PATH/suffixes.dat         the Public Suffix List that URLs are partitioned by
PATH/shards-N/I/SHARD     Card; and beside it, suffixes.dat again
"""

import uuid
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from crawlerd.errors import CrawlerdError, DamageError, UsageError
from crawlerd.store.directory import CARD_FILE, LAYOUT_FILE, SUFFIX_FILE, CrawlDirectory, write_atomically
from crawlerd.urls.partition import Partition

MAX_SHARDS = 256
T = TypeVar("T")


class Layout(Struct):
    count: Annotated[int, Meta(ge=2, le=MAX_SHARDS)]
    crawl: str = msgspec.field(default_factory=lambda: uuid.uuid4().hex)
    starts: int = (
        0  # Each shard counts them too, which tells it from an old copy. 0: they are still to be made.
    )
    rebuilding: bool = False

    def folder(self, root: Path, index: int) -> Path:
        return shards_folder(root, self.count) / str(index)

    def partition(self, root: Path) -> Partition:
        return Partition(self.count, root / SUFFIX_FILE)

    def save(self, root: Path) -> None:
        write_atomically(root / LAYOUT_FILE, msgspec.json.encode(self) + b"\n")

    def check_whole(self, root: Path) -> None:
        if self.rebuilding:
            raise CrawlerdError(f"a rebuild was cut short; run `crawlerd rebuild crawldb --dir {root}` again")

    def fault_of(self, card: "Card | None", index: int) -> str:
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
            if fault := self.fault_of(read_card(folder), index):
                raise CrawlerdError(
                    f"shard {index} ({folder}) {fault} on this machine, and this needs every shard here; "
                    "copy or mount it, or see the manual's page on shards for what a running daemon can do"
                )
        return folders


class Card(Struct):
    crawl: str
    index: int
    count: int
    starts: int

    def save(self, folder: Path) -> None:
        write_atomically(folder / CARD_FILE, msgspec.json.encode(self) + b"\n")


def shards_folder(root: Path, count: int) -> Path:
    return root / f"shards-{count}"


def _read(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except msgspec.DecodeError as error:
        raise DamageError(f"{path} is damaged ({error}); restore it from a backup") from None


def read_card(folder: Path) -> Card | None:
    return _read(folder / CARD_FILE, Card)


def layout_of(path: Path) -> Layout | None:
    """None for a crawl of one daemon, or none. A shard by itself is refused: its answers would be partial."""
    if card := read_card(path):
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
