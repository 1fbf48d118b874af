"""Rewriting segments: without superseded versions, without purged URLs, or without damage.

A segment is copied in slices to a new one, and each slice's commit also moves its records' refs.
The old segment is deleted only when no record points into it. Segments are taken newest first, and a
revisit record always points back in time, so it is dropped before the version that it refers to.

Small neighbours are copied into one new segment, oldest first, and are replaced together. The new one is named
after the newest of them. So a rebuild ignores it for as long as that original exists, and no name is used twice.
"""

import logging
import shutil
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from crawlerd.maintenance.segment_copy import PAGE_PARTS, SegmentCopier, is_latest
from crawlerd.model.records import NOWHERE, CrawlDatum, Outcome, Page, Part, Ref, Result, Seed
from crawlerd.plugins.urls.policy import UrlPolicy
from crawlerd.settings.schema import MIB, Segments
from crawlerd.store import versions
from crawlerd.store.crawldb import Compaction
from crawlerd.store.earlier_versions import has_found_all
from crawlerd.store.lines import GenerateLine
from crawlerd.store.segments import SegmentInfo, SegmentWriter, frame
from crawlerd.store.store import Store
from crawlerd.store.transaction import Transaction
from crawlerd.util.slices import run_slice

log = logging.getLogger(__name__)
_GROWTH_BEFORE_PASS = 1.5  # With this, a byte is rewritten about twice at most, however long it stays.
_MIN_BYTES_FOR_PASS = MIB
_SEGMENT_OVERHEAD_BYTES = 13 * 4096  # Each of a segment's seven folders and six files takes a block.
_MAX_MERGED_BYTES = 64 * MIB  # Merging larger segments would cost much copying, and save few files.


class _Judged(NamedTuple):
    outcome: Outcome
    stays: bool
    is_latest: bool  # Whether it is the latest visit of its URL.


class _VisitedUrl(Struct, gc=False):
    """All that a purge needs of a line of `crawl_fetch`, to tell whether the segment has one of its pages."""

    url: str


class Compactor:
    """Carries out `Meta.compaction`. The caller commits after `begin` and after each `step`. For the update thread."""

    def __init__(
        self,
        store: Store,
        tx: Transaction,
        policy: UrlPolicy,
        settings: Segments,
        now: Callable[[], float],
        is_awaited: Callable[[str], bool],
    ) -> None:
        """A URL that `is_awaited` keeps its versions, because a follower has yet to tell of their changes."""
        self._is_awaited = is_awaited
        self.waiting_for_room = False
        self._crawldb = store.crawldb
        self._views = store.views
        self._tx = tx
        self._meta = tx.meta
        self._reader = tx.reader
        self._policy = policy
        self._keep_versions = settings.keep_versions
        self._max_merged_bytes = min(settings.max_bytes, _MAX_MERGED_BYTES)
        self._now = now
        self._newest_body_at: dict[str, float] = {}  # By URL. See `_is_recent_body`.

    def begin(self, keep_versions: int | None) -> None:
        """A pass over every segment. With no `keep_versions`, it drops only what has been purged."""
        running = self._meta.compaction
        names = self._tx.seal()
        if running is None:
            self._meta.compaction = Compaction(names, keep_versions, self._now())
            return
        running.todo = names  # A copy that is under way is among them, so it is taken again once it is whole.
        if running.target is None:
            # A copy that began later would not be among them, and its neighbours would be merged across it.
            running.source = None
        running.keep_versions = keep_versions or running.keep_versions

    def step(self) -> bool:
        """One slice. Returns whether there was anything to do."""
        meta = self._meta
        if meta.replaced_segments and not self._views:
            self._tx.delete_replaced_segments()
        if meta.compaction is None:
            self._begin_if_needed()
        plan = meta.compaction
        if plan is None:
            return False
        if plan.source is None:
            self._next_segment(plan)
        elif plan.target is None:
            run_slice(self._look_for_reason(plan, self._tx.segments[plan.source]))
        elif self._has_room(plan, self._tx.segments[plan.source]):
            self._copy(plan, self._tx.segments[plan.source], plan.target)
        return not self.waiting_for_room

    def _begin_if_needed(self) -> None:
        meta = self._meta
        size_for_pass = max(_MIN_BYTES_FOR_PASS, _GROWTH_BEFORE_PASS * meta.compacted_bytes)
        if meta.damaged:
            self._tx.seal()
            meta.compaction = Compaction(sorted(meta.damaged), None, self._now())
        elif self._keep_versions and self._disk_bytes() > size_for_pass:
            self.begin(self._keep_versions)

    def segment_bytes(self) -> int:
        return sum(info.size for info in self._tx.segments.values())

    def _disk_bytes(self) -> int:
        return self.segment_bytes() + _SEGMENT_OVERHEAD_BYTES * len(self._tx.segments)

    def _has_room(self, plan: Compaction, source: SegmentInfo) -> bool:
        share_done = plan.offset / max(1, source.lengths[Part.CRAWL_FETCH])
        left = source.size * (1 - share_done)
        self.waiting_for_room = shutil.disk_usage(self._reader.root).free < min(left, 16 * MIB) + MIB
        return not self.waiting_for_room

    def _next_segment(self, plan: Compaction) -> None:
        meta = self._meta
        plan.todo = [name for name in plan.todo if name in self._tx.segments]
        if plan.todo:
            plan.source, *plan.to_copy = self._take_neighbours(plan)
            _start_part(plan, Part.CRAWL_FETCH)
            if plan.to_copy:
                self._open_target(plan, plan.to_copy[-1])
            return
        meta.damaged = [name for name in meta.damaged if name in self._tx.segments]
        if plan.keep_versions:
            meta.compacted_bytes = self._disk_bytes()
        meta.compaction = None
        self._newest_body_at.clear()

    def _take_neighbours(self, plan: Compaction) -> list[str]:
        """The newest segment that is left, and those before it that fit into one with it. The oldest comes first."""
        names = [plan.todo.pop()]
        # A purge or a repair rewrites no more than it must. The search for earlier versions keeps its place by name.
        if not (plan.keep_versions and has_found_all(self._tx)):
            return names
        size = self._tx.segments[names[0]].size
        while plan.todo:
            size += self._tx.segments[plan.todo[-1]].size
            if size > self._max_merged_bytes:
                break
            names.append(plan.todo.pop())
        return names[::-1]

    def _frames(self, plan: Compaction, source: SegmentInfo) -> Iterator[Ref]:
        """The frames of `crawl_fetch` and then of `crawl_generate`, from the plan's place on."""
        for ref in self._reader.frames(
            source, plan.part, plan.offset, lambda _: self._tx.note_damage(source.name)
        ):
            plan.offset = ref.offset + ref.length
            yield ref
        if plan.part is Part.CRAWL_FETCH:
            _start_part(plan, Part.CRAWL_GENERATE)
            yield from self._frames(plan, source)

    def _look_for_reason(self, plan: Compaction, source: SegmentInfo) -> Iterator[Ref]:
        """Read the segment's log until it shows a reason to rewrite the segment."""
        for ref in self._frames(plan, source):
            if source.name in self._meta.damaged or self._drops_any(plan, ref):
                break
            yield ref
        else:
            if source.name not in self._meta.damaged:
                plan.source = None
                return
        self._open_target(plan, source.name)

    def _open_target(self, plan: Compaction, newest_source: str) -> None:
        stamp, _, generation = newest_source.partition("-")
        plan.target = f"{stamp}-{int(generation or 0) + 1}"
        _start_part(plan, Part.CRAWL_FETCH)
        self._tx.rewriting(plan.target, self._tx.segments[newest_source].opened_at)

    def _drops_any(self, plan: Compaction, ref: Ref) -> bool:
        if plan.part is Part.CRAWL_GENERATE:
            return any(line.inject and self._policy.erases(line.url) for line in self._generate_lines(ref))
        if not plan.keep_versions:
            visits = self._reader.lines(Part.CRAWL_FETCH, ref, _VisitedUrl)
            return any(self._policy.erases(visit.url) for visit in visits)
        return not all(visit.stays for visit in self._judge_visits(plan, ref))

    def _generate_lines(self, ref: Ref) -> list[GenerateLine]:
        return self._reader.lines(Part.CRAWL_GENERATE, ref, GenerateLine)

    def _judge_visits(self, plan: Compaction, ref: Ref) -> Iterator[_Judged]:
        outcomes: list[Outcome] = self._reader.lines(Part.CRAWL_FETCH, ref, Outcome)
        last = {outcome.url: outcome for outcome in outcomes}
        for outcome in outcomes:
            if self._policy.erases(outcome.url):
                yield _Judged(outcome, stays=False, is_latest=False)
                continue
            datum = self._tx.get(outcome.url)
            latest = is_latest(datum, ref) and last[outcome.url] is outcome
            stays = latest or not plan.keep_versions
            # A URL has no record if it was only tried, to see where a site's redirects lead.
            if datum and plan.keep_versions:
                stays = stays or self._is_needed(outcome, datum, plan.keep_versions, plan.began_at)
                self._trim_history(outcome.url, datum)
            yield _Judged(outcome, stays, latest)

    def _trim_history(self, url: str, datum: CrawlDatum) -> None:
        if len(versions.state_numbers(datum)) <= versions.KEPT_STATES or self._is_awaited(url):
            return
        history = versions.trim(self._tx, url, datum)
        if history != datum.history:
            self._tx.put(url, datum, replace(datum, history=history))

    def _is_needed(self, outcome: Outcome, datum: CrawlDatum, keep_versions: int, began_at: float) -> bool:
        """Whether a visit that is not its URL's latest must stay.

        Versions are counted as of the start of the pass. One that was the present version then may have
        revisit records that the pass has not seen.
        """
        if outcome.at == datum.fetched_at or _owns_frame_of(outcome, datum.page, datum.response):
            return True
        page = outcome.page
        if page is None or page.content == page.parse_data == NOWHERE:
            return False
        if not outcome.held:  # A held answer has never taken effect, so it is no version.
            if page.content != NOWHERE and self._is_recent_body(outcome, datum, keep_versions, began_at):
                return True
            if self._is_awaited(outcome.url):
                return True
        return self._is_in_kept_history(outcome.url, page, datum, keep_versions, began_at)

    def _is_in_kept_history(
        self, url: str, page: Page, datum: CrawlDatum, keep_versions: int, began_at: float
    ) -> bool:
        """Whether a logged page has the body or the parse of one of the latest versions that `history` lists.

        Those may be older than the latest bodies, since a body can differ where the page does not.
        """
        revisions = set()
        for state in islice(versions.states(self._tx, url, datum), versions.KEPT_STATES):
            if state.is_page and state.at <= began_at:
                revisions.add(state.revision)
            if len(revisions) > keep_versions:
                break
            if page.fetched_at == state.fetched_at:
                return page.content != NOWHERE or versions.points_to_parse(self._tx, url, page)
        return False

    def _is_recent_body(
        self, outcome: Outcome, datum: CrawlDatum, keep_versions: int, began_at: float
    ) -> bool:
        if outcome.at > began_at:
            return True
        if newest := [at for at in datum.versions if at <= began_at][-keep_versions:]:
            return outcome.at >= newest[0]
        # The page has changed so often during the pass that its record no longer lists the body that it had
        # at the start. That body is the newest in the log, so any body stays until the pass has met a newer one.
        newest_at = max(outcome.at, self._newest_body_at.get(outcome.url, 0.0))
        self._newest_body_at[outcome.url] = newest_at
        return outcome.at == newest_at

    def _copy(self, plan: Compaction, source: SegmentInfo, target_name: str) -> None:
        target = self._tx.rewriting(target_name, source.opened_at)
        if plan.salvage_after is not None:
            plan.salvage_after = self._salvage(plan.salvage_after, source, target)
            if plan.salvage_after is None:
                self._end_source(plan, source, target)
        elif run_slice(self._frames(plan, source), lambda ref: self._copy_frame(plan, ref, target)):
            return
        elif source.name in self._meta.damaged:
            plan.salvage_after = ""
            bans = self._policy.bans.all
            target.append(
                Part.CRAWL_GENERATE, frame(GenerateLine("", source.opened_at, ban=ban) for ban in bans)
            )
        else:
            self._end_source(plan, source, target)

    def _copy_frame(self, plan: Compaction, ref: Ref, target: SegmentWriter) -> None:
        if plan.part is Part.CRAWL_FETCH:
            visits = [(each.outcome, each.is_latest) for each in self._judge_visits(plan, ref) if each.stays]
            if not SegmentCopier(self._reader, self._tx, target).copy_visits(visits):
                self._tx.note_damage(ref.segment)
            return
        lines = self._generate_lines(ref)
        kept = [line for line in lines if line.ban or (line.inject and not self._policy.erases(line.url))]
        if kept:
            target.append(Part.CRAWL_GENERATE, frame(kept))

    def _salvage(self, after: str, source: SegmentInfo, target: SegmentWriter) -> str | None:
        """The damage may lie in the log alone. So seeds and sound pages are logged anew, from their records."""
        copier = SegmentCopier(self._reader, self._tx, target)
        seeds = []
        outcomes = []
        generated = []

        def steps() -> Iterator[str]:
            for url, datum in self._crawldb.items(after):
                if datum.seed:
                    seed = Seed(
                        url,
                        None,
                        datum.seed_interval_s,
                        datum.fixed_interval,
                        datum.max_depth,
                        datum.metadata,
                    )
                    seeds.append(GenerateLine(url, source.opened_at, inject="keep", seed=seed))
                if (outcome := _outcome_for(url, datum, source.name)) and copier.copy_frames(outcome):
                    outcomes.append(outcome)
                    line = GenerateLine(url, outcome.at, depth=datum.depth, metadata=datum.metadata)
                    generated.append(replace(line, needed_by=datum.needed_by, is_asset=datum.is_asset))
                yield url

        last = run_slice(steps())
        if seeds:
            target.append(Part.CRAWL_GENERATE, frame(seeds))
        if outcomes:
            copier.log(outcomes, generated, [])
        return last

    def _end_source(self, plan: Compaction, source: SegmentInfo, target: SegmentWriter) -> None:
        """Go on with the target's next source. After the last one, the target replaces them all."""
        plan.copied.append(source.name)
        if plan.to_copy:
            plan.source = plan.to_copy.pop(0)
            _start_part(plan, Part.CRAWL_FETCH)
            return
        meta = self._meta
        meta.visits_dropped += (
            sum(self._tx.segments[name].visits for name in plan.copied) - target.info.visits
        )
        for name in plan.copied:
            if name in meta.damaged:
                log.warning("segment %s was damaged; the pages that it has lost will be fetched again", name)
                meta.damaged.remove(name)
                meta.segments_to_keep.append(name)
                meta.request_rescan(full=False)
        self._tx.replace_segments(plan.copied, target)
        plan.source = None
        plan.target = None
        plan.copied = []


def _start_part(plan: Compaction, part: Part) -> None:
    plan.part = part
    plan.offset = 0


def _outcome_for(url: str, datum: CrawlDatum, segment: str) -> Outcome | None:
    """A log line that owns whichever frames of the record's page lie in this segment. None if none does."""
    if datum.page is None:
        return None
    elsewhere = {part.value: NOWHERE for part in PAGE_PARTS if getattr(datum.page, part).segment != segment}
    if len(elsewhere) == len(PAGE_PARTS):
        return None
    page = replace(datum.page, **elsewhere)
    response = None if page.content == NOWHERE else page.content
    ended_as = None if datum.live else datum.status
    return Outcome(
        url,
        Result.FETCHED,
        page.fetched_at,
        200,
        response=response,
        page=page,
        ended_as=ended_as,
        role=datum.role,
    )


def _owns_frame_of(outcome: Outcome, page: Page | None, response: Ref | None) -> bool:
    """Whether the log line owns this response, or a frame of this page."""
    if outcome.response is not None and outcome.response in (response, page and page.content):
        return True
    return bool(page and outcome.page and outcome.page.parse_data == page.parse_data)
