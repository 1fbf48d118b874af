"""Parsing stored responses again, with the present settings and without a fetch.

There are two steps on the update thread, with the parse workers between them. The second checks that
the record still has the response that was parsed.
"""

import logging
from collections import Counter
from collections.abc import Callable
from itertools import islice

from msgspec.structs import replace

from crawlerd.core.messages import Lease, ParseTask, VisitReport
from crawlerd.core.update.records import Records
from crawlerd.core.update.visits import Visits
from crawlerd.model.errors import DamageError
from crawlerd.model.records import CrawlDatum, Page, Ref, Status
from crawlerd.plugins.protocols.responses import directives_of, with_present_headers
from crawlerd.store.crawldb import CrawlDb, Meta
from crawlerd.store.segments import SegmentReader

log = logging.getLogger(__name__)
BATCH_RECORDS = 200
_BATCH_BYTES = 8 << 20


class Reparser:
    """Reads stored responses out, and folds their new parses in. It keeps no state. For the update thread."""

    def __init__(
        self,
        meta: Meta,
        crawldb: CrawlDb,
        reader: SegmentReader,
        records: Records,
        visits: Visits,
        now: Callable[[], float],
    ) -> None:
        self._meta = meta
        self._crawldb = crawldb
        self._reader = reader
        self._records = records
        self._visits = visits
        self._now = now

    def plan(
        self, after: str, counts: Counter[str], outdated_only: bool = False
    ) -> tuple[list[tuple[ParseTask, Ref]], str | None]:
        """The next stored responses, each with where it lies, and where to go on from."""
        if not (after or outdated_only):
            self._meta.unmatched = {}
        work = []
        size = 0
        last = None
        for url, datum in islice(self._crawldb.items(after), BATCH_RECORDS):
            last = url
            ref = _parsable(datum)
            if ref is None or (outdated_only and not _is_outdated(datum)):
                continue
            try:
                response = self._reader.response(ref)
            except DamageError as error:
                self._records.refetch_damaged(url, error)
                counts["failed"] += 1
                continue
            if response.cut:
                counts["failed"] += 1
                continue
            at = datum.fetched_at
            if datum.live and datum.page:
                at = datum.page.fetched_at
                response = with_present_headers(response, datum.page)
            work.append((ParseTask(url, replace(datum, page=None), at, 0.0, response, stored=True), ref))
            size += len(response.body)
            if size > _BATCH_BYTES:
                break
        self._records.commit()
        return work, last

    def apply(self, refs: list[Ref], reports: list[VisitReport], counts: Counter[str]) -> None:
        for ref, report in zip(refs, reports, strict=True):
            outcome = report.outcome
            old = self._records.get(outcome.url)
            if report.parse:
                self._meta.count_unmatched(report.parse.unmatched)
            if outcome.page is None and not outcome.location:
                counts["failed"] += 1  # The record keeps any parse that it had.
                log.info("%s: %s", outcome.url, outcome.reason)
            elif old is None or _parsable(old) != ref or _has_parse(old, outcome.page):
                counts["unchanged"] += 1
            else:
                outcome.made_by = "reparse"
                report.same_body = True
                if old.live and old.page and outcome.page:
                    # A later 304 or revisit may have brought newer headers.
                    outcome.page = replace(
                        outcome.page,
                        etag=old.page.etag,
                        last_modified=old.page.last_modified,
                        headers=outcome.page.headers if old.page.headers is None else old.page.headers,
                    )
                self._visits.add(Lease(outcome.url, 0.0, old, self._now()), report)
                counts["changed"] += 1
        self._visits.commit()


def _parsable(datum: CrawlDatum) -> Ref | None:
    if datum.live and datum.page:
        return datum.page.content
    return datum.response if datum.status is Status.PARSE_FAILED else None


def _is_outdated(datum: CrawlDatum) -> bool:
    """A response that no parser could read counts too, since a later release may read it."""
    return not datum.live or datum.page is None or datum.page.is_outdated


def _has_parse(datum: CrawlDatum, new: Page | None) -> bool:
    old = datum.page
    if old is None or new is None or not datum.live or old.is_outdated:
        return False
    if old.headers is not None and directives_of(old) != directives_of(new):
        return True  # A revisit has changed the headers since `plan`, and so has parsed the page again.
    return old.parse_digest == new.parse_digest and old.signature == new.signature
