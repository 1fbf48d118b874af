"""Writing one commit's visits into the open segment."""

from typing import Any

from msgspec.structs import replace

from crawlerd.core.messages import Lease, VisitReport
from crawlerd.model.records import NOWHERE, CrawlDatum, Link, Outcome, Part, Visit
from crawlerd.store.lines import GenerateLine
from crawlerd.store.segments import frame
from crawlerd.store.transaction import Transaction


class VisitLog:
    """Owns the log lines of the visits since the last commit. For the update thread."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._generated: list[GenerateLine] = []
        self._outcomes: list[Outcome] = []
        self._payments: list[dict[str, Any]] = []

    def add(self, lease: Lease, report: VisitReport) -> None:
        """Append the visit's response and parse, and point its outcome at them."""
        outcome = report.outcome
        segment = self._tx.segment()
        if report.record:
            outcome.response = segment.append(Part.CONTENT, report.record)
        if outcome.page is not None and report.parse_data:
            outcome.page = replace(
                outcome.page,
                content=NOWHERE if report.same_body else outcome.response,
                parse_data=segment.append(Part.PARSE_DATA, report.parse_data),
                parse_text=segment.append(Part.PARSE_TEXT, report.parse_text),
            )
        self._generated.append(_generate_line(lease))
        self._outcomes.append(outcome)

    def add_payments(self, url: str, datum: CrawlDatum, links: list[Link]) -> None:
        signature = datum.page.signature if datum.live and datum.page else None
        paid = [(link.url, link.score) for link in links]
        self._payments.append({"url": url, "signature": signature, "links": paid})

    def flush(self) -> None:
        """Append the log lines, one frame for each part, and point the visited records at those frames."""
        if not self._outcomes:
            return
        tx = self._tx
        segment = tx.segment()
        generated = segment.append(Part.CRAWL_GENERATE, frame(self._generated))
        parsed = segment.append(Part.CRAWL_PARSE, frame(self._payments))
        for outcome in self._outcomes:
            outcome.logs = generated, parsed
        visit = Visit(generated, segment.append(Part.CRAWL_FETCH, frame(self._outcomes)), parsed)
        segment.info.visits += len(self._outcomes)
        tx.meta.visits += len(self._outcomes)
        for outcome in self._outcomes:
            if datum := tx.get(outcome.url):
                tx.put(outcome.url, datum, replace(datum, visit=visit))
        self._generated = []
        self._outcomes = []
        self._payments = []


def _generate_line(lease: Lease) -> GenerateLine:
    datum = lease.datum
    return GenerateLine(
        lease.url,
        lease.generated_at,
        lease.sort,
        datum.status,
        datum.score,
        datum.depth,
        datum.metadata,
        datum.sitemap_of,
        sets_scope=datum.sets_scope and not datum.seed,
        needed_by=datum.needed_by,
        is_asset=datum.is_asset,
        is_guess=datum.is_guess,
    )
