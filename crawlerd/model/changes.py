"""Which changes to a record are changes to a page, as its reader sees them. These are pure functions.

A page is added when its URL first gives content that may be indexed, changed when a visit finds another signature
and other content, and removed when it no longer has such content. Scores, anchors, a new parse and an election among
duplicates are no changes. A record keeps its latest change, and `store/versions.py` the earlier ones.
"""

from msgspec import Struct

from crawlerd.model.records import Change, ChangeKind, CrawlDatum, History, Status


class PageState(Struct, array_like=True, frozen=True, gc=False):
    """What a URL was to `export` for a time. States between which there was no change share their `revision`."""

    seq: int  # The feed entry at which it began.
    revision: int
    kind: ChangeKind  # That of the latest change until then.
    at: float  # The time of that change.
    is_page: bool
    searchable: bool
    status: Status
    moved_to: str
    # These describe its latest stored page.
    fetched_at: float = 0.0
    signature: str = ""
    parse_digest: str = ""
    is_outdated: bool = False


def page_state_of(datum: CrawlDatum) -> PageState | None:
    """None if the URL is not known to have been a page."""
    page = datum.page if _is_page(datum) else None
    if page is None and datum.history is None:
        return None
    history = datum.history or History()
    change = known_change(datum) or Change("removed", datum.fetched_at)
    return PageState(
        history.seq,
        history.revision,
        change.kind,
        change.at,
        page is not None,
        datum.searchable,
        datum.status,
        datum.moved_to,
        *((page.fetched_at, page.signature, page.parse_digest, page.is_outdated) if page else ()),
    )


def enters_new_state(old: CrawlDatum | None, datum: CrawlDatum) -> bool:
    if old is None or not (_is_page(old) and _is_page(datum)):
        return _is_page(datum) != (old is not None and _is_page(old))
    return old.searchable != datum.searchable or _has_other_content(old, datum)


def change_between(before: PageState | None, after: PageState) -> ChangeKind | None:
    """The news in a step from one state to the next. As in `is_listed`, a duplicate is new once it is elected."""
    is_change = before is None or before.revision != after.revision
    if after.kind != "added":
        return after.kind if is_change else None
    is_elected = before is not None and before.is_page and not before.searchable
    return "added" if after.searchable and (is_change or is_elected) else None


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
        return Change("removed", at) if old.has_been_searchable else None
    is_modified = datum.modified_at != old.modified_at and _has_other_content(old, datum)
    if is_modified and (old.searchable or datum.searchable):
        return Change("changed" if old.has_been_searchable else "added", at)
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


def _has_other_content(old: CrawlDatum, datum: CrawlDatum) -> bool:
    return bool(old.page and datum.page and old.page.export_digest != datum.page.export_digest)


def _is_page(datum: CrawlDatum) -> bool:
    """Feeds and sitemaps count as `noindex`."""
    return datum.live and not datum.is_asset and datum.page is not None and not datum.page.noindex
