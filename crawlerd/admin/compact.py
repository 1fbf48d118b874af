"""Rewriting segments: without superseded versions, without purged URLs, or without damage.

A segment is copied in slices to a new one, and each slice's commit also moves its records' refs.
The old one is deleted only when no record points into it. Segments are taken newest first, and a
revisit record always points back, so it is gone before the version that it refers to.
"""

import logging
import shutil
import time
from collections.abc import Iterator

from msgspec.structs import replace

from crawlerd.admin.segment_copy import PAGE_PARTS, Mover, is_latest
from crawlerd.config import MIB
from crawlerd.model import NOWHERE, CrawlDatum, Outcome, Page, Part, Ref, Result, Seed
from crawlerd.store.crawldb import Compaction
from crawlerd.store.lines import GenerateLine
from crawlerd.store.segments import SegmentInfo, SegmentWriter, frame
from crawlerd.update.rescan import SLICE_S
from crawlerd.update.updater import Updater
from crawlerd.urls.parts import host_of

log = logging.getLogger(__name__)
_GROWTH_BEFORE_PASS = 1.5  # So that a byte is rewritten about twice at most, however long it stays.
_MIN_BYTES_FOR_PASS = MIB


class Compactor:
    def __init__(self, updater: Updater) -> None:
        self._updater, self._tx, self._reader = updater, updater.tx, updater.tx.reader
        self.waiting_for_room = False

    def begin(self, keep_versions: int | None) -> None:
        """A pass over every segment. With no `keep_versions`, it drops only what has been purged."""
        running = self._tx.meta.compaction
        names = self._tx.seal()
        if running is None:
            self._tx.meta.compaction = Compaction(names, keep_versions, self._updater.now())
        else:  # The one in hand is finished as it was begun, and then taken again.
            running.todo, running.again = names, running.source is not None
            running.keep_versions = keep_versions or running.keep_versions

    def step(self) -> bool:
        """One slice. Returns whether there was anything to do."""
        meta = self._tx.meta
        if meta.doomed and not self._tx.store.views:
            self._tx.delete_doomed()
            self._updater.commit()
        if meta.compaction is None and not self._begin_if_needed():
            return False
        plan = meta.compaction
        assert plan is not None
        if plan.source is None:
            self._next_segment(plan)
        elif plan.target is None:
            self._look(plan, self._tx.segments[plan.source])
        elif self._has_room(self._tx.segments[plan.source], plan):
            self._copy(plan, self._tx.segments[plan.source])
        self._updater.commit()
        return not self.waiting_for_room

    def _begin_if_needed(self) -> bool:
        meta, keep = self._tx.meta, self._updater.settings.segments.keep_versions
        if meta.damaged:
            self._tx.seal()
            meta.compaction = Compaction(sorted(meta.damaged), None, self._updater.now())
        elif keep and self._size() > max(_MIN_BYTES_FOR_PASS, _GROWTH_BEFORE_PASS * meta.compacted_bytes):
            self.begin(keep)
        return meta.compaction is not None

    def _size(self) -> int:
        return sum(sum(info.lengths.values()) for info in self._tx.segments.values())

    def _has_room(self, source: SegmentInfo, plan: Compaction) -> bool:
        left = sum(source.lengths.values()) * (1 - plan.offset / max(1, source.lengths[Part.CRAWL_FETCH]))
        self.waiting_for_room = shutil.disk_usage(self._reader.root).free < min(left, 16 * MIB) + MIB
        return not self.waiting_for_room

    def _next_segment(self, plan: Compaction) -> None:
        meta = self._tx.meta
        plan.todo = [name for name in plan.todo if name in self._tx.segments]
        if plan.todo:
            plan.source, plan.part, plan.offset = plan.todo.pop(), Part.CRAWL_FETCH, 0
            return
        meta.damaged = [name for name in meta.damaged if name in self._tx.segments]
        meta.compacted_bytes = self._size() if plan.keep_versions else meta.compacted_bytes
        meta.compaction = None

    def _frames(self, plan: Compaction, source: SegmentInfo) -> Iterator[Ref | None]:
        """The next slice of `crawl_fetch` and then of `crawl_generate`; None after the last."""
        deadline = time.monotonic() + SLICE_S
        for ref in self._reader.frames(
            source, plan.part, plan.offset, lambda error: self._tx.note_damage(source.name)
        ):
            yield ref
            plan.offset = ref.offset + ref.length
            if time.monotonic() > deadline:
                return
        if plan.part is Part.CRAWL_FETCH:
            plan.part, plan.offset = Part.CRAWL_GENERATE, 0
        else:
            yield None

    def _look(self, plan: Compaction, source: SegmentInfo) -> None:
        """Reads the log until it finds a reason to rewrite the segment."""
        for ref in self._frames(plan, source):
            if source.name in self._tx.meta.damaged or (ref is not None and self._drops_any(plan, ref)):
                stamp, _, generation = source.name.partition("-")
                plan.target = f"{stamp}-{int(generation or 0) + 1}"
                plan.part, plan.offset = Part.CRAWL_FETCH, 0
                self._tx.rewriting(plan.target, source.opened_at)
                return
            if ref is None:
                plan.source, plan.again = None, False

    def _drops_any(self, plan: Compaction, ref: Ref) -> bool:
        if plan.part is Part.CRAWL_GENERATE:
            return any(
                line.inject and self._updater.bans.erases(line.url) for line in self._generate_lines(ref)
            )
        return not all(kept for _, kept, _ in self._judged(plan, ref))

    def _generate_lines(self, ref: Ref) -> list[GenerateLine]:
        return self._reader.lines(Part.CRAWL_GENERATE, ref, GenerateLine)

    def _judged(self, plan: Compaction, ref: Ref) -> Iterator[tuple[Outcome, bool, bool]]:
        """Each outcome of a frame, whether it stays, and whether it is its URL's latest."""
        outcomes: list[Outcome] = self._reader.lines(Part.CRAWL_FETCH, ref, Outcome)
        last = {outcome.url: outcome for outcome in outcomes}
        for outcome in outcomes:
            datum = self._tx.get(outcome.url)
            latest = is_latest(datum, ref) and last[outcome.url] is outcome
            if self._updater.bans.erases(outcome.url):
                yield outcome, False, False
            else:
                yield outcome, latest or datum is None or self._is_needed(plan, outcome, datum), latest

    def _is_needed(self, plan: Compaction, outcome: Outcome, datum: CrawlDatum) -> bool:
        if (
            not plan.keep_versions
            or outcome.at == datum.fetched_at
            or _holds(outcome, datum.page, datum.response)
        ):
            return True
        if outcome.page is None or outcome.page.content == NOWHERE:
            return False
        # A version that was the present one when the pass began may have revisits that the pass has not seen.
        newest = [at for at in datum.versions if at <= plan.began_at][-plan.keep_versions :]
        if not newest or outcome.at >= newest[0]:
            return True
        turning = self._tx.host(host_of(outcome.url)).turning
        return bool(turning and any(_holds(outcome, page, None) for _, page in turning.believed))

    def _copy(self, plan: Compaction, source: SegmentInfo) -> None:
        assert plan.target is not None
        target = self._tx.rewriting(plan.target, source.opened_at)
        if plan.salvage_after is not None:
            self._salvage(plan, source, target)
            return
        for ref in self._frames(plan, source):
            if ref is None and source.name in self._tx.meta.damaged:
                plan.salvage_after = ""
                target.append(
                    Part.CRAWL_GENERATE,
                    frame(GenerateLine("", source.opened_at, ban=ban) for ban in self._updater.bans.all),
                )
            elif ref is None:
                self._finish(plan, source, target)
            elif plan.part is Part.CRAWL_FETCH:
                self._copy_visits(plan, ref, target)
            else:
                lines = [
                    line
                    for line in self._generate_lines(ref)
                    if line.ban or (line.inject and not self._updater.bans.erases(line.url))
                ]
                if lines:
                    target.append(Part.CRAWL_GENERATE, frame(lines))

    def _salvage(self, plan: Compaction, source: SegmentInfo, target: SegmentWriter) -> None:
        """The damage may lie in the log alone. So seeds and sound pages are logged anew, from their records."""
        mover = Mover(self._reader, self._tx, target)
        deadline, seeds, saved = time.monotonic() + SLICE_S, [], []
        for url, datum in self._tx.store.crawldb.items(plan.salvage_after or ""):
            if datum.seed:
                seed = Seed(
                    url, None, datum.seed_interval_s, datum.fixed_interval, datum.max_depth, datum.metadata
                )
                seeds.append(GenerateLine(url, source.opened_at, inject="keep", seed=seed))
            if (outcome := _line_for(url, datum, source.name)) and mover.move_frames(outcome):
                saved.append(
                    (outcome, GenerateLine(url, outcome.at, depth=datum.depth, metadata=datum.metadata))
                )
            plan.salvage_after = url
            if time.monotonic() > deadline:
                break
        else:
            plan.salvage_after = None
        if seeds:
            target.append(Part.CRAWL_GENERATE, frame(seeds))
        if saved:
            mover.log([outcome for outcome, _ in saved], [line for _, line in saved], [])
        if plan.salvage_after is None:
            self._finish(plan, source, target)

    def _copy_visits(self, plan: Compaction, ref: Ref, target: SegmentWriter) -> None:
        kept = [(outcome, latest) for outcome, stays, latest in self._judged(plan, ref) if stays]
        if not Mover(self._reader, self._tx, target).move_visits(kept):
            self._tx.note_damage(ref.segment)

    def _finish(self, plan: Compaction, source: SegmentInfo, target: SegmentWriter) -> None:
        meta = self._tx.meta
        meta.visits_dropped += source.visits - target.info.visits
        if source.name in meta.damaged:
            log.warning(
                "segment %s was damaged; the pages that it has lost will be fetched again", source.name
            )
            meta.damaged.remove(source.name)
            meta.worth_keeping.append(source.name)
            self._updater.ask_review(full=False)
        self._tx.replace_segment(source.name, target)
        if plan.again:
            plan.todo = sorted({*plan.todo, target.info.name})
        plan.source, plan.target, plan.again = None, None, False


def _line_for(url: str, datum: CrawlDatum, segment: str) -> Outcome | None:
    """A line that owns whatever frames of a record's page lie in this segment."""
    if datum.page is None:
        return None
    elsewhere = {part.value: NOWHERE for part in PAGE_PARTS if getattr(datum.page, part).segment != segment}
    if len(elsewhere) == len(PAGE_PARTS):
        return None
    page = replace(datum.page, **elsewhere)
    response, ended_as = (
        None if page.content == NOWHERE else page.content,
        None if datum.live else datum.status,
    )
    return Outcome(url, Result.FETCHED, page.fetched_at, 200, response=response, page=page, ended_as=ended_as)


def _holds(outcome: Outcome, page: Page | None, response: Ref | None) -> bool:
    """Whether the line owns a frame of this page, or this response."""
    if outcome.response is not None and outcome.response in (response, page and page.content):
        return True
    return bool(page and outcome.page and outcome.page.parse_data == page.parse_data)
