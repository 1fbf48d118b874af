"""A crawldb from the segments alone: their log goes through the reducer again."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from msgspec.structs import replace

from crawlerd.core.update.asset_roles import make_page
from crawlerd.core.update.reducer import Reducer
from crawlerd.core.update.visits import with_stored_frames
from crawlerd.features.webhooks.handover import hand_over_to_draft
from crawlerd.features.wiring import open_reducer
from crawlerd.maintenance.importing import Importer
from crawlerd.model import lifecycle
from crawlerd.model.errors import CrawlerdError, DamageError
from crawlerd.model.records import NOWHERE, CrawlDatum, Outcome, Parse, Part, Ref, Result, Slot, Status, Visit
from crawlerd.model.results import Injected
from crawlerd.plugins.loading import Context
from crawlerd.store.crawldb import Meta, Purge
from crawlerd.store.directory import sync_directory
from crawlerd.store.earlier_versions import mark_all_found
from crawlerd.store.lines import GenerateLine
from crawlerd.store.segments import SegmentInfo, part_path
from crawlerd.store.store import Store
from crawlerd.store.tables import SEGMENTS

log = logging.getLogger(__name__)
_DRAFT = "crawldb.new"

Progress = Callable[[str], None]


def rebuild_crawldb(context: Context, progress: Progress) -> dict[str, int]:
    """The old crawldb is set aside only when the new one is whole."""
    began_at = context.now()
    with ExitStack() as opened:
        reducer = open_draft(context, opened)
        if not reducer.tx.segments:
            raise CrawlerdError(f"there is no segment in {context.directory / 'segments'} to rebuild from")
        for _ in Replay(reducer, progress).steps():
            pass
        return rebuilt_counts([adopt_draft(reducer, began_at)])


def open_draft(context: Context, opened: ExitStack) -> Reducer:
    """A reducer on a new crawldb, which knows only which segments there are."""
    store = opened.enter_context(Store(context.directory, new_crawldb=context.directory / _DRAFT))
    for info in _segments_on_disk(store.directory.segments):
        store.crawldb.level.put(SEGMENTS.key(info.name), SEGMENTS.encode(info))
    return opened.enter_context(closing(open_reducer(store, context)))


def adopt_draft(draft: Reducer, began_at: float) -> Meta:
    hand_over_to_draft(draft, began_at)
    store = draft.store
    directory = store.directory
    meta = store.meta()
    store.crawldb.level.close()
    if directory.crawldb.exists():
        directory.set_aside.mkdir(exist_ok=True)
        directory.crawldb.rename(directory.set_aside / f"crawldb-{time.time_ns()}")
    (directory.path / _DRAFT).rename(directory.crawldb)
    sync_directory(directory.path)
    return meta


def rebuilt_counts(metas: list[Meta]) -> dict[str, int]:
    return {
        "urls": sum(sum(meta.by_status.values()) for meta in metas),
        "visits": sum(meta.visits for meta in metas),
        "damaged_segments": sum(len(meta.damaged) for meta in metas),
    }


def _segments_on_disk(root: Path) -> list[SegmentInfo]:
    """Of a segment that was being rewritten, only the original counts."""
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


class Replay:
    """Plays the log of every segment into an empty crawldb. It alone uses that crawldb's reducer, on one thread."""

    def __init__(self, reducer: Reducer, progress: Progress) -> None:
        self._tx = reducer.tx
        self._meta = reducer.meta
        self._reader = reducer.tx.reader
        self._records = reducer.records
        self._policy = reducer.policy
        self._admission = reducer.admission
        self._injector = reducer.injector
        self._visits = reducer.visits
        self._rescanner = reducer.rescanner
        self._progress = progress
        self._removed_seeds: set[str] = set()  # Those that were not injected again afterwards.
        context = reducer.context
        self._importer = Importer(
            self._meta,
            self._records,
            self._visits,
            self._policy,
            reducer.chain,
            context.settings,
            context.now,
        )

    def steps(self) -> Iterator[float]:
        """Before each commit, it yields the time of the original commit. After the last it yields infinity."""
        segments = list(self._tx.segments.values())
        # All bans are read first, so that no earlier page brings a purged URL back.
        injects = [self._read_bans(info) for info in segments]
        for info, own_injects in zip(segments, injects, strict=True):
            yield from self._replay_segment(info, own_injects)
        yield math.inf
        # Nothing says when each host was last asked, so the next run waits as after a crash.
        self._meta.is_fetching = True
        mark_all_found(self._tx)
        keeps_some_out = bool(self._policy.bans or self._removed_seeds)
        self._meta.request_rescan(full=keeps_some_out)
        self._records.commit()
        # Apply the exclusions now, or the excluded pages would be searchable again.
        while keeps_some_out and self._rescanner.rescan_some():
            self._records.commit()
            self._progress("taking out what is excluded")

    def _note_damage(self, segment: str, error: DamageError) -> None:
        log.warning("%s", error)
        self._tx.note_damage(segment)

    def _frames(self, info: SegmentInfo, part: Part) -> Iterator[Ref]:
        return self._reader.frames(info, part, on_damage=lambda error: self._note_damage(info.name, error))

    def _read_bans(self, info: SegmentInfo) -> deque[Ref]:
        """Apply the segment's bans, and note its removed seeds. Returns its frames that hold injects."""
        if not all(info.lengths.values()):
            self._note_damage(info.name, DamageError(f"segment {info.name} lacks a part"))
        injects: deque[Ref] = deque()
        for ref in self._frames(info, Part.CRAWL_GENERATE):
            lines = self._reader.lines(Part.CRAWL_GENERATE, ref, GenerateLine)
            if bans := [line.ban for line in lines if line.ban]:
                self._admission.set_bans(bans, lifted=any(line.lifted for line in lines))
            if any(line.inject for line in lines):
                injects.append(ref)
            for line in lines:
                if line.inject == "remove":
                    self._removed_seeds.add(line.url)
                elif line.seed:
                    self._removed_seeds.discard(line.url)
        return injects

    def _replay_segment(self, info: SegmentInfo, injects: deque[Ref]) -> Iterator[float]:
        if "-" in info.name:  # A rewritten segment has its injects last, whenever they were made.
            yield from self._inject_before(math.inf, injects)
        for ref in self._frames(info, Part.CRAWL_FETCH):
            outcomes: list[Outcome] = self._reader.lines(Part.CRAWL_FETCH, ref, Outcome)
            if outcomes and (logs := outcomes[0].logs):
                yield from self._inject_before(logs[0].offset, injects)
                yield max(outcome.at for outcome in outcomes)
                self._replay_commit(info, outcomes, Visit(logs[0], ref, logs[1]))
            self._progress(f"segment {info.name}: {self._meta.visits:,} visits so far")
        yield from self._inject_before(math.inf, injects)
        SEGMENTS.put(self._tx, info.name, info)
        self._records.commit()

    def _is_erased(self, url: str) -> bool:
        """A purged URL that is still in the log shows that its purge was cut short, so that is begun again."""
        if erased := self._policy.erases(url):
            self._meta.purge = Purge()
        return erased

    def _inject_before(self, offset: float, injects: deque[Ref]) -> Iterator[float]:
        while injects and injects[0].offset < offset:
            lines = self._reader.lines(Part.CRAWL_GENERATE, injects.popleft(), GenerateLine)
            yield lines[0].at
            for line in lines:
                tally = Injected(id=self._injector.new_inject_id())
                if not line.inject or self._is_erased(line.url):
                    continue
                if line.inject == "freegen":
                    self._injector.fetch_next(line.url, tally, line.at)
                elif line.url in self._removed_seeds:  # Its site is never taken into the scope.
                    self._admission.grant(line.url)
                elif line.seed and line.inject != "remove":
                    self._injector.inject_one(line.seed, line.inject, tally, line.at)
            self._records.commit()

    def _replay_commit(self, info: SegmentInfo, outcomes: list[Outcome], visit: Visit) -> None:
        generated: dict[str, GenerateLine] = {}
        with suppress(DamageError):
            lines = self._reader.lines(Part.CRAWL_GENERATE, visit.crawl_generate, GenerateLine)
            generated = {line.url: line for line in lines}
        for outcome in outcomes:
            if not self._is_erased(outcome.url):
                self._replay_visit(info, outcome, generated.get(outcome.url))
            if datum := self._tx.get(outcome.url):
                self._tx.put(outcome.url, datum, replace(datum, visit=visit))
        info.visits += len(outcomes)
        self._meta.visits += len(outcomes)
        self._records.commit()

    def _replay_visit(self, info: SegmentInfo, logged: Outcome, line: GenerateLine | None) -> None:
        url = logged.url
        if logged.made_by == "import":
            self._importer.admit(url, logged.at, is_asset=logged.role == "asset")
        old = self._record_before(url, line)
        try:
            outcome = with_stored_frames(old, logged)
            parse = self._checked_parse(old, logged, outcome)
        except DamageError as error:
            if error.segment:
                self._note_damage(info.name, error)
            return  # The record stays as it was before this visit, and so is fetched again in time.
        after = self._visits.replay(url, old, outcome, parse)
        if after.live and logged.ended_as:  # The failures that used up the page's grace were compacted away.
            datum = after.copy()
            status = logged.ended_as if lifecycle.is_legal(logged.ended_as, Slot.DUE, False) else Status.GONE
            lifecycle.drop_page(datum, status, datum.moved_to)
            lifecycle.schedule(datum, datum.due_at)
            self._records.save(url, after, datum)

    def _record_before(self, url: str, line: GenerateLine | None) -> CrawlDatum:
        """The record that a visit found, filled in from its line in `crawl_generate` where the log lacks its past."""
        old = self._records.get(url)
        if old is None:  # The visit that found the URL has been compacted away, or robots.txt named it.
            old = CrawlDatum(depth=2)
            if line:
                old = CrawlDatum(depth=line.depth, sitemap_of=line.sitemap_of, metadata=line.metadata or {})
                old.is_asset = line.is_asset
                old.is_guess = line.is_guess
            self._records.save(url, None, old)
        if line and (line.needed_by or old.is_asset):
            old = self._with_role(url, old, line)
        # The seed's own visit may come later, or be gone.
        if line and line.sets_scope and not old.sets_scope and url not in self._removed_seeds:
            self._admission.follow_moved_seed(url)
            datum = replace(old.copy(), sets_scope=True)
            self._records.save(url, old, datum)
            return datum
        return old

    def _with_role(self, url: str, old: CrawlDatum, line: GenerateLine) -> CrawlDatum:
        """The visits that gave the URL its roles may come later, or be gone."""
        datum = old.copy()
        if old.is_asset and not line.is_asset:
            make_page(datum, line.at)
            datum.depth = line.depth
        if line.needed_by:
            datum.needed_by = line.needed_by
            datum.needed_at = line.at
        self._records.save(url, old, datum)
        return datum

    def _checked_parse(self, old: CrawlDatum, logged: Outcome, outcome: Outcome) -> Parse | None:
        """The parse of the page that the visit gave, if any. Raises DamageError if a frame of that page is damaged."""
        page = outcome.page
        if page is None and outcome.result is Result.NOTMODIFIED:
            page = old.page
        if page is None:
            return None
        parse = self._reader.parse_data(page)
        if logged.page and logged.page.content != NOWHERE:
            self._reader.checked(Part.CONTENT, page.content)
        if logged.page and logged.page.parse_text != NOWHERE:
            self._reader.checked(Part.PARSE_TEXT, page.parse_text)
        return parse
