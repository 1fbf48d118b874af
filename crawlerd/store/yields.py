"""What each group of URLs has yielded, and what each site has said already.

Both tables have a fixed number of slots. A row whose slot is taken replaces the row that was there. So the
tables are bounded, and whatever they forget only makes the crawl more patient.
"""

from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b

from crawlerd.store.keys import YIELD_GROUP, YIELD_MARK
from crawlerd.store.tables import YIELDS, Readable, Writable

_SLOT_BYTES = 3


@dataclass(slots=True)
class Counts:
    """One group's figures."""

    tries: int = 0
    useful: int = 0
    waste: int = 0  # The cost of its barren pages lately, in the units of `traps.budget`.
    skipped: int = 0  # How many of its URLs have been held back since the last sample.
    gap: int = 0  # The cost of its barren samples lately, which sets the gap between samples.
    views: int = 0  # How many of its barren pages had the name of another page.
    raw: int = 0  # How many of its pages were plain text.
    unwanted: int = 0  # How many of its pages said `noindex`, or were what the site gives for any path.


@lru_cache(maxsize=256)  # A row is mostly written just after it is read.
def _slot(table: bytes, name: str) -> tuple[bytes, int]:
    """The row's slot, and a number that tells the row from others which share that slot."""
    digest = blake2b(name.encode(), digest_size=_SLOT_BYTES + 4).digest()
    return table + digest[:_SLOT_BYTES], int.from_bytes(digest[_SLOT_BYTES:])


def read_counts(source: Readable, group: str) -> Counts:
    slot, check = _slot(YIELD_GROUP, group)
    row = YIELDS.get(source, slot)
    return Counts(*row[:-1]) if row and row[-1] == check else Counts()


def write_counts(tx: Writable, group: str, counts: Counts) -> None:
    slot, check = _slot(YIELD_GROUP, group)
    YIELDS.put(
        tx,
        slot,
        [
            counts.tries,
            counts.useful,
            counts.waste,
            counts.skipped,
            counts.gap,
            counts.views,
            counts.raw,
            counts.unwanted,
            check,
        ],
    )


def read_mark(source: Readable, name: str) -> int | None:
    slot, check = _slot(YIELD_MARK, name)
    row = YIELDS.get(source, slot)
    return row[0] if row and row[-1] == check else None


def write_mark(tx: Writable, name: str, value: int = 0) -> None:
    slot, check = _slot(YIELD_MARK, name)
    YIELDS.put(tx, slot, [value, check])
