"""Reading the frontier and the due index without scanning them.

LevelDB steps over every deleted key on a seek, and a queue's front is where keys are deleted.
So each queue has a cursor: every key before it has been deleted, or its URL is being fetched.
The cursor moves back when a better key goes in.
"""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from crawlerd.model.records import Slot
from crawlerd.plugins.urls.named_sites import NamedSites
from crawlerd.store import keys
from crawlerd.store.level import Level, rows_from, successor

Queue = tuple[str, Slot]
MAX_CURSORS = 10_000


class Frontier:
    """Owns the cursors, which live only in memory. Only the update thread may call it."""

    def __init__(self, level: Level) -> None:
        self._level = level
        self._cursors: dict[bytes, bytes] = {}  # By queue prefix. Without one, start at the prefix.
        self._listed_to: bytes | None = keys.FRONTIER
        self._due_cursors = {Slot.DUE: keys.DUE, Slot.WAITING: keys.WAITING}
        self._preferred: NamedSites | None = None

    def prefer(self, sites: NamedSites) -> None:
        """Until `end_preference`, the queues seem to hold only the URLs of these sites."""
        self._preferred = sites

    def end_preference(self) -> bool:
        """Returns whether there was one. The queues are then to be listed again."""
        if self._preferred is None:
            return False
        self._preferred = None
        self._cursors.clear()
        self._listed_to = keys.FRONTIER
        return True

    @contextmanager
    def rows(self) -> Iterator[Any]:
        with self._level.iterator(include_value=False, verify_checksums=True) as rows:
            yield rows

    def entered(self, new_keys: list[bytes]) -> dict[Queue, float]:
        """Take note of a commit's keys. Returns the best new sort value of each queue."""
        best: dict[bytes, bytes] = {}
        for key in new_keys:
            if key.startswith(keys.FRONTIER):
                prefix = key[: key.index(0) + 2]
                if prefix not in best or key < best[prefix]:
                    best[prefix] = key
            else:
                slot = Slot.DUE if key.startswith(keys.DUE) else Slot.WAITING
                self._due_cursors[slot] = min(self._due_cursors[slot], key)
        queues = {}
        for prefix, key in best.items():
            if key < self._cursors.get(prefix, prefix):
                self._cursors[prefix] = key
            host, slot, sort, _ = keys.split_frontier_key(key)
            queues[host, slot] = sort
        return queues

    @property
    def listed(self) -> bool:
        return self._listed_to is None

    def list_queues(self, limit: int) -> dict[Queue, float]:
        """The next few of the queues that were on disk at start, each with its best sort value."""
        queues: dict[Queue, float] = {}
        with self.rows() as rows:
            while self._listed_to is not None and len(queues) < limit:
                rows.seek(self._listed_to)
                key = next(rows, b"")
                if not key.startswith(keys.FRONTIER):
                    self._listed_to = None
                    break
                host, slot, sort, _ = keys.split_frontier_key(key)
                queues[host, slot] = sort
                self._listed_to = successor(keys.queue_prefix(host, slot))
        return queues

    def best_first(self, queue: Queue, leased: Container[str], rows: Any) -> Iterator[tuple[str, float]]:
        """A queue's URLs with their sort values. The caller must lease or remove each before taking the next."""
        preferred = self._preferred
        if preferred is not None and not preferred.may_have_host(queue[0]):
            return
        # The older half of the cursors is dropped, which costs each of their queues one slow seek.
        if len(self._cursors) > MAX_CURSORS:
            self._cursors = dict(islice(self._cursors.items(), MAX_CURSORS // 2, None))
        prefix = keys.queue_prefix(*queue)
        rows.seek(self._cursors.get(prefix, prefix))
        for key in rows:
            if not key.startswith(prefix):
                break
            _, _, sort, url = keys.split_frontier_key(key)
            if url not in leased and (preferred is None or url in preferred):
                self._cursors[prefix] = key
                yield url, sort
        self._cursors.pop(prefix, None)

    def due(self, slot: Slot, until: float, limit: int) -> list[str]:
        """URLs that are due by `until`. The caller must take them out of the index."""
        urls: list[str] = []
        for key in self._from_cursor(slot):
            due_at, url = keys.split_due_key(key)
            self._due_cursors[slot] = key
            if due_at > until or len(urls) == limit:
                break
            urls.append(url)
        return urls

    def next_due(self, slot: Slot) -> float | None:
        for key in self._from_cursor(slot):
            return keys.split_due_key(key)[0]
        return None

    def due_after(self, slot: Slot, time_s: float) -> Iterator[tuple[float, str]]:
        return map(keys.split_due_key, self._keys(keys.due_prefix(slot, time_s)))

    def _from_cursor(self, slot: Slot) -> Iterator[bytes]:
        return self._keys(self._due_cursors[slot])

    def _keys(self, start: bytes) -> Iterator[bytes]:
        return (key for key, _ in rows_from(self._level, start, start[:1]))
