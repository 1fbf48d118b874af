"""The hosts that have URLs on disk, but no state in memory until their turn comes."""

import heapq
from collections.abc import Iterable

from crawlerd.model.records import Slot

REAL_RISE = 1.1  # A smaller rise of a host's best sort value does not move the host in a heap.


class SleepingHosts:
    """Keeps only the best sort value of each host's lanes. For the event loop only.

    A heap entry is void once its lane has another value, or none.
    """

    def __init__(self, lanes: Iterable[Slot]) -> None:
        self._sorts: dict[Slot, dict[str, float]] = {slot: {} for slot in lanes}
        self._heaps: dict[Slot, list[tuple[float, str]]] = {slot: [] for slot in self._sorts}
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __contains__(self, name: str) -> bool:
        return any(name in sorts for sorts in self._sorts.values())

    def add(self, name: str, slot: Slot, sort: float) -> None:
        """The host's lane has URLs on disk, with sort values up to this."""
        known = self._sorts[slot].get(name)
        if known is not None and sort <= REAL_RISE * known:
            return
        if name not in self:
            self._count += 1
        self._sorts[slot][name] = sort
        heapq.heappush(self._heaps[slot], (-sort, name))

    def best(self, slot: Slot) -> tuple[str, float] | None:
        """The host whose lane has the best sort value, and that value."""
        heap = self._heaps[slot]
        while heap:
            key, name = heap[0]
            if self._sorts[slot].get(name) == -key:
                return name, -key
            heapq.heappop(heap)
        return None

    def remove(self, name: str) -> dict[Slot, float]:
        """Returns the host's lanes, each with its best sort value. There are none if the host was not asleep."""
        lanes = {slot: sorts.pop(name) for slot, sorts in self._sorts.items() if name in sorts}
        if lanes:
            self._count -= 1
        return lanes

    def tidy(self) -> None:
        """Drop the void entries of each heap in which they have become the greater part."""
        for slot, sorts in self._sorts.items():
            if len(self._heaps[slot]) > 2 * len(sorts):
                self._heaps[slot] = [(-sort, name) for name, sort in sorts.items()]
                heapq.heapify(self._heaps[slot])
