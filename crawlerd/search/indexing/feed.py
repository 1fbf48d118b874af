"""An index writer's place in the feed, and trimming the feed behind all followers."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from crawlerd.store.transaction import Transaction

MAX_FEED_ENTRIES = 20_000  # An index that falls further behind than this walks the crawldb instead.


class Cursor(Struct):
    crawl_id: str
    recipe: str  # A fingerprint of the settings that shape documents.
    epoch: str  # The mark on every document that was sent since the last walk began.
    changed_seq: int
    touched_seq: int
    # During a walk, which sends every page again: the last URL done. Otherwise None.
    walk_after: str | None = None

    @property
    def touches_behind(self) -> int:
        """How many feed entries have had their changed pages sent, but not yet their touched ones."""
        return self.changed_seq - self.touched_seq

    def has_erased(self, purges: int) -> bool:
        """Whether a local writer's files are free of what that many purges covered. The recipe ends in their number."""
        return self.walk_after is None and self.recipe.endswith(f" {purges}")

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()


def parse_cursor(text: str | None) -> Cursor | None:
    try:
        return msgspec.json.decode(text or "", type=Cursor)
    except msgspec.DecodeError:
        return None


def trim_feed(tx: Transaction, needed_after: int, linkrank_seq: int | None, writers: Iterable[str]) -> None:
    """Drop the entries that every follower has read. Those after `needed_after` are kept without limit."""
    through = needed_after
    if linkrank_seq is not None:
        through = min(through, linkrank_seq)
    for name in writers:
        cursor = parse_cursor(tx.meta.cursors.get(name))
        through = min(through, cursor.changed_seq, cursor.touched_seq) if cursor else 0
    over_limit = min(needed_after, tx.meta.feed_head - MAX_FEED_ENTRIES)
    tx.trim_feed(max(through, over_limit))
