"""What a visit reports, given its plain parse and how rendering went. No I/O.

A page that has been rendered is never replaced by its empty shell, and not at once by a rendering that may lack a part.
"""

from msgspec.structs import replace

from crawlerd.core.messages import VisitReport
from crawlerd.model.reasons import Reason
from crawlerd.model.records import DAY_S, CrawlDatum, Outcome, Result

_NOT_RENDERED = "not rendered: "


def unrendered(plain: VisitReport) -> VisitReport:
    """For a page that is not to be rendered. Without scripts, a route is only a fragment."""
    bare_url, has_route, _ = plain.outcome.url.partition("#")
    if has_route and plain.outcome.page is not None:
        return _ending(plain, Result.REDIR_PERM, location=bare_url)
    return plain


def without_browser(datum: CrawlDatum, plain: VisitReport, reason: str) -> VisitReport:
    if _was_rendered(datum):
        return _ending(plain, Result.UNREADABLE, _NOT_RENDERED + reason)
    return unrendered(plain)


def after_failure(datum: CrawlDatum, plain: VisitReport, reason: str, may_pass: bool) -> VisitReport:
    reason = _NOT_RENDERED + reason
    if may_pass and (_was_rendered(datum) or not datum.retries):
        return _ending(plain, Result.RETRY, reason)
    if _was_rendered(datum) or "#" in plain.outcome.url:
        return _ending(plain, Result.UNREADABLE, reason)
    return replace(plain, outcome=replace(plain.outcome, reason=reason, cause=Reason.NOT_RENDERED))


def after_rendering(
    datum: CrawlDatum,
    plain: VisitReport,
    rendered: VisitReport,
    *,
    location: str,
    note: str,
    may_lack_content: bool,
    cause: Reason = Reason.OTHER,
) -> VisitReport:
    """`location` is where the scripts tried to go, and `note` and `cause` say what went wrong."""
    before = plain.outcome.page
    after = rendered.outcome.page
    if before is None or after is None:
        return rendered
    if before.is_shell and before.main_digest == after.main_digest:  # The scripts have added nothing.
        if location:
            return _ending(plain, Result.REDIR_TEMP, location=location)
        if note:
            return after_failure(datum, plain, note, may_lack_content)
    if may_lack_content and _deserves_another_try(datum, rendered):
        return _ending(plain, Result.RETRY, _NOT_RENDERED + note)
    if rendered.outcome.cause is Reason.NOT_RENDERED:
        return _after_likely_error(datum, plain, rendered, _NOT_RENDERED + note, cause)
    return rendered


def _after_likely_error(
    datum: CrawlDatum, plain: VisitReport, rendered: VisitReport, reason: str, cause: Reason
) -> VisitReport:
    """The page has not got all that it asked of its site, and says little. It may also be just a short page."""
    before = datum.page if _was_rendered(datum) else None
    after = rendered.outcome.page
    was_stored_so = datum.cause is Reason.NOT_RENDERED and not datum.failing_since
    if before and after and before.main_digest != after.main_digest and not was_stored_so:
        return _ending(plain, Result.UNREADABLE, reason)
    return replace(
        rendered, outcome=replace(rendered.outcome, reason=reason, cause=cause or Reason.NOT_RENDERED)
    )


def _deserves_another_try(datum: CrawlDatum, rendered: VisitReport) -> bool:
    """A problem that lasts is part of the site, and must not keep its pages out or stale."""
    outcome = rendered.outcome
    if not _was_rendered(datum):
        return not datum.retries
    assert datum.page is not None and outcome.page is not None
    if outcome.page.main_digest == datum.page.main_digest:
        return False
    if datum.retries:
        return outcome.at - datum.failing_since < DAY_S
    return outcome.reason != datum.reason


def _was_rendered(datum: CrawlDatum) -> bool:
    return datum.live and datum.page is not None and bool(datum.page.dom_digest)


def _ending(plain: VisitReport, result: Result, reason: str = "", location: str = "") -> VisitReport:
    """A visit that stores nothing."""
    fetched = plain.outcome
    outcome = Outcome(
        fetched.url, result, fetched.at, fetched.http_status, reason, location, elapsed_s=fetched.elapsed_s
    )
    if not location:
        outcome.cause = Reason.NOT_RENDERED
    return VisitReport(outcome, errors=plain.errors)
