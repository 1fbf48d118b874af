"""Copying visits from one segment into another, and pointing their records at the copies."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from crawlerd.model.errors import DamageError
from crawlerd.model.records import NOWHERE, CrawlDatum, Outcome, Page, Part, Ref, Visit
from crawlerd.store.segments import SegmentReader, SegmentWriter, frame
from crawlerd.store.transaction import Transaction
from crawlerd.store.versions import move_parse, state_numbers

PAGE_PARTS = (Part.CONTENT, Part.PARSE_DATA, Part.PARSE_TEXT)

Copies = dict[tuple[Part, Ref], Ref]  # Where each frame lies now, by its part and where it lay before.


def is_latest(datum: CrawlDatum | None, crawl_fetch: Ref) -> bool:
    """Whether this frame logs the record's latest visit."""
    return bool(datum and datum.visit and datum.visit.crawl_fetch == crawl_fetch)


class SegmentCopier:
    """`reader` has the old segment, and `tx` has the records and `target`. For the thread that owns `tx`."""

    def __init__(self, reader: SegmentReader, tx: Transaction, target: SegmentWriter) -> None:
        self._reader = reader
        self._tx = tx
        self._target = target

    def copy_visits(self, visits: list[tuple[Outcome, bool]]) -> bool:
        """Outcomes from one frame, each with whether it is its URL's latest. Returns False if damage kept any behind."""
        copied = [(outcome, latest) for outcome, latest in visits if self.copy_frames(outcome)]
        outcomes = [outcome for outcome, _ in copied]
        if outcomes and (logs := outcomes[0].logs):
            urls = {outcome.url for outcome in outcomes}
            generated = self._lines_of(urls, Part.CRAWL_GENERATE, logs[0])
            paid = self._lines_of(urls, Part.CRAWL_PARSE, logs[1])
            visit = self.log(outcomes, generated, paid)
            for outcome, latest in copied:
                if latest and (old := self._tx.get(outcome.url)):
                    self._tx.put(outcome.url, old, replace(old, visit=visit))
        return len(copied) == len(visits)

    def _lines_of(self, urls: set[str], part: Part, ref: Ref) -> list[Any]:
        with suppress(DamageError):
            return [line for line in self._reader.lines(part, ref) if line["url"] in urls]
        return []

    def log(self, outcomes: list[Outcome], generated: list[Any], paid: list[Any]) -> Visit:
        """Append the three log frames of one commit."""
        target = self._target
        crawl_generate = target.append(Part.CRAWL_GENERATE, frame(generated))
        crawl_parse = target.append(Part.CRAWL_PARSE, frame(paid))
        lines = (replace(outcome, logs=(crawl_generate, crawl_parse)) for outcome in outcomes)
        crawl_fetch = target.append(Part.CRAWL_FETCH, frame(lines))
        target.info.visits += len(outcomes)
        return Visit(crawl_generate, crawl_fetch, crawl_parse)

    def copy_frames(self, outcome: Outcome) -> bool:
        """Copy the frames that a log line owns, and point the line and its record at the copies.

        Returns False, and copies nothing, if one of them is damaged.
        """
        owned = [(Part.CONTENT, outcome.response)]
        if outcome.page:
            owned += [(part, getattr(outcome.page, part)) for part in PAGE_PARTS]
        try:
            frames = {
                (part, ref): self._reader.checked(part, ref)
                for part, ref in set(owned)
                if ref and ref != NOWHERE
            }
        except DamageError:
            return False
        copies = {(part, ref): self._target.append(part, data) for (part, ref), data in frames.items()}
        logged = outcome.page
        outcome.page = logged and _page_at(logged, copies)
        outcome.response = _response_at(outcome.response, copies)
        if old := self._tx.get(outcome.url):
            if logged and outcome.page and state_numbers(old):
                move_parse(self._tx, outcome.url, logged, outcome.page)
            page = old.page and _page_at(old.page, copies)
            self._tx.put(
                outcome.url, old, replace(old, page=page, response=_response_at(old.response, copies))
            )
        return True


def _page_at(page: Page, copies: Copies) -> Page:
    moved = {part.value: ref for part in PAGE_PARTS if (ref := copies.get((part, getattr(page, part))))}
    return replace(page, **moved) if moved else page


def _response_at(ref: Ref | None, copies: Copies) -> Ref | None:
    return copies.get((Part.CONTENT, ref), ref) if ref else None
