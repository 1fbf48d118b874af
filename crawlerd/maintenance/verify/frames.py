"""The segments: every frame's checksum, the count of visits, and each record's refs."""

from collections.abc import Callable

from crawlerd.maintenance.verify.findings import Findings
from crawlerd.model.errors import DamageError
from crawlerd.model.records import CrawlDatum, Part
from crawlerd.store import keys
from crawlerd.store.crawldb import CrawlDb, Meta
from crawlerd.store.level import count_keys
from crawlerd.store.segments import SegmentReader
from crawlerd.store.versions import state_numbers, stored_parses


class SegmentCheck:
    """Call `record` for every record, and then `finish`, which reads each segment through."""

    def __init__(self, crawldb: CrawlDb, meta: Meta, reader: SegmentReader, findings: Findings) -> None:
        self._segments = crawldb.segments()
        self._crawldb = crawldb
        self._states = 0
        self._meta = meta
        self._reader = reader
        self._findings = findings

    def _damaged(self, error: DamageError, url: str | None = None) -> None:
        self._findings.damaged_segments.add(error.segment)
        self._findings.add("segments", str(error), url)

    def record(self, url: str, datum: CrawlDatum) -> None:
        self._states += len(state_numbers(datum))
        try:
            if datum.page is not None and datum.page.content.segment not in self._segments:
                raise DamageError(
                    f"segment {datum.page.content.segment}, which held it, is no longer part of the crawl"
                )
            if datum.page is not None:
                names = {
                    self._reader.record(datum.page.content)[0].get("WARC-Target-URI"),
                    self._reader.parse_data(datum.page).url,
                }
                self._reader.checked(Part.PARSE_TEXT, datum.page.parse_text)
                if names != {url}:
                    self._findings.add("crawldb", "its record points to another page's content", url)
            elif datum.response is not None:
                self._reader.checked(Part.CONTENT, datum.response)
            for page in stored_parses(self._crawldb, url, datum):
                if self._reader.parse(page).url != url:
                    self._findings.add("crawldb", "its history points to another page's content", url)
        except DamageError as error:
            self._damaged(error, url)

    def finish(self, keep_alive: Callable[[], object]) -> None:
        states = count_keys(self._crawldb.level, keys.STATE)
        self._findings.expect("crawldb", "the pages' earlier states", states, self._states)
        compaction = self._meta.compaction
        logged = 0
        for info in self._segments.values():
            self._findings.checked["segments"] += 1
            visits = 0
            for part in Part:
                for ref in self._reader.frames(info, part, on_damage=self._damaged):
                    keep_alive()
                    if part is Part.CRAWL_FETCH:
                        visits += len(self._reader.lines(part, ref))
            if info.name not in self._findings.damaged_segments:
                self._findings.expect("crawldb", f"the visits in segment {info.name}", info.visits, visits)
            is_unfinished_copy = compaction is not None and info.name == compaction.target
            if not is_unfinished_copy:
                logged += info.visits
        self._findings.expect("crawldb", "the visits", self._meta.visits - self._meta.visits_dropped, logged)
