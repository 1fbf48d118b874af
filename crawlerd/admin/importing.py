"""Pages that reach update without a fetch: imported from an archive, or parsed again.

Each has two steps on the update thread, with the parse workers between. Both steps check that
the work is still needed, so doing it twice changes and pays nothing.
"""

import logging
from collections import Counter
from itertools import islice

from msgspec.structs import replace

from crawlerd.admin.archives import Capture
from crawlerd.errors import DamageError
from crawlerd.messages import Lease, ParseTask, VisitReport
from crawlerd.model import DAY_S, CrawlDatum, Ref, Result, Slot, Status
from crawlerd.responses import result_of
from crawlerd.update.updater import Updater
from crawlerd.update.visits import Visits

log = logging.getLogger(__name__)
_IMPORTED = (Result.FETCHED, Result.REDIR_PERM, Result.REDIR_TEMP, Result.GONE)
_BATCH_RECORDS = 200
_BATCH_BYTES = 8 << 20


def plan_import(updater: Updater, captures: list[Capture], counts: Counter[str]) -> list[ParseTask]:
    tasks = []
    for capture in captures:
        try:
            url = updater.rules.normalise(capture.url)
        except ValueError:
            counts["refused"] += 1
            continue
        datum, at = updater.tx.get(url) or CrawlDatum(), capture.at
        at += 0.001 * (capture.response.status == 200)  # Dates go by seconds; within one, the page wins.
        if url.startswith("file:") or updater.bans.match(url) or updater.rules.refusal(url, seed=True):
            counts["refused"] += 1
        elif (
            result_of(capture.response.status) not in _IMPORTED or not 0 < capture.at < updater.now() + DAY_S
        ):
            counts["no_page"] += 1
        elif _has_seen(datum, at):
            counts["not_newer"] += 1
        else:
            tasks.append(ParseTask(url, datum, at, 0.0, capture.response))
    return tasks


def _has_seen(datum: CrawlDatum, at: float) -> bool:
    return at <= max(datum.fetched_at, datum.state.get("imported_at", 0.0))


def apply_import(
    updater: Updater, tasks: list[ParseTask], reports: list[VisitReport], counts: Counter[str]
) -> None:
    visits = Visits(updater)
    fresh = []
    for task, report in sorted(zip(tasks, reports, strict=True), key=lambda pair: pair[0].at):
        if admit_imported(updater, task.url, task.at):  # All first, so that they can pay each other.
            fresh.append((task, report))
    counts["not_newer"] += len(tasks) - len(fresh)
    for task, report in fresh:
        report.outcome.made_by = "import"
        visits.add(Lease(task.url, 0.0, task.datum, updater.now()), report)
        counts["imported"] += 1
    visits.commit()


def admit_imported(updater: Updater, url: str, at: float) -> bool:
    old = updater.tx.get(url)
    if (old is not None and _has_seen(old, at)) or updater.bans.erases(url):
        return False
    datum = CrawlDatum(score=updater.settings.scoring.injected) if old is None else old.copy()
    datum.kept, datum.slot, datum.before_refusal = True, Slot.DUE, None
    datum.state["imported_at"] = at
    if old is None:
        updater.chain.injected_score(url, datum)
        updater.tx.meta.reviews += url not in updater.scope  # Links to it now count for LinkRank.
    updater.save(url, old, datum)
    return True


def plan_reparse(
    updater: Updater, after: str, counts: Counter[str]
) -> tuple[list[tuple[ParseTask, Ref]], str | None]:
    """The next stored responses, each with where it lies, and where to go on from."""
    work, size, last = [], 0, None
    for url, datum in islice(updater.tx.store.crawldb.items(after), _BATCH_RECORDS):
        last = url
        if (ref := _parsable(datum)) is None:
            continue
        try:
            response = updater.tx.reader.response(ref)
        except DamageError as error:
            updater.lose(url, error)
            counts["failed"] += 1
            continue
        if response.cut:
            counts["failed"] += 1
            continue
        at = datum.page.fetched_at if datum.live and datum.page else datum.fetched_at
        work.append((ParseTask(url, replace(datum, page=None), at, 0.0, response, stored=True), ref))
        size += len(response.body)
        if size > _BATCH_BYTES:
            break
    updater.commit()
    return work, last


def _parsable(datum: CrawlDatum) -> Ref | None:
    if datum.live and datum.page:
        return datum.page.content
    return datum.response if datum.status is Status.PARSE_FAILED else None


def apply_reparse(
    updater: Updater, refs: list[Ref], reports: list[VisitReport], counts: Counter[str]
) -> None:
    visits = Visits(updater)
    for ref, report in zip(refs, reports, strict=True):
        outcome = report.outcome
        old = updater.tx.get(outcome.url)
        if outcome.page is None:
            counts["failed"] += 1  # It keeps any parse that it had.
            log.info("%s: %s", outcome.url, outcome.reason)
        elif old is None or _parsable(old) != ref or (old.live and old.page and _same(old, report)):
            counts["unchanged"] += 1
        else:
            outcome.made_by, report.same_body = "reparse", True
            if old.live and old.page:  # A later 304 or revisit may have brought newer ones.
                outcome.page = replace(outcome.page, etag=old.page.etag, last_modified=old.page.last_modified)
            visits.add(Lease(outcome.url, 0.0, old, updater.now()), report)
            counts["changed"] += 1
    visits.commit()


def _same(old: CrawlDatum, report: VisitReport) -> bool:
    before, after = old.page, report.outcome.page
    return bool(
        before and after and (before.parse_digest, before.signature) == (after.parse_digest, after.signature)
    )
