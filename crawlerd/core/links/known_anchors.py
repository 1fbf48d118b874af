"""The anchors that their targets are sure to have, so that a menu's links touch no page a second time.

The memory has a fixed number of slots, and an anchor takes the slot of any other. One that is forgotten only touches
its target again. That costs less than a look into a large linkdb for each anchor that is not in memory.
"""

import mmap

from crawlerd.model.records import Outlink

SLOTS = 1 << 19
_SLOT_BYTES = 8


class KnownAnchors:
    """A set of links, each held as its hash. For the update thread."""

    def __init__(self) -> None:
        memory = mmap.mmap(-1, SLOTS * _SLOT_BYTES, flags=mmap.MAP_PRIVATE)
        self._hashes = memoryview(memory).cast("q")

    def __contains__(self, link: Outlink) -> bool:
        code = hash(link)
        return self._hashes[code % SLOTS] == code

    def add(self, link: Outlink) -> None:
        code = hash(link)
        self._hashes[code % SLOTS] = code

    def discard(self, link: Outlink) -> None:
        self._hashes[hash(link) % SLOTS] = 0
