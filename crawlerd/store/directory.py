"""The crawl directory: its layout, its format version, who may read it, and the lock that gives it one owner.

Pages may have been fetched with credentials, so the directory and each store in it are closed to other
users. Members of `control.group` may pass through the directory to its socket, but not into a store.
"""

import fcntl
import logging
import os
import shutil
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from crawlerd.model.errors import CrawlerdError, UsageError

log = logging.getLogger(__name__)
FORMAT = 3
LOCK_WAIT_S = 3.0
COMMIT_FILE = "COMMITTED"  # See commits.py.
# The files of a sharded crawl: see layout.py.
LAYOUT_FILE = "SHARDS"
IDENTITY_FILE = "SHARD"
SUFFIX_FILE = "suffixes.dat"
RESHARDING_FILE = "RESHARDING"
_FORMAT_LINE = "crawlerd format "
SETTINGS_FILE = "SETTINGS"  # See lasting_settings.py.
_MAY_PRECEDE_A_CRAWL = frozenset(
    {"crawlerd.toml", SETTINGS_FILE, f"{SETTINGS_FILE}.new", "lock", "lost+found", "FORMAT.new"}
)
_LEFT_BY_AN_INTERRUPTED_START = frozenset(
    {"crawldb", "linkdb", COMMIT_FILE, LAYOUT_FILE, f"{LAYOUT_FILE}.new", SUFFIX_FILE, f"{SUFFIX_FILE}.new"}
)


class Locked(CrawlerdError):
    """Another process has the crawl directory open."""


def make_private_folder(path: Path) -> None:
    """Make a folder that only its owner can enter. One that exists is left as it is."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)


def sync_directory(path: Path) -> None:
    """Make the names in a folder survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    draft = path.with_name(path.name + ".new")
    draft.unlink(missing_ok=True)
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_directory(path.parent)


def delete_atomically(folder: Path) -> None:
    """Delete a folder so that a crash leaves all of it under its name, or none."""
    renamed = folder.with_name(f".{folder.name}.discarded")
    shutil.rmtree(renamed, ignore_errors=True)
    if folder.exists():
        folder.rename(renamed)
        sync_directory(folder.parent)
        shutil.rmtree(renamed)


def mark_for_rebuild(folder: Path) -> None:
    """Mark the linkdb or the index, so that the next engine to start builds it again."""
    make_private_folder(folder)
    (folder / "REBUILD").touch()


def unmark_for_rebuild(folder: Path) -> None:
    (folder / "REBUILD").unlink()


def is_marked_for_rebuild(folder: Path) -> bool:
    return (folder / "REBUILD").exists()


class CrawlDirectory:
    """Owns the directory's lock. Any thread may read the paths; one thread at a time may lock or unlock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.crawldb = path / "crawldb"
        self.linkdb = path / "linkdb"
        self.segments = path / "segments"
        self.indexes = path / "indexes"
        self.public_index = path / "public-index"
        self.vectors = path / "vectors"
        self.set_aside = path / "set-aside"  # Data that no longer counts, kept in case a person wants it.
        self.format_file = path / "FORMAT"
        self._lock: int | None = None

    def check(self, may_create: bool = False) -> bool:
        """Whether there is a crawl here. Raises unless there is one, or one may be made."""
        try:
            text = self.format_file.read_text(errors="replace")
        except (FileNotFoundError, NotADirectoryError):
            self._check_vacant(may_create)
            return False
        except OSError as error:
            raise CrawlerdError(f"cannot read {self.path}: {error.strerror}; try it as the owner") from None
        version = text.strip().removeprefix(_FORMAT_LINE)
        if not text.startswith(_FORMAT_LINE) or not version.isdigit():
            raise UsageError(f"{self.path} is not a crawl directory: its FORMAT file is not crawlerd's")
        if int(version) > FORMAT:
            raise CrawlerdError(
                f"{self.path} has format {version}, and this crawlerd reads {FORMAT}; upgrade it"
            )
        return True

    def _check_vacant(self, may_create: bool) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise UsageError(f"{self.path} is not a directory")
        if self.crawldb.exists() and self.segments.exists():
            raise CrawlerdError(
                f"{self.path} has no FORMAT file; if it is not an unfinished backup, restore that file"
            )
        if not may_create:
            raise CrawlerdError(
                f"no crawl in {self.path}; start one with `crawlerd crawl URL`, or give --dir"
            )
        names = set(os.listdir(self.path)) if self.path.exists() else set()
        if "lock" in names:
            names -= _LEFT_BY_AN_INTERRUPTED_START
        if "crawlerd.toml" in names:  # The settings may name other files that lie beside them.
            names = {name for name in names if not (self.path / name).is_file()}
        # Hidden files and seed lists are allowed too.
        if others := sorted(n for n in names - _MAY_PRECEDE_A_CRAWL if not n.startswith((".", "seeds"))):
            raise UsageError(
                f"{self.path} is not a crawl directory, and holds {others[0]}; give an empty or new --dir"
            )

    def has_earlier_format(self) -> bool:
        earlier = [f"{_FORMAT_LINE}{number}".encode() for number in range(1, FORMAT)]
        return self.format_file.is_file() and self.format_file.read_bytes().strip() in earlier

    def mark_present_format(self) -> None:
        """Call this before writing to the crawl, which earlier releases then refuse to open."""
        if self.has_earlier_format():
            self.mark_created()
            self.restore_ownership()

    def mark_created(self) -> None:
        write_atomically(self.format_file, f"{_FORMAT_LINE}{FORMAT}\n".encode())
        sync_directory(self.path.resolve().parent)

    def lock(self, wait_s: float = LOCK_WAIT_S) -> None:
        """Make the directory if need be, and take its lock. The kernel drops the lock when its holder dies."""
        try:
            make_private_folder(self.path)
            if os.geteuid() not in (0, self.path.stat().st_uid) and self.format_file.exists():
                raise CrawlerdError(f"{self.path} belongs to {self.path.owner()}; run this as that user")
            descriptor = os.open(self.path / "lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644)
        except OSError as error:
            raise CrawlerdError(f"cannot use {self.path}: {error.strerror}") from None
        give_up = time.monotonic() + wait_s
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= give_up:
                    holder = os.read(descriptor, 200).decode(errors="replace").strip() or "another process"
                    os.close(descriptor)
                    raise Locked(f"{self.path} is in use by {holder}") from None
                time.sleep(0.05)
        self._lock = descriptor
        command = " ".join([Path(sys.argv[0]).name.replace("__main__.py", "crawlerd"), *sys.argv[1:2]])
        with suppress(OSError):  # A full disk must not keep readers out.
            os.pwrite(descriptor, f"process {os.getpid()} ({command})".ljust(199).encode()[:199] + b"\n", 0)
            os.fchmod(descriptor, 0o644)  # Whatever the umask, members of control.group can test the lock.
        # The user may have made the folder, or an earlier release, which followed the umask.
        for folder in (self.path, *self._stores()):
            if folder.stat().st_mode & stat.S_IRWXO:
                self._make_private(folder)

    @contextmanager
    def locked(self, wait_s: float = LOCK_WAIT_S) -> Iterator[None]:
        self.lock(wait_s)
        try:
            yield
        finally:
            self.unlock()

    def admit_group(self, gid: int | None) -> None:
        """Let the members of `control.group` pass through to the socket, and keep them out of the stores."""
        if gid is None:
            return
        for folder in self._stores():
            if folder.stat().st_gid == gid:
                self._make_private(folder)
        found = self.path.stat()
        mode = stat.S_IMODE(found.st_mode)
        if found.st_gid != gid:
            mode &= ~stat.S_IRWXG  # What another group was allowed does not pass to this one.
            os.chown(self.path, -1, gid)
        if not mode & stat.S_IXGRP:
            self.path.chmod(mode | stat.S_IXGRP)

    def _stores(self) -> list[Path]:
        """The folders here that hold what was crawled."""
        folders = [
            self.crawldb,
            self.linkdb,
            self.segments,
            self.indexes,
            self.public_index,
            self.vectors,
            self.set_aside,
        ]
        return [folder for folder in (*folders, *self.path.glob("shards-*")) if folder.is_dir()]

    def _make_private(self, folder: Path) -> None:
        """A store may be a link to another disk. Under sudo, such a link must not lead root to others' folders."""
        try:
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            try:
                if os.fstat(descriptor).st_uid != self.path.stat().st_uid:
                    raise PermissionError(0, "it has another owner than the crawl")
                os.fchmod(descriptor, 0o700)
            finally:
                os.close(descriptor)
        except OSError as error:
            log.warning("%s cannot be closed to other users: %s", folder, error.strerror)

    def is_locked(self) -> bool:
        try:
            with (self.path / "lock").open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except (FileNotFoundError, NotADirectoryError):
            return False
        return False

    def unlock(self) -> None:
        if self._lock is not None:
            self.restore_ownership()
            os.close(self._lock)
            self._lock = None

    def restore_ownership(self) -> None:
        """After `sudo crawlerd ...`, give whatever root made here to the directory's owner."""
        owner = self.path.stat()
        if os.geteuid() != 0 or owner.st_uid == 0:
            return
        for _, folders, files, parent in os.fwalk(self.path):
            for name in folders + files:
                with suppress(FileNotFoundError):
                    found = os.stat(name, dir_fd=parent, follow_symlinks=False)
                    # A file with a second hard link may be one of root's own, from outside the crawl.
                    made_by_crawlerd = name != "crawlerd.toml" and (name in folders or found.st_nlink == 1)
                    if found.st_uid == 0 and made_by_crawlerd:
                        os.chown(name, owner.st_uid, owner.st_gid, dir_fd=parent, follow_symlinks=False)

    @contextmanager
    def socket_address(self) -> Iterator[str]:
        """A name for `control.sock` that fits in the 108 bytes of a socket address."""
        path = str(self.path / "control.sock")
        if len(os.fsencode(path)) < 100:
            yield path
            return
        descriptor = os.open(self.path, os.O_PATH | os.O_DIRECTORY)
        try:
            yield f"/proc/self/fd/{descriptor}/control.sock"
        finally:
            os.close(descriptor)
