"""Bans, and the erasing of what a purge covers from every store. Its progress survives a crash."""

import shutil
import time
from itertools import islice

from msgspec.structs import replace

from crawlerd.admin.compact import Compactor
from crawlerd.errors import UsageError
from crawlerd.model import Part, Slot
from crawlerd.store import keys
from crawlerd.store.crawldb import Purge, encode
from crawlerd.store.lines import GenerateLine
from crawlerd.store.segments import frame
from crawlerd.update.rescan import SLICE_S
from crawlerd.update.updater import Updater
from crawlerd.urls.bans import Ban, Bans
from crawlerd.urls.parts import host_of

_SLICE_SHADOWS = 5000


def set_ban(updater: Updater, ban: Ban, lifted: bool) -> None:
    """Without a commit, or a line in the log."""
    same = [other for other in updater.bans.all if (other.kind, other.value) == (ban.kind, ban.value)]
    ban = replace(ban, erases=ban.erases or any(other.erases for other in same))
    updater.bans = Bans([other for other in updater.bans.all if other not in same] + [ban] * (not lifted))
    updater.tx.put_raw(keys.BAN + f"{ban.kind} {ban.value}".encode(), None if lifted else encode(ban))


class Purger:
    def __init__(self, updater: Updater, compactor: Compactor) -> None:
        self._updater, self._tx, self._compactor = updater, updater.tx, compactor

    def ban(self, ban: Ban, lifted: bool = False) -> None:
        updater = self._updater
        if lifted and not any(
            (other.kind, other.value) == (ban.kind, ban.value) for other in updater.bans.all
        ):
            raise UsageError(f"the {ban.kind} {ban.value} has not been purged or excluded")
        if lifted and self._tx.meta.purge is not None:
            raise UsageError("a purge is still under way; run this again when it has ended")
        set_ban(updater, ban, lifted)
        self._tx.segment().append(
            Part.CRAWL_GENERATE, frame([GenerateLine("", updater.now(), ban=ban, lifted=lifted)])
        )
        if ban.erases and not lifted:
            self._tx.meta.purge = Purge()
        else:
            updater.ask_review(full=True)
        updater.commit()

    def step(self, followers_caught_up: bool) -> bool:
        """One slice. Returns whether there was anything to do."""
        meta = self._tx.meta
        purge = meta.purge
        if purge is None:
            return False
        if purge.shadows_after is not None:
            self._erase_shadows(purge, purge.shadows_after)
        elif purge.after is not None:
            self._erase_some(purge, purge.after)
        elif meta.compaction is not None or meta.doomed or not followers_caught_up:
            return False
        else:
            shutil.rmtree(self._tx.store.directory.set_aside, ignore_errors=True)
            meta.purge = None
            meta.purges += 1  # LevelDB and tantivy only mark what is deleted. This has their files rewritten.
        self._updater.commit()
        return True

    def _erase_shadows(self, purge: Purge, after: str) -> None:
        """Their own shard will mail as much, but perhaps only after this one has rewritten its files."""
        urls = [url for url, _ in islice(self._tx.store.crawldb.scan(keys.SHADOW, after), _SLICE_SHADOWS)]
        for url in filter(self._updater.bans.erases, urls):
            for kind in (keys.SHADOW, keys.SHARE):
                self._tx.put_raw(kind + url.encode(), None)
            self._tx.announce_change(url)
        purge.shadows_after = urls[-1] if urls else None

    def _erase_some(self, purge: Purge, after: str) -> None:
        deadline = time.monotonic() + SLICE_S
        for url, _ in self._tx.store.crawldb.scan(keys.RECORD, after):
            if self._updater.bans.erases(url):
                self._erase(url)
            purge.after = url
            if time.monotonic() > deadline:
                return
        purge.after = None
        self._compactor.begin(keep_versions=None)

    def _erase(self, url: str) -> None:
        updater, old = self._updater, self._tx.get(url)
        if old is None:
            return
        datum = replace(old.copy(), live=False, slot=Slot.REFUSED)
        updater.duplicates.place(url, old, datum)
        updater.chain.record_removed(url, datum)
        self._tx.put(url, old, None)
        self._tx.announce_change(url)
        if old.changed_seq:  # It may have been exported, and then the next export must name it.
            self._tx.put_raw(keys.ERASED + url.encode(), (self._tx.meta.feed_head + 1).to_bytes(8))
        self._tx.edit_host(host_of(url)).turning = None
        self._tx.meta.reviews += 1
