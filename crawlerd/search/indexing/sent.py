"""What an index writer was last sent for each page, so that a page is not sent again for nothing.

The memory has a fixed number of slots, and a page takes the slot of any other. Whatever is forgotten is only sent again.
"""

import mmap
import struct
from hashlib import blake2b
from typing import NamedTuple

from crawlerd.plugins.scoring.base import Fields

_SLOTS = 1 << 20
# A slot holds a check that tells its URL from others, and then the fields of `Sent`.
_SLOT = struct.Struct("<IQIf")
_MAX_BOOST = 1e38  # A 32-bit float holds little more.
_CLOSE_BOOST_RATIO = 1.05


class Sent(NamedTuple):
    feed_seq: int  # The document has all the changes that the feed had named up to here.
    fields_hash: int  # A 32-bit hash of all the document's fields but its boost.
    boost: float

    @classmethod
    def of(cls, doc: Fields, feed_seq: int) -> "Sent":
        # A filter may put the anchors or the score into any field.
        fields = tuple([str(value) for name, value in doc.items() if name != "boost"])
        boost = doc.get("boost")
        stored_boost = min(abs(boost), _MAX_BOOST) if isinstance(boost, float) else 1.0
        return cls(feed_seq, hash(fields) % 2**32, stored_boost)

    def is_nearly(self, other: "Sent") -> bool:
        low, high = sorted((self.boost, other.boost))
        return self.fields_hash == other.fields_hash and high <= low * _CLOSE_BOOST_RATIO


class SentPages:
    """For the update thread. The kernel supplies the memory as it is used, so a small crawl takes little."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _SLOTS * _SLOT.size, flags=mmap.MAP_PRIVATE)

    def get(self, url: str) -> Sent | None:
        check, offset = _place_of(url)
        stored_check, *fields = _SLOT.unpack_from(self._memory, offset)
        return Sent(*fields) if stored_check == check else None

    def put(self, url: str, sent: Sent) -> None:
        check, offset = _place_of(url)
        _SLOT.pack_into(self._memory, offset, check, *sent)

    def forget(self, url: str) -> None:
        if self.get(url) is not None:
            _SLOT.pack_into(self._memory, _place_of(url)[1], 0, 0, 0, 0.0)


def _place_of(url: str) -> tuple[int, int]:
    """The URL's check, and the offset of its slot."""
    check, slot = divmod(int.from_bytes(blake2b(url.encode(), digest_size=8).digest()), 2**32)
    return check, slot % _SLOTS * _SLOT.size
