"""An open crawl directory."""

import logging
import shutil
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from crawlerd.model.errors import CrawlerdError, DamageError
from crawlerd.plugins.urls.partition import Partition
from crawlerd.settings.schema import MIB, Settings
from crawlerd.store import commits, keys
from crawlerd.store.crawldb import CrawlDb, Meta, encode
from crawlerd.store.directory import (
    COMMIT_FILE,
    LAYOUT_FILE,
    LOCK_WAIT_S,
    SUFFIX_FILE,
    CrawlDirectory,
    delete_atomically,
    is_marked_for_rebuild,
    mark_for_rebuild,
    sync_directory,
    write_atomically,
)
from crawlerd.store.layout import read_identity
from crawlerd.store.level import (
    LINKDB_BLOCK_BYTES,
    WRITE_BUFFER_BYTES,
    Level,
    LevelDamage,
    message,
    open_level,
    read_through,
    rewrite_files,
    size_on_disk,
)
from crawlerd.store.linkdb import LinkDb
from crawlerd.store.privacy import Privacy, read_privacy, write_privacy
from crawlerd.store.segments import SegmentReader
from crawlerd.store.views import Views

log = logging.getLogger(__name__)
_CHECKED_AT_START_BYTES = 32 * MIB
# Up to this size, the compactions that `get` sets off cost less than seeks would.
LARGE_CRAWLDB_BYTES = 2 * WRITE_BUFFER_BYTES


def crawldb_damage(directory: CrawlDirectory, problem: object) -> DamageError:
    return DamageError(
        f"the crawldb is damaged ({problem}); `crawlerd rebuild crawldb --dir {directory.path}` makes it again from the segments"
    )


class Store:
    """Owns the directory's lock, the crawldb and the linkdb, until `close`.

    Only the update thread writes. Any other thread may read the two databases inside `reading()`.
    """

    def __init__(
        self,
        path: Path,
        may_create: bool = False,
        wait_s: float = LOCK_WAIT_S,
        new_crawldb: Path | None = None,
        held: CrawlDirectory | None = None,
    ) -> None:
        """A rebuild gives `new_crawldb`: an empty crawldb is made there, and used in place of the directory's own.

        A caller that has locked the directory already gives it as `held`, and keeps the lock after `close`.
        """
        self.directory = CrawlDirectory(path)
        self.views = Views()
        self.crawldb = CrawlDb(None)
        self.linkdb = LinkDb(None)
        self._commit_file = commits.CommitFile(path / COMMIT_FILE)
        self._commit_count = 0
        self._has_written = False
        self._is_draft = new_crawldb is not None
        self._readers = 0
        self._idle = threading.Condition()
        self._entry = threading.Lock()  # It is held while readers are waited for, so that no new one begins.
        self.directory.check(may_create)
        if held is None:
            self.directory.lock(wait_s)
        try:
            if (path / LAYOUT_FILE).exists():
                raise CrawlerdError(f"{path} has just been split into shards; run the command again")
            self.identity = read_identity(path)
            self.partition = Partition(self.identity.count if self.identity else 1, path / SUFFIX_FILE)
            if new_crawldb is not None:
                shutil.rmtree(new_crawldb, ignore_errors=True)
            is_new = not self.directory.check(may_create)
            self._crawldb_path = new_crawldb or self.directory.crawldb
            self._open(create=is_new or new_crawldb is not None)
            if is_new:
                self.directory.mark_created()
            self.directory.restore_ownership()
        except BaseException:
            self.close()
            raise

    def _open(self, create: bool) -> None:
        noted_commits = self._commit_file.read()
        try:
            if not create:
                self._check_crawldb_files(noted_commits)
            self.crawldb.level = open_level(self._crawldb_path, create)
        except DamageError as error:
            raise crawldb_damage(self.directory, error) from None
        if create:
            # A rebuilt crawldb counts on from the one that it replaces, which is thereby an older copy.
            self.crawldb.level.put(commits.KEY, ((noted_commits or 0) + 1).to_bytes(8))
            self.crawldb.level.put(keys.META, encode(Meta()), sync=True)
            sync_directory(self._crawldb_path)
        self.meta()  # This raises if the counters cannot be read.
        self._check_commit_count(noted_commits)
        self.linkdb.level = self._open_linkdb()

    def _check_crawldb_files(self, noted_commits: int | None) -> None:
        if not (self._crawldb_path / "CURRENT").exists():
            raise DamageError("it is missing")
        # LevelDB always has a log. With no count to compare, a missing log must be taken to have held commits.
        if noted_commits is None and not any(self._crawldb_path.glob("*.log")):
            raise DamageError("its *.log file, which holds the latest commits, is missing")

    def _check_commit_count(self, noted_commits: int | None) -> None:
        try:
            self._commit_count = int.from_bytes(self.crawldb.raw(commits.KEY) or b"")
        except LevelDamage as error:
            raise crawldb_damage(self.directory, message(error)) from None
        if noted_commits is not None and noted_commits > self._commit_count:
            raise crawldb_damage(
                self.directory,
                f"it has {self._commit_count:,} of {noted_commits:,} commits: "
                "its *.log file was deleted or cut short, or it is an older copy",
            )
        if noted_commits != self._commit_count:
            self._note_commit_count()

    def privacy(self, settings: Settings) -> Privacy | None:
        """None if every page is public."""
        privacy = read_privacy(self.directory.path).with_credentials_of(settings)
        has_other_schemes = settings.fetch.protocols != ("http",) or any(self.crawldb.urls_with("file:"))
        return privacy if privacy.origins or privacy.has_doubt or has_other_schemes else None

    def indexed_privacy(self, settings: Settings) -> Privacy | None:
        """What the public index hides, or None if the crawl keeps no such index.

        One that exists is kept up, because `web.search_listen` may be given to `run` alone.
        """
        is_kept = settings.web.hides_private_pages or self.directory.public_index.exists()
        return self.privacy(settings) if is_kept else None

    def write_commit(self, batch: Any) -> None:
        """Write a synced batch of the crawldb, and count it. Only `Transaction` calls this."""
        if not self._has_written:
            if (
                self.directory.has_earlier_format()
            ):  # Only its number tells that it kept no record of credentials.
                write_privacy(self.directory.path, read_privacy(self.directory.path))
            self.directory.mark_present_format()
            self._has_written = True
        batch.put(commits.KEY, (self._commit_count + 1).to_bytes(8))
        is_large = size_on_disk(self.crawldb.level) > LARGE_CRAWLDB_BYTES
        if is_large and not self.crawldb.reads_by_seek:
            for fence in keys.FENCES:
                batch.put(fence, b"")
        batch.write()
        self.crawldb.reads_by_seek = is_large
        self._commit_count += 1
        self._note_commit_count()

    def _note_commit_count(self) -> None:
        if not self._is_draft:  # A rebuild may yet fail, and the file describes the directory's own crawldb.
            self._commit_file.write(self._commit_count)

    def _open_linkdb(self) -> Level:
        try:
            return self._open_linkdb_files()
        except DamageError as error:
            log.warning("the linkdb is damaged, and will be rebuilt: %s", error)
            delete_atomically(self.directory.linkdb)
            return self._open_linkdb_files()

    def _open_linkdb_files(self) -> Level:
        return open_level(self.directory.linkdb, create=True, block_bytes=LINKDB_BLOCK_BYTES)

    def segment_reader(self) -> AbstractContextManager[SegmentReader]:
        """A reader for one thread, whose files are closed at the end of the block."""
        return closing(SegmentReader(self.directory.segments))

    def holds(self, url: str) -> bool:
        """False for a URL of another shard."""
        return self.identity is None or self.partition.shard_of(url) == self.identity.index

    def meta(self) -> Meta:
        """The crawl's counters, as last committed."""
        try:
            meta = self.crawldb.meta()
        except (LevelDamage, msgspec.DecodeError) as error:
            raise crawldb_damage(self.directory, message(error)) from None
        if meta is None:
            raise crawldb_damage(self.directory, "its counters are missing")
        return meta

    def check(self, thoroughly: bool = False) -> None:
        """Raise if the crawldb is damaged, and empty the linkdb if it is damaged or marked for a rebuild.

        Reading a large database through takes long, so that is done only with `thoroughly`.
        """

        def worth_reading(level: Level) -> bool:
            return thoroughly or size_on_disk(level) < _CHECKED_AT_START_BYTES

        if worth_reading(self.crawldb.level) and (problem := read_through(self.crawldb.level)):
            raise crawldb_damage(self.directory, problem)
        if worth_reading(self.linkdb.level) and (problem := read_through(self.linkdb.level)):
            log.warning("the linkdb is damaged, and will be rebuilt: %s", problem)
            mark_for_rebuild(self.directory.linkdb)
        if is_marked_for_rebuild(self.directory.linkdb):
            self.empty_linkdb()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Keep both databases open while a thread other than the update thread reads them."""
        with self._entry, self._idle:
            self._readers += 1
        try:
            yield
        finally:
            with self._idle:
                self._readers -= 1
                self._idle.notify_all()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Wait until no other thread is reading, and keep new readers out."""
        with self._entry, self._idle:
            self.views.close()  # A backup or a verify then fails at its next step, and so is not waited for.
            self._idle.wait_for(lambda: not self._readers)
            yield

    def compact_levels(self) -> None:
        """Have LevelDB rewrite all its files, so that deleted values leave the disk."""
        with self.reading():
            for level in (self.crawldb.level, self.linkdb.level):
                rewrite_files(level)

    def renew_linkdb_manifest(self) -> None:
        """LevelDB's MANIFEST and LOG quote keys, and the linkdb's keys hold anchors. Opening it starts both afresh.

        Call this on the update thread, after `compact_levels`.
        """
        with self._alone():
            self.linkdb.level.close()
            self.linkdb.level = self._open_linkdb_files()
        (self.directory.linkdb / "LOG.old").unlink(missing_ok=True)

    def empty_linkdb(self) -> None:
        with self._alone():
            self.linkdb.level.close()
            delete_atomically(self.directory.linkdb)
            self.linkdb.level = self._open_linkdb_files()

    def reopen(self) -> None:
        """After one failed write, LevelDB refuses all others until it is opened again."""
        with self._alone():
            self._close_levels()
            self._open(create=False)

    def _close_levels(self) -> None:
        for level in (self.linkdb.level, self.crawldb.level):
            if level is not None:
                level.close()

    def close(self) -> None:
        with self._alone():
            self._close_levels()
        self._commit_file.close()
        self.directory.unlock()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def make_shard_folder(folder: Path, suffixes: bytes) -> None:
    """Make an empty crawl in `folder`. It becomes a shard when its `ShardIdentity` is saved there."""
    with Store(folder, may_create=True):
        write_atomically(folder / SUFFIX_FILE, suffixes)
