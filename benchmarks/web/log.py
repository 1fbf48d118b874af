"""The server's log, and politeness as judged from it. Times are `time.monotonic()`, which processes share.

A request starts when it has been read, and ends just before its answer is written. So a server that
lags can only make a gap look longer, and a breach is always the client's.
"""

import struct
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

RECORD = struct.Struct("<ddiiiH")  # The fields of Request.
RESET, ABANDONED = 0, 1  # In place of a status: the server hung up, or the client did.


class Request(NamedTuple):
    started: float
    ended: float  # For one that was abandoned, its start: the server learns late that the client has gone.
    host: int
    page: int  # Or spec.ROBOTS, or spec.UNKNOWN.
    version: int
    status: int

    @property
    def got_page(self) -> bool:
        return self.page >= 0 and self.status in (200, 304)


class Breach(NamedTuple):
    earlier: Request
    later: Request
    gap_s: float  # Below 0, the two were in flight at once.


class Log:
    def __init__(self, path: Path, flush: Callable[[], object]) -> None:
        self._path, self._flush = path, flush
        self._offset = 0

    def take(self) -> list[Request]:
        """The requests that have ended since the last call."""
        self._flush()
        with self._path.open("rb") as file:
            file.seek(self._offset)
            data = file.read()
        size = len(data) - len(data) % RECORD.size
        self._offset += size
        return list(map(Request._make, RECORD.iter_unpack(data[:size])))


def breaches(requests: Iterable[Request], delay_s: float) -> list[Breach]:
    """Each request that began less than `delay_s` after the end of an earlier one to its host."""
    latest: dict[int, Request] = {}
    found = []
    for request in sorted(requests):
        earlier = latest.get(request.host)
        if earlier and (gap_s := request.started - earlier.ended) < delay_s:
            found.append(Breach(earlier, request, gap_s))
        if not earlier or request.ended > earlier.ended:
            latest[request.host] = request
    return found
