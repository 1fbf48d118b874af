"""Copying visits from one segment into another, and pointing their records at the copies."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from crawlerd.errors import DamageError
from crawlerd.model import NOWHERE, CrawlDatum, Outcome, Page, Part, Ref, Visit
from crawlerd.store.segments import SegmentReader, SegmentWriter, frame
from crawlerd.store.transaction import Transaction
from crawlerd.urls.parts import host_of

PAGE_PARTS = (Part.CONTENT, Part.PARSE_DATA, Part.PARSE_TEXT)


def is_latest(datum: CrawlDatum | None, crawl_fetch: Ref) -> bool:
    return bool(datum and datum.visit and datum.visit.crawl_fetch == crawl_fetch)


class Mover:
    """`reader` has the old segment, and `tx` the records and the `target`."""

    def __init__(self, reader: SegmentReader, tx: Transaction, target: SegmentWriter) -> None:
        self._reader, self._tx, self._target = reader, tx, target

    def move_visits(self, visits: list[tuple[Outcome, bool]]) -> bool:
        """Outcomes from one frame, each with whether it is its URL's latest. False if damage kept any behind."""
        moved = [(outcome, latest) for outcome, latest in visits if self.move_frames(outcome)]
        if moved and (logs := moved[0][0].logs):
            urls = {outcome.url for outcome, _ in moved}
            generated, paid = (
                self._lines_of(urls, part, ref)
                for part, ref in zip((Part.CRAWL_GENERATE, Part.CRAWL_PARSE), logs, strict=True)
            )
            visit = self.log([outcome for outcome, _ in moved], generated, paid)
            for outcome, latest in moved:
                if latest and (old := self._tx.get(outcome.url)):
                    self._tx.put(outcome.url, old, replace(old, visit=visit))
        return len(moved) == len(visits)

    def _lines_of(self, urls: set[str], part: Part, ref: Ref) -> list[Any]:
        with suppress(DamageError):
            return [line for line in self._reader.lines(part, ref) if line["url"] in urls]
        return []

    def log(self, outcomes: list[Outcome], generated: list[Any], paid: list[Any]) -> Visit:
        target = self._target
        logs = (
            target.append(Part.CRAWL_GENERATE, frame(generated)),
            target.append(Part.CRAWL_PARSE, frame(paid)),
        )
        target.info.visits += len(outcomes)
        fetched = target.append(Part.CRAWL_FETCH, frame(replace(each, logs=logs) for each in outcomes))
        return Visit(logs[0], fetched, logs[1])

    def move_frames(self, outcome: Outcome) -> bool:
        """Copy the frames that a line owns, and point the line and its record at the copies. False if one is damaged."""
        owned = {(Part.CONTENT, outcome.response)} | {
            (part, getattr(outcome.page, part, None)) for part in PAGE_PARTS
        }
        try:
            frames = {
                (part, ref): self._reader.checked(part, ref) for part, ref in owned if ref and ref != NOWHERE
            }
        except DamageError:
            return False
        moved = {key: self._target.append(key[0], data) for key, data in frames.items()}

        def page_at(page: Page | None) -> Page | None:
            refs = {
                part.value: moved[key]
                for part in PAGE_PARTS
                if (key := (part, getattr(page, part, None))) in moved
            }
            return replace(page, **refs) if page and refs else page

        def response_at(ref: Ref | None) -> Ref | None:
            return moved.get((Part.CONTENT, ref), ref) if ref else None

        outcome.page, outcome.response = page_at(outcome.page), response_at(outcome.response)
        if old := self._tx.get(outcome.url):
            self._tx.put(
                outcome.url, old, replace(old, page=page_at(old.page), response=response_at(old.response))
            )
            if moved and (turning := self._tx.host(host_of(outcome.url)).turning) and turning.believed:
                believed = [(url, page_at(page) or page) for url, page in turning.believed]
                self._tx.edit_host(host_of(outcome.url)).turning = replace(turning, believed=believed)
        return True
