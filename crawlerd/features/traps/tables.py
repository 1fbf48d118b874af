"""The crawldb's tables for traps.

P PATTERN                   its Budget
D PATTERN                   a pattern that has held URLs: the time of its latest sample
E PATTERN 00 HASH(8) URL    a held URL. The hash puts a pattern's URLs into a random order.
V SLOT(3)                   something that a site has had: a sentence, a picture or a part of a URL
"""

from hashlib import blake2b

from msgspec import Struct

from crawlerd.store.tables import NameSet, Readable, struct_table
from crawlerd.store.transaction import Transaction

_SLOT_BYTES = 3


class Budget(Struct, array_like=True, gc=False):
    spent: float = 0  # Since the pattern's latest useful page.
    pages: int = 0
    useful: int = 0
    named_pages: int = 0  # How many different known pages its URLs have named.


BUDGETS = struct_table(b"P", Budget)
SAMPLED_AT = struct_table(b"D", float)
HELD_URLS = NameSet(b"E")
SEEN = b"V"


def _slot(item: str) -> tuple[bytes, bytes]:
    """The item's key, and a value that tells the item from others with that key.

    The number of slots is fixed, so the table is bounded. Whatever it forgets only looks new once more.
    """
    digest = blake2b(item.encode(), digest_size=_SLOT_BYTES + 4).digest()
    return SEEN + digest[:_SLOT_BYTES], digest[_SLOT_BYTES:]


def was_seen(source: Readable, item: str) -> bool:
    key, value = _slot(item)
    return source.raw(key) == value


def see(tx: Transaction, item: str) -> bool:
    """Remember the item. Returns whether it is new."""
    key, value = _slot(item)
    is_new = tx.raw(key) != value
    if is_new:
        tx.put_raw(key, value)
    return is_new
