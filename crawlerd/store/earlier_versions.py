"""Finding the versions that an earlier format has stored, by reading the segments' log backwards, in the background."""

from collections.abc import Iterator

from msgspec.structs import replace

from crawlerd.model.records import Outcome, Part, Ref
from crawlerd.store import keys
from crawlerd.store.tables import Readable
from crawlerd.store.transaction import Transaction
from crawlerd.store.versions import add_earlier_version
from crawlerd.util.slices import run_slice


def has_found_all(source: Readable) -> bool:
    return source.raw(keys.VERSION_SEARCH) == b""


def mark_all_found(tx: Transaction) -> None:
    tx.put_raw(keys.VERSION_SEARCH, b"")


class VersionSearch:
    """For the update thread. A restart takes the segment in hand again, which changes nothing."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._segment = ""
        self._frames: Iterator[Ref] = iter(())  # The rest of that segment's log, the newest frame first.
        if not tx.segments:
            mark_all_found(tx)
        self._is_done = has_found_all(tx)

    def step(self) -> bool:
        """One slice, which the caller commits. Returns whether there was any work."""
        tx = self._tx
        if self._is_done or tx.meta.compaction is not None:  # A compaction moves the frames.
            return False
        last_done = (tx.raw(keys.VERSION_SEARCH) or b"~").decode()
        name = max((name for name in tx.segments if name < last_done), default=None)
        if name is None:
            mark_all_found(tx)
            self._is_done = True
        elif name != self._segment:
            self._segment = name
            frames = tx.reader.frames(tx.segments[name], Part.CRAWL_FETCH, 0, lambda _: tx.note_damage(name))
            self._frames = reversed(list(frames))
        elif not run_slice(self._frames, self._add_versions):
            tx.put_raw(keys.VERSION_SEARCH, name.partition("-")[0].encode())
        return True

    def _add_versions(self, ref: Ref) -> None:
        for outcome in reversed(self._tx.reader.lines(Part.CRAWL_FETCH, ref, Outcome)):
            old = self._tx.get(outcome.url)
            if old and (history := add_earlier_version(self._tx, old, outcome)) != old.history:
                self._tx.put(outcome.url, old, replace(old, history=history))
