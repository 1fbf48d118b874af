"""How a record's role changes, and when an asset is not fetched. Each function edits a copy of a record. No I/O."""

from crawlerd.model import lifecycle
from crawlerd.model.records import CrawlDatum, Outcome, Slot, Status


def make_page(datum: CrawlDatum, now: float) -> None:
    """A page links to what was only an asset, or the operator names it. It is fetched again, to be read as a page."""
    datum.is_asset = False
    datum.is_guess = False
    if datum.slot is not Slot.REFUSED and not datum.slot.in_frontier:
        lifecycle.make_due(datum, now)


def make_asset(datum: CrawlDatum, now: float) -> None:
    """A page needs a URL that is refused as a page, but allowed as an asset."""
    lifecycle.readmit(datum)
    lifecycle.drop_page(datum, Status.UNFETCHED)
    lifecycle.make_due(datum, now)
    datum.is_asset = True
    datum.reason = ""


def refetch_if_role_changed(datum: CrawlDatum, outcome: Outcome, now: float) -> None:
    """The URL may have gained a role while it was in flight, for which its response was not read."""
    if datum.slot is not Slot.DUE or not outcome.http_status or outcome.role == datum.role:
        return
    if outcome.role == "asset" or datum.is_asset or datum.status is Status.PARSE_FAILED:
        lifecycle.make_due(datum, now)
