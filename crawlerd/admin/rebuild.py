"""A crawldb from the segments alone: their log goes through the reducer again."""

import dataclasses
import heapq
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from msgspec.structs import replace

from crawlerd.admin.importing import admit_imported
from crawlerd.admin.purge import set_ban
from crawlerd.cluster.receiver import carry, exchange
from crawlerd.errors import CrawlerdError, DamageError
from crawlerd.model import NOWHERE, CrawlDatum, Outcome, Parse, Part, Ref, Result, Slot, Visit
from crawlerd.plugin_setup import protocols_by_scheme
from crawlerd.plugins import Context
from crawlerd.results import Injected
from crawlerd.store import keys
from crawlerd.store.crawldb import Meta, Purge, encode
from crawlerd.store.directory import sync_directory
from crawlerd.store.lines import GenerateLine
from crawlerd.store.segments import SegmentInfo, SegmentReader, part_path
from crawlerd.store.store import Store
from crawlerd.update.inject import fetch_next, inject_one
from crawlerd.update.rescan import Rescanner
from crawlerd.update.updater import Updater
from crawlerd.update.visits import Visits, with_stored_frames

log = logging.getLogger(__name__)
_DRAFT = "crawldb.new"


def rebuild_crawldb(
    context: Context, progress: Callable[[str], None], shards: list[Path] | None = None
) -> dict[str, int]:
    """An old crawldb is set aside only when the new one is whole."""
    with ExitStack() as opened:
        updaters = [_begin(context, folder, opened) for folder in shards or [context.directory]]
        _replay_together(updaters, progress)
        for updater in updaters:
            updater.tx.meta.fetching = True  # Nothing says when each host was last asked.
            updater.ask_review(full=bool(updater.bans))
            updater.commit()
            reviewer = Rescanner(updater)
            while updater.bans and reviewer.review_some():  # Or what is excluded would be searchable again.
                progress("taking out what is excluded")
        while shards and exchange(updaters):
            pass
        metas = [_switch(updater.tx.store) for updater in updaters]
    return {
        "urls": sum(sum(meta.by_status.values()) for meta in metas),
        "visits": sum(meta.visits for meta in metas),
        "damaged_segments": sum(len(meta.damaged) for meta in metas),
    }


def _begin(context: Context, folder: Path, opened: ExitStack) -> Updater:
    store = opened.enter_context(Store(folder, new_crawldb=folder / _DRAFT))
    if not (segments := _survey(store.directory.segments)) and store.identity is None:
        raise CrawlerdError(f"there is no segment in {store.directory.segments} to rebuild from")
    for info in segments:
        store.crawldb.level.put(keys.SEGMENT + info.name.encode(), encode(info))
    updater = Updater(store, dataclasses.replace(context, directory=folder), protocols_by_scheme(context))
    opened.enter_context(closing(updater.tx))
    return updater


def _replay_together(updaters: list[Updater], progress: Callable[[str], None]) -> None:
    """Shards take turns by the times in their logs, so that mail arrives before what it led to."""

    def steps(updater: Updater) -> Iterator[float]:
        replays = [_Replay(updater, info, progress) for info in updater.tx.segments.values()]
        for replay in replays:  # Bans first, so that no earlier page brings a purged URL back.
            replay.read_orders()
        for replay in replays:
            for at in replay.steps():
                while updater.post and carry(updater, updaters):
                    pass
                yield at
        while updater.post and carry(updater, updaters):
            pass

    deque(heapq.merge(*map(steps, updaters)), maxlen=0)


def _switch(store: Store) -> Meta:
    directory, meta = store.directory, store.meta()
    store.crawldb.level.close()
    if directory.crawldb.exists():
        directory.set_aside.mkdir(exist_ok=True)
        directory.crawldb.rename(directory.set_aside / f"crawldb-{time.time_ns()}")
    (directory.path / _DRAFT).rename(directory.crawldb)
    sync_directory(directory.path)
    return meta


def _survey(root: Path) -> list[SegmentInfo]:
    """The segments on disk. Of one that was being rewritten, only the original counts."""
    originals: dict[str, str] = {}
    names = [folder.name for folder in root.glob("[0-9]*") if folder.name.replace("-", "").isdigit()]
    for name in sorted(names, key=lambda name: (len(name), name)):
        originals.setdefault(name.partition("-")[0], name)
    infos = []
    for name in sorted(originals.values()):
        paths = {part: part_path(root, name, part) for part in Part}
        lengths = {part: path.stat().st_size if path.exists() else 0 for part, path in paths.items()}
        infos.append(SegmentInfo(name, (root / name).stat().st_mtime, lengths, closed=True))
    return infos


class _Replay:
    def __init__(self, updater: Updater, info: SegmentInfo, progress: Callable[[str], None]) -> None:
        self._updater, self._tx, self._info, self._progress = updater, updater.tx, info, progress
        self._reader: SegmentReader = updater.tx.reader
        self._injects: deque[Ref] = deque()

    def _damaged(self, error: DamageError) -> None:
        log.warning("%s", error)
        self._tx.note_damage(self._info.name)

    def read_orders(self) -> None:
        if not all(self._info.lengths.values()):
            self._damaged(DamageError(f"segment {self._info.name} lacks a part"))
        for ref in self._reader.frames(self._info, Part.CRAWL_GENERATE, on_damage=self._damaged):
            lines = self._reader.lines(Part.CRAWL_GENERATE, ref, GenerateLine)
            for line in lines:
                if line.ban is not None:
                    set_ban(self._updater, line.ban, line.lifted)
            if any(line.inject for line in lines):
                self._injects.append(ref)

    def steps(self) -> Iterator[float]:
        """Before each commit, it yields the time of the original."""
        if "-" in self._info.name:  # A rewritten segment has its injects last, whenever they were made.
            yield from self._inject_before(math.inf)
        for ref in self._reader.frames(self._info, Part.CRAWL_FETCH, on_damage=self._damaged):
            yield from self._visits(ref)
            self._progress(f"segment {self._info.name}: {self._tx.meta.visits:,} visits so far")
        yield from self._inject_before(math.inf)
        self._tx.put_raw(keys.SEGMENT + self._info.name.encode(), encode(self._info))
        self._updater.commit()

    def _is_erased(self, url: str) -> bool:
        """If it is, its purge was cut short, and is taken up again."""
        if erased := self._updater.bans.erases(url):
            self._tx.meta.purge = Purge()
        return erased

    def _inject_before(self, offset: float) -> Iterator[float]:
        while self._injects and self._injects[0].offset < offset:
            lines = self._reader.lines(Part.CRAWL_GENERATE, self._injects.popleft(), GenerateLine)
            yield lines[0].at
            for line in lines:
                self._tx.meta.injects += 1
                tally = Injected(id=self._tx.meta.injects)
                if not line.inject or self._is_erased(line.url):
                    continue
                if line.inject == "freegen":
                    fetch_next(self._updater, line.url, tally, line.at)
                elif line.seed:
                    inject_one(self._updater, line.seed, line.inject, tally, line.at)
            self._updater.commit()

    def _visits(self, ref: Ref) -> Iterator[float]:
        outcomes: list[Outcome] = self._reader.lines(Part.CRAWL_FETCH, ref, Outcome)
        if not outcomes or (logs := outcomes[0].logs) is None:
            return
        yield from self._inject_before(logs[0].offset)
        yield max(outcome.at for outcome in outcomes)
        generated: dict[str, GenerateLine] = {}
        with suppress(DamageError):
            generated = {
                line.url: line for line in self._reader.lines(Part.CRAWL_GENERATE, logs[0], GenerateLine)
            }
        visits = Visits(self._updater)
        for outcome in outcomes:
            self._visit(visits, outcome, generated.get(outcome.url))
            if datum := self._tx.get(outcome.url):
                self._tx.put(outcome.url, datum, replace(datum, visit=Visit(logs[0], ref, logs[1])))
        self._info.visits += len(outcomes)
        self._tx.meta.visits += len(outcomes)
        self._updater.commit()

    def _visit(self, visits: Visits, logged: Outcome, line: GenerateLine | None) -> None:
        updater, url = self._updater, logged.url
        if self._is_erased(url):
            return
        if logged.made_by == "import":
            admit_imported(updater, url, logged.at)
        old = self._tx.get(url)
        if old is None:  # The visit that found it has been compacted away, or comes from robots.txt.
            old = CrawlDatum(depth=line.depth if line else 2)
            old.sitemap_of, old.metadata = (line.sitemap_of, line.metadata or {}) if line else ("", {})
            updater.save(url, None, old)
        if (
            line and line.sets_scope and not old.sets_scope
        ):  # The seed's own visit may come later, or be gone.
            updater.save(url, old, old := replace(old.copy(), sets_scope=True))
        parse: Parse | None = None
        try:
            outcome = with_stored_frames(old, logged)
            if page := outcome.page or (old.page if outcome.result is Result.NOTMODIFIED else None):
                parse = self._reader.parse_data(page)
                for part in (Part.CONTENT, Part.PARSE_TEXT) if logged.page else ():
                    if getattr(logged.page, part) != NOWHERE:
                        self._reader.checked(part, getattr(page, part))
        except DamageError as error:
            if error.segment:
                self._damaged(error)
            return  # It stays as it was before this visit, and so is fetched again in time.
        visits.apply(url, old, outcome, parse, None)
        now = self._tx.get(url)
        if now and now.live and logged.ended_as:  # The failures that used up its grace were compacted away.
            updater.save(url, now, replace(now.copy(), status=logged.ended_as, live=False, slot=Slot.DUE))
