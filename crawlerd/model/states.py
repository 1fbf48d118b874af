"""The one state that each URL is in. `status`, `report`, the lists and the dashboard all take it from `url_state_of`."""

from enum import StrEnum
from typing import NamedTuple

from crawlerd.model.reasons import Reason
from crawlerd.model.records import CrawlDatum, Slot, Status

_DENYING_STATUSES = (401, 403, 407)


class SearchState(StrEnum):
    SEARCHABLE = "searchable"
    UNTRIED = "untried"
    FAILING = "failing"  # It has no page, because it or its server fails. It is tried again.
    LEFT_OUT = "left_out"
    OTHER = "other"  # It is not meant to be a page: a followed redirect, a sitemap or an asset.


class UrlState(NamedTuple):
    state: SearchState
    kind: str  # What `report` finds wrong with the URL, if anything.
    is_due: bool  # It is queued, or waits for a short retry.


def url_state_of(datum: CrawlDatum, hold: str = "") -> UrlState:
    """`hold` is as in `with_hold`."""
    cause = datum.cause
    is_due = datum.slot.in_frontier or (datum.slot is Slot.WAITING and cause is not Reason.ACTS)
    kind = _kind_of(datum, cause)
    if datum.searchable:
        state = SearchState.SEARCHABLE
        kind = "stale" if kind == "failing" else kind
    elif kind in ("failing", "login") or (kind == "missing_asset" and _has_failed(datum)):
        state = SearchState.FAILING
    elif kind == "waiting":
        state = SearchState.UNTRIED
    else:
        state = SearchState.LEFT_OUT if kind else SearchState.OTHER
    own = UrlState(state, kind, is_due)
    return with_hold(own, hold) if hold else own


def with_hold(own: UrlState, hold: str) -> UrlState:
    """`hold` says why nothing is fetched from the URL's origin: "failing", "login", "paused" or nothing."""
    if not (hold and own.is_due):
        return own
    if own.state is SearchState.UNTRIED:
        return UrlState(SearchState.UNTRIED if hold == "paused" else SearchState.FAILING, hold, True)
    if own.state is SearchState.SEARCHABLE and not own.kind and hold != "paused":
        return UrlState(SearchState.SEARCHABLE, "stale" if hold == "failing" else hold, True)
    return own


def _has_failed(datum: CrawlDatum) -> bool:
    return datum.retries > 0 or datum.slot is Slot.WAITING


def _kind_of(datum: CrawlDatum, cause: Reason) -> str:
    if cause is Reason.NO_SESSION and datum.slot is Slot.WAITING:
        return "login"
    if cause is Reason.CLOSED and datum.slot is not Slot.REFUSED:
        return "closed"
    page = datum.page if datum.live else None
    if datum.is_asset or (page and page.is_asset):
        return _kind_of_asset(datum, cause)
    if page is None:
        return _why_no_page(datum, cause)
    if cause is Reason.ACTS:
        return "acts"
    if cause is Reason.NOT_RENDERED:
        return "not_rendered"
    if _has_failed(datum) and datum.searchable:
        return "failing"
    if page.is_shell:
        return "needs_javascript"
    if datum.duplicate_of:
        return "duplicate"
    if not page.noindex:
        return "" if page.text_digest else "empty"
    if page.text_digest and not datum.sitemap_of:  # A sitemap is never meant to be indexed.
        return "unavailable" if page.unavailable_at else "noindex"
    return "failing" if _has_failed(datum) else ""


def _kind_of_asset(datum: CrawlDatum, cause: Reason) -> str:
    """A wrong guess is no lack, nor is an asset that is not wanted any more."""
    kind = "" if datum.live or datum.is_guess else _why_no_page(datum, cause)
    if kind in ("", "held", "excluded"):
        return ""
    if kind == "waiting":
        return kind
    return "large_asset" if cause is Reason.TOO_LARGE else "missing_asset"


def _why_no_page(datum: CrawlDatum, cause: Reason) -> str:
    """Empty for a redirect that has been followed, since its target stands for it."""
    if datum.slot is Slot.REFUSED:
        return "excluded"
    if datum.slot is Slot.HELD:
        return "held"
    match datum.status:
        case Status.UNFETCHED:
            pass
        case Status.REDIR_PERM | Status.REDIR_TEMP if not datum.retries:
            return "redirect" if cause is Reason.DEAD_END else ""
        case Status.BLOCKED if cause is Reason.ACTS:
            return "acts"
        case Status.BLOCKED:
            return "robots" if cause is Reason.ROBOTS else "address"
        case Status.GONE:
            return "denied" if datum.http_status in _DENYING_STATUSES else "gone"
        case Status.PARSE_FAILED:
            return "not_rendered" if cause is Reason.NOT_RENDERED else "unreadable"
        case Status.ORPHAN:
            return "orphan"
    if datum.slot is Slot.LOW:
        return "low_score"
    return "failing" if _has_failed(datum) else "waiting"
