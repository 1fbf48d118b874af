"""Power cuts: a copy of the crawl directory at each step, less whatever had not been synced."""

import os
import shutil
from pathlib import Path

from crawlerd.search.indexing.embedded import EmbeddedWriter
from crawlerd.store import store as store_module


class _Batch:
    def __init__(self, level, power, path, options):
        self._sync = options.get("sync", False) and path.name not in power.left_out
        self._batch, self._power, self._path = level.write_batch(transaction=True), power, path
        self.put, self.delete = self._batch.put, self._batch.delete

    def write(self):
        self._batch.write()
        self._power.cut(f"{self._path.name} written")
        if self._sync:
            self._power.synced_logs(self._path)

    def __enter__(self):
        return self

    def __exit__(self, kind, *error):
        if kind is None:
            self.write()


class _Level:
    def __init__(self, level, power, path):
        self._level, self._power, self._path = level, power, path

    def __getattr__(self, name):
        return getattr(self._level, name)

    def write_batch(self, **options):
        return _Batch(self._level, self._power, self._path, options)


class Power:
    """Watches one directory. `left_out` names syncs that are to have no effect, to show that the test needs them."""

    def __init__(self, directory, images, rng, monkeypatch, left_out=()):
        self.directory, self.rng, self.left_out = directory, rng, left_out
        self.images = []
        self.acknowledged = None
        self._root = images
        self._sizes = {}
        self._names = {}
        self._on = False
        open_level, commit = store_module.open_level, EmbeddedWriter.commit

        def watched_level(path, *arguments, **options):
            level = open_level(path, *arguments, **options)
            return _Level(level, self, path) if path.parent == directory else level

        def watched_commit(writer, cursor):
            commit(writer, cursor)
            self.cut("index committed")

        monkeypatch.setattr(store_module, "open_level", watched_level)
        monkeypatch.setattr(EmbeddedWriter, "commit", watched_commit)
        monkeypatch.setattr(os, "fdatasync", self._sync)
        monkeypatch.setattr(os, "fsync", self._sync)

    def start(self):
        self.synced_logs(self.directory / "crawldb")
        self.synced_logs(self.directory / "linkdb")
        self._first_count = (self.directory / "COMMITTED").read_bytes()
        self._on = True

    def stop(self):
        self._on = False

    def synced_logs(self, folder):
        self._sizes |= {path: path.stat().st_size for path in folder.glob("*.log")}

    def _sync(self, descriptor):
        path = Path(os.readlink(f"/proc/self/fd/{descriptor}"))
        if path.is_dir():
            if "folders" not in self.left_out:
                self._names[path] = set(os.listdir(path))
            return
        if path.parent.name in ("content", "crawl_fetch") or self.rng.random() < 0.2:
            self.cut(f"{path.parent.name} written")
        if "segments" not in self.left_out:
            self._sizes[path] = path.stat().st_size

    def cut(self, step):
        if not self._on:
            return
        image = self._root / str(len(self.images))
        for _ in range(20):  # tantivy merges in the background, and a real power cut would be instant.
            meta = (self.directory / "indexes" / "meta.json").read_bytes()
            shutil.rmtree(image, ignore_errors=True)
            try:
                shutil.copytree(self.directory, image)
            except shutil.Error:
                continue
            if meta == (self.directory / "indexes" / "meta.json").read_bytes():
                break
        for path in [*self.directory.glob("*db/*.log"), *self.directory.glob("segments/*/*/*")]:
            synced, size = self._sizes.get(path, 0), path.stat().st_size
            kept = self.rng.choice([synced, synced, size, self.rng.randint(synced, size)])
            os.truncate(image / path.relative_to(self.directory), kept)
            if path.suffix != ".log" and self.rng.random() < 0.3:  # The length got there, but not the data.
                os.truncate(image / path.relative_to(self.directory), size)
        for path in sorted(self.directory.glob("segments/**/*"), reverse=True):
            if path.name not in self._names.get(path.parent, ()):
                copy = image / path.relative_to(self.directory)
                shutil.rmtree(copy) if copy.is_dir() else copy.unlink()
        # The count of commits is not synced: it may be current, old, torn or missing.
        count_file = image / "COMMITTED"
        now = count_file.read_bytes()
        count_file.write_bytes(self.rng.choice([now, now, self._first_count, b"9" + now[1:], bytes(30), b""]))
        self.images.append((step, image, self.acknowledged))
