"""Keeping a crawl with a page budget from contacting far more hosts than it can fetch pages from.

A host's first page follows its robots.txt and its delay. Meanwhile the budget has not shrunk, so each free slot would
go to the robots.txt of yet another host. So a page of the budget is reserved for each host from its first turn on.
"""

from bisect import bisect_left, insort
from collections import OrderedDict

_PATIENCE_S = 2.0  # For the name lookup and the robots.txt. A slower host loses its reservation.
_FAILURES_PER_SPARE = 4


class FirstContacts:
    """The hosts that have had their first turn, and whose first page is expected soon. For the event loop only."""

    def __init__(self, delay_s: float) -> None:
        self._lasts_s = delay_s + _PATIENCE_S
        # By host, oldest first: when its reservation ends, and the sort value of its URL.
        self._reserved: OrderedDict[str, tuple[float, float]] = OrderedDict()
        self._sorts: list[float] = []  # The same values, in ascending order.
        self._failures = 0

    def has_room_for(self, sort: float, pages_left: float, now: float) -> bool:
        """Whether a page is left for a URL of this value, after those that are reserved for URLs at least as good."""
        while self._reserved:
            name, (ends, _) = next(iter(self._reserved.items()))
            if ends > now:
                break
            self.failed(name)
        as_good = len(self._sorts) - bisect_left(self._sorts, sort)
        # Where many hosts fail, spare ones are tried as well. The last pages would else be sought one host at a time.
        return as_good < pages_left + self._failures // _FAILURES_PER_SPARE

    def reserve(self, name: str, sort: float, now: float) -> None:
        self.end(name)
        self._reserved[name] = now + self._lasts_s, sort
        insort(self._sorts, sort)

    def end(self, name: str) -> None:
        """Drop the host's reservation, if it has one."""
        if reservation := self._reserved.pop(name, None):
            del self._sorts[bisect_left(self._sorts, reservation[1])]

    def failed(self, name: str) -> None:
        """The host has not brought the page that was reserved for it, if one was."""
        if name in self._reserved:
            self._failures += 1
            self.end(name)
