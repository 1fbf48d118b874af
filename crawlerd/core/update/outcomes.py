"""What a visit's outcome does to its record: which move it makes, and when the URL is due again. No I/O.

| Outcome            | A URL with no live page        | A live page                               |
|--------------------|--------------------------------|-------------------------------------------|
| fetched            | fetched                        | fetched, or notmodified if it is the same |
| gone, blocked      | gone, blocked                  | the same, and the page goes               |
| permanent redirect | redir_perm                     | the same, and the page goes               |
| temporary redirect | redir_temp                     | redir_temp; the page stays (*)            |
| denied, unreadable | gone, parse_failed             | no change (*)                             |
| forbidden address  | blocked                        | no change (*)                             |
| retry              | no change (*)                  | no change (*)                             |
| deferred           | no change                      | no change                                 |

(*) Until the failure has lasted `schedule.grace_s`, over several visits. So a server that is down loses no page.

Before any of this, the `AnswerGuard` of `hooks.py` may hold an answer back.
"""

import logging
from typing import assert_never

from crawlerd.model import lifecycle
from crawlerd.model.errors import describe
from crawlerd.model.reasons import Reason
from crawlerd.model.records import (
    CENTURY_S,
    DAY_S,
    MAX_VERSIONS,
    CrawlDatum,
    Outcome,
    Page,
    Result,
    Slot,
    Status,
)
from crawlerd.plugins.schedules import Schedule
from crawlerd.settings.schema import Settings

log = logging.getLogger(__name__)
_FIRST_LONG_RETRY_S = 3600.0
_LONG_RETRIES_TO_CONFIRM = 2
_NOT_REQUESTED = (Result.DEFERRED, Result.BLOCKED, Result.FORBIDDEN)
# The status that each doubtful result leads to, once it is believed.
_CONFIRMED = {
    Result.RETRY: Status.GONE,
    Result.DENIED: Status.GONE,
    Result.UNREADABLE: Status.PARSE_FAILED,
    Result.FORBIDDEN: Status.BLOCKED,
    Result.REDIR_TEMP: Status.REDIR_TEMP,
}


class OutcomeRules:
    """Holds the retry settings and the schedule plugin. It calls that plugin, so only the update thread may use it."""

    def __init__(self, settings: Settings, schedule: Schedule) -> None:
        self._settings = settings.schedule
        self._attempts = settings.fetch.attempts
        self._schedule = schedule

    def after_visit(self, old: CrawlDatum, outcome: Outcome) -> CrawlDatum:
        """Returns a changed copy of `old`."""
        datum = old.copy()
        result = outcome.result
        datum.reason = outcome.reason
        datum.stored_cause = outcome.cause
        if result not in _NOT_REQUESTED:
            _note_request(datum, outcome)
        match result:
            case Result.DEFERRED:
                lifecycle.retry_soon(datum, outcome.retry_at)
            case Result.FETCHED | Result.NOTMODIFIED:
                self._accept(old, datum, outcome)
            case Result.GONE:
                self._settle(datum, outcome, Status.GONE)
            case Result.BLOCKED:
                self._settle(datum, outcome, Status.BLOCKED)
            case Result.REDIR_PERM:
                self._settle(datum, outcome, Status.REDIR_PERM)
            case Result.RETRY | Result.DENIED | Result.UNREADABLE | Result.FORBIDDEN | Result.REDIR_TEMP:
                self._doubt(datum, outcome)
            case _:
                assert_never(result)
        return datum

    def _accept(self, old: CrawlDatum, datum: CrawlDatum, outcome: Outcome) -> None:
        page = outcome.page or old.page
        if page is None:
            raise ValueError(f"{outcome.url} cannot be unmodified: no version of it is stored")
        changed = _has_changed(old.page, page)
        is_same = changed is False and old.live and old.status is not Status.UNFETCHED
        lifecycle.accept_page(datum, page, Status.NOTMODIFIED if is_same else Status.FETCHED)
        lifecycle.end_failures(datum)
        if changed is not False:
            datum.modified_at = outcome.at
        if page.fetched_at not in old.versions[-1:]:
            datum.versions = (*old.versions, page.fetched_at)[-MAX_VERSIONS:]
        datum.response = page.content
        datum.fetched_at = outcome.at
        _wait(datum, outcome.at, self._interval_s(outcome.url, datum, changed, outcome.at - old.fetched_at))

    def _grace_is_over(self, datum: CrawlDatum, now: float) -> bool:
        return now - datum.failing_since >= self._settings.grace_s

    def _settle(self, datum: CrawlDatum, outcome: Outcome, status: Status) -> None:
        """Believe an answer that is not a page."""
        interval_s = self._base_interval_s(datum)
        is_still_gone = status is Status.GONE and datum.status is Status.GONE
        if is_still_gone and not datum.fixed_interval:
            interval_s = max(interval_s, min(1.5 * datum.interval_s, self._settings.max_interval_s))
        if status is not Status.BLOCKED:
            datum.fetched_at = outcome.at
        lifecycle.drop_page(datum, status, outcome.location)
        lifecycle.end_failures(datum)
        if outcome.result is Result.GONE and outcome.retry_at:
            # The server is down. Looking again costs only the request for robots.txt, so it is done soon.
            interval_s = min(interval_s, outcome.retry_at - outcome.at)
        _wait(datum, outcome.at, interval_s)

    def _doubt(self, datum: CrawlDatum, outcome: Outcome) -> None:
        """Take an answer that may come from a passing fault. An error first gets short retries, seconds apart."""
        is_error = outcome.result is Result.RETRY
        _count_failure(datum, outcome)
        long_retries = datum.retries - (self._attempts if is_error else 1)
        is_confirmed = long_retries >= _LONG_RETRIES_TO_CONFIRM and self._grace_is_over(datum, outcome.at)
        has_nothing_to_lose = datum.status is Status.GONE if is_error else not datum.live
        if is_confirmed or has_nothing_to_lose:
            self._settle(datum, outcome, _CONFIRMED[outcome.result])
        elif long_retries < 0:
            lifecycle.retry_soon(datum, max(outcome.retry_at, outcome.at + 2 ** (datum.retries - 1)))
        else:
            if outcome.result is Result.REDIR_TEMP:
                lifecycle.redirect_for_now(datum, outcome.location)
            self._retry_later(datum, outcome, long_retries)

    def after_held_visit(self, old: CrawlDatum, outcome: Outcome) -> CrawlDatum:
        """The record keeps its status and its page, and is tried again as after a failure."""
        datum = old.copy()
        _note_request(datum, outcome)
        _count_failure(datum, outcome)
        if outcome.page:
            datum.reason = "it gave another page"
        elif outcome.location:
            datum.reason = f"it redirects to {outcome.location}"
        else:
            datum.reason = outcome.reason
        datum.stored_cause = Reason.OTHER
        self._retry_later(datum, outcome, datum.retries - 1)
        return datum

    def _retry_later(self, datum: CrawlDatum, outcome: Outcome, long_retries: int) -> None:
        wait_s = min(_FIRST_LONG_RETRY_S * 2 ** min(long_retries, 9), DAY_S, self._base_interval_s(datum))
        lifecycle.schedule(datum, max(outcome.retry_at, outcome.at + wait_s))

    def reschedule(self, url: str, datum: CrawlDatum) -> None:
        """Bring a waiting page's due time in line with the schedule's settings."""
        if datum.slot is Slot.DUE and datum.live and not datum.retries:
            _wait(datum, datum.fetched_at, self._interval_s(url, datum, None, 0.0))

    def _base_interval_s(self, datum: CrawlDatum) -> float:
        return datum.seed_interval_s or self._settings.interval_s

    def _interval_s(self, url: str, datum: CrawlDatum, changed: bool | None, elapsed_s: float) -> float:
        # A sitemap tells of changes to many pages for one request, so it is fetched daily.
        if datum.sitemap_of:
            return min(self._base_interval_s(datum), DAY_S)
        if not datum.fixed_interval:
            try:
                interval_s = float(self._schedule.interval_s(url, datum, changed, elapsed_s))
                if 0 < interval_s <= CENTURY_S:
                    return interval_s
                raise ValueError(f"{interval_s} is no interval")
            except Exception as error:
                log.warning("the schedule failed on %s: %s", url, describe(error))
        return self._base_interval_s(datum)


def _has_changed(before: Page | None, page: Page) -> bool | None:
    """None if that cannot be told. The signatures of two versions of the parser cannot be compared."""
    if before is None:
        return None
    if page.signature == before.signature:
        return False
    if page.parser_version == before.parser_version:
        return True
    return False if page.payload_digest == before.payload_digest else None


def _note_request(datum: CrawlDatum, outcome: Outcome) -> None:
    datum.requested_at = outcome.at
    datum.http_status = outcome.http_status
    datum.response = outcome.response or datum.response


def _count_failure(datum: CrawlDatum, outcome: Outcome) -> None:
    datum.retries += 1
    datum.failing_since = datum.failing_since or outcome.at


def _wait(datum: CrawlDatum, since: float, interval_s: float) -> None:
    datum.interval_s = interval_s
    lifecycle.schedule(datum, since + interval_s)
