"""The life of a record, as pure functions. This is the one home of status changes.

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

(*) Until it has gone on for `schedule.grace_s`, over several visits: an outage empties nothing.
"""

import logging
from typing import assert_never

from msgspec.structs import replace

from crawlerd.config import Settings
from crawlerd.errors import describe
from crawlerd.model import CENTURY_S, DAY_S, MAX_VERSIONS, CrawlDatum, Outcome, Result, Slot, Status
from crawlerd.schedules import Schedule

log = logging.getLogger(__name__)
_FIRST_LONG_RETRY_S = 3600.0
_CONFIRMED = {
    Result.RETRY: Status.GONE,
    Result.DENIED: Status.GONE,
    Result.UNREADABLE: Status.PARSE_FAILED,
    Result.FORBIDDEN: Status.BLOCKED,
    Result.REDIR_TEMP: Status.REDIR_TEMP,
}


class Transitions:
    def __init__(self, settings: Settings, schedule: Schedule) -> None:
        self._settings = settings.schedule
        self._attempts = settings.fetch.attempts
        self._schedule = schedule

    def after_visit(self, old: CrawlDatum, outcome: Outcome) -> CrawlDatum:
        datum, result = old.copy(), outcome.result
        datum.reason = outcome.reason
        if result not in (Result.DEFERRED, Result.BLOCKED, Result.FORBIDDEN):
            datum.requested_at, datum.http_status = outcome.at, outcome.http_status
            datum.response = outcome.response or old.response
        match result:
            case Result.DEFERRED:
                datum.slot, datum.due_at = Slot.WAITING, outcome.retry_at
            case Result.FETCHED | Result.NOTMODIFIED:
                self._success(old, datum, outcome)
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

    def _success(self, old: CrawlDatum, datum: CrawlDatum, outcome: Outcome) -> None:
        page = outcome.page or old.page
        if page is None:
            raise ValueError(f"{outcome.url} cannot be unmodified: no version of it is stored")
        changed = None if old.page is None else page.signature != old.page.signature
        same = changed is False and old.live and old.status is not Status.UNFETCHED
        datum.status = Status.NOTMODIFIED if same else Status.FETCHED
        if changed is not False:
            datum.modified_at = outcome.at
        if page.fetched_at not in old.versions[-1:]:
            datum.versions = (*old.versions, page.fetched_at)[-MAX_VERSIONS:]
        datum.page, datum.response, datum.live, datum.moved_to = page, page.content, True, ""
        datum.retries, datum.failing_since, datum.fetched_at = 0, 0.0, outcome.at
        self._wait(
            datum, outcome.at, self._interval_s(outcome.url, datum, changed, outcome.at - old.fetched_at)
        )

    def would_confirm(self, datum: CrawlDatum, now: float) -> bool:
        """Whether one more doubtful answer would end the page's grace."""
        return datum.retries >= 2 and now - datum.failing_since >= self._settings.grace_s

    def _settle(self, datum: CrawlDatum, outcome: Outcome, status: Status) -> None:
        """A final answer that is not a page."""
        interval_s = self._base_interval_s(datum)
        if status is Status.GONE and datum.status is Status.GONE and not datum.fixed_interval:
            interval_s = max(interval_s, min(1.5 * datum.interval_s, self._settings.max_interval_s))
        if status is not Status.BLOCKED:
            datum.fetched_at = outcome.at
        datum.status, datum.live, datum.moved_to = status, False, outcome.location
        datum.retries, datum.failing_since = 0, 0.0
        if outcome.result is Result.GONE and outcome.retry_at:  # Its server is down, and a probe is free.
            interval_s = min(interval_s, outcome.retry_at - outcome.at)
        self._wait(datum, outcome.at, interval_s)

    def _doubt(self, datum: CrawlDatum, outcome: Outcome) -> None:
        """An answer that may be an outage."""
        is_error = outcome.result is Result.RETRY
        datum.retries += 1
        datum.failing_since = datum.failing_since or outcome.at
        long_retries = datum.retries - (self._attempts if is_error else 1)
        confirmed = long_retries >= 2 and outcome.at - datum.failing_since >= self._settings.grace_s
        if confirmed or not (datum.live or is_error) or (is_error and datum.status is Status.GONE):
            self._settle(datum, outcome, _CONFIRMED[outcome.result])
        elif long_retries < 0:
            datum.slot, datum.due_at = (
                Slot.WAITING,
                max(outcome.retry_at, outcome.at + 2 ** (datum.retries - 1)),
            )
        else:
            if outcome.result is Result.REDIR_TEMP:
                datum.status, datum.moved_to = Status.REDIR_TEMP, outcome.location
            wait_s = min(_FIRST_LONG_RETRY_S * 2 ** min(long_retries, 9), DAY_S, self._base_interval_s(datum))
            datum.slot, datum.due_at = Slot.DUE, max(outcome.retry_at, outcome.at + wait_s)

    def reschedule(self, url: str, datum: CrawlDatum) -> None:
        """Bring a waiting page in line with the schedule's settings."""
        if datum.slot is Slot.DUE and datum.live and not datum.retries:
            self._wait(datum, datum.fetched_at, self._interval_s(url, datum, None, 0.0))

    def _base_interval_s(self, datum: CrawlDatum) -> float:
        return datum.seed_interval_s or self._settings.interval_s

    def _interval_s(self, url: str, datum: CrawlDatum, changed: bool | None, elapsed_s: float) -> float:
        if datum.sitemap_of:  # It tells of changes to many pages, for one request.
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

    @staticmethod
    def _wait(datum: CrawlDatum, since: float, interval_s: float) -> None:
        datum.slot, datum.interval_s, datum.due_at = Slot.DUE, interval_s, since + interval_s


def make_due(datum: CrawlDatum, now: float) -> None:
    """Send a record to the frontier. Update works out its sort value."""
    datum.slot, datum.due_at = Slot.LOW, min(datum.due_at, now)


def refuse(datum: CrawlDatum, reason: str) -> None:
    """Out of scope, or filtered. What the record was is kept, in case the settings change back."""
    if datum.slot is not Slot.REFUSED:
        datum.before_refusal = datum.status, datum.live, datum.reason
    datum.status, datum.slot, datum.live, datum.reason = Status.BLOCKED, Slot.REFUSED, False, reason


def hold(datum: CrawlDatum, reason: str) -> None:
    """It stays as it is, but is not fetched until the settings, the scope or its depth change."""
    datum.slot, datum.reason = Slot.HELD, reason


def readmit(datum: CrawlDatum) -> None:
    datum.status, datum.live, datum.reason = datum.before_refusal or (Status.UNFETCHED, False, "")
    datum.slot, datum.before_refusal = Slot.DUE if datum.fetched_at else Slot.LOW, None


def forget_page(old: CrawlDatum, reason: str, now: float) -> CrawlDatum:
    """Its stored copy cannot be read, so it must be fetched afresh."""
    datum = replace(old.copy(), page=None, response=None, visit=None, live=False)
    if old.slot is Slot.REFUSED:
        datum.before_refusal = None
    elif old.live or old.status is Status.PARSE_FAILED:
        datum.status, datum.reason = Status.UNFETCHED, reason
        make_due(datum, now)
    return datum
