"""Which changes to a record are changes to a page, as its reader sees them. These are pure functions.

A page is added when its URL first gives content that may be indexed, changed when a visit finds another signature,
and removed when it no longer has such content. Scores, anchors, a new parse and an election among duplicates are
no changes. A record keeps only its latest change.
"""

from crawlerd.model.records import Change, CrawlDatum


def change_after(old: CrawlDatum | None, datum: CrawlDatum, now: float) -> Change | None:
    """The latest change of a record that goes from `old` to `datum`, which has a stored page."""
    was_page = old is not None and _is_page(old)
    is_page = _is_page(datum)
    at = now if old and old.fetched_at == datum.fetched_at else datum.fetched_at
    if old is None or not was_page:
        # A page whose stored copy was lost to damage is not new when it has been fetched again.
        is_restored = old and old.page is None and old.last_change and old.last_change.kind != "removed"
        return Change("added", at) if is_page and not is_restored else datum.last_change
    if not is_page:
        return Change("removed", at) if old.searchable else None
    if datum.modified_at != old.modified_at and (old.searchable or datum.searchable):
        return Change("changed", at)
    return known_change(datum)


def known_change(datum: CrawlDatum) -> Change | None:
    """The record's latest change. For a page that an earlier release stored, it is worked out from the versions."""
    if datum.last_change or not _is_page(datum):
        return datum.last_change
    has_changed = len(datum.versions) > 1 and datum.modified_at > datum.versions[0]
    return Change("changed" if has_changed else "added", datum.modified_at or datum.fetched_at)


def is_listed(change: Change, datum: CrawlDatum) -> bool:
    """A new duplicate of another page is no news."""
    return change.kind != "added" or datum.searchable


def _is_page(datum: CrawlDatum) -> bool:
    """Feeds and sitemaps count as `noindex`."""
    return datum.live and not datum.is_asset and datum.page is not None and not datum.page.noindex
