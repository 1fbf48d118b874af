"""An open crawl directory."""

import logging
import shutil
from pathlib import Path
from types import TracebackType

from crawlerd.config import MIB
from crawlerd.errors import DamageError
from crawlerd.store import keys
from crawlerd.store.crawldb import CrawlDb, Meta, encode
from crawlerd.store.directory import LOCK_WAIT_S, CrawlDirectory, sync_directory
from crawlerd.store.level import open_level
from crawlerd.store.linkdb import LinkDb

log = logging.getLogger(__name__)


class Store:
    """Holds the directory's lock, the crawldb and the linkdb, until `close`."""

    def __init__(self, path: Path, may_create: bool = False, wait_s: float = LOCK_WAIT_S) -> None:
        self.directory = CrawlDirectory(path)
        self.directory.check(may_create)
        self.directory.lock(wait_s)
        try:
            self.crawldb = self._open_crawldb(create=not self.directory.check(may_create))
            self.linkdb = self._open_linkdb()
            self.directory.hand_back()
        except BaseException:
            self.close()
            raise

    def _open_crawldb(self, create: bool) -> CrawlDb:
        crawldb = CrawlDb(open_level(self.directory.crawldb, create, cache_bytes=32 * MIB))
        if create:
            crawldb.level.put(keys.META, encode(Meta()), sync=True)
            sync_directory(self.directory.crawldb)
            self.directory.mark_created()
        return crawldb

    def _open_linkdb(self) -> LinkDb:
        try:
            return LinkDb(open_level(self.directory.linkdb, create=True))
        except DamageError as error:
            log.warning("%s; it will be rebuilt", error)
            shutil.rmtree(self.directory.linkdb)
            return LinkDb(open_level(self.directory.linkdb, create=True))

    def meta(self) -> Meta:
        """As last committed."""
        meta = self.crawldb.meta()
        if meta is None:
            raise DamageError(f"{self.directory.crawldb} is damaged: its counters are missing")
        return meta

    def empty_linkdb(self) -> None:
        self.linkdb.level.close()
        discard(self.directory.linkdb)
        self.linkdb.level = open_level(self.directory.linkdb, create=True)

    def close(self) -> None:
        for name in ("linkdb", "crawldb"):
            if hasattr(self, name):
                getattr(self, name).level.close()
        self.directory.unlock()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self.close()


def discard(folder: Path) -> None:
    """Delete a folder so that a crash leaves all of it under its name, or none."""
    doomed = folder.with_name(folder.name + ".discarded")
    shutil.rmtree(doomed, ignore_errors=True)
    if folder.exists():
        folder.rename(doomed)
        sync_directory(folder.parent)
        shutil.rmtree(doomed)
