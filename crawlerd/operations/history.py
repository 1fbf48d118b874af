"""What `history` and `diff` show of a page, and the diffs of `export`. Any thread may call these."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from crawlerd.model.changes import PageState, page_state_of
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.records import CrawlDatum, Status, rfc3339
from crawlerd.model.results import PageDiff, PageHistory, PageVersion, Row
from crawlerd.plugins.parsers.markdown import markdown_of
from crawlerd.store.crawldb import CrawlDb, Meta
from crawlerd.store.earlier_versions import has_found_all
from crawlerd.store.history import is_from_earlier_format
from crawlerd.store.segments import SegmentReader
from crawlerd.store.store import Store
from crawlerd.store.tables import ERASED
from crawlerd.store.versions import Forgotten, Versions, label, states
from crawlerd.util.diffs import count_lines, unified_diff

_GONE = "gone: dropped by compaction, or lost to damage"
_NOT_FOUND_YET = "not listed yet: the next `crawlerd crawl` or `run` looks for what an earlier release stored"


class _Version(NamedTuple):
    """The states from one change to the next. They differ if the page was parsed again, for example."""

    number: int
    first: PageState
    last: PageState  # The last that has the page, if any has.


class _Step(NamedTuple):
    version: _Version
    earlier: _Version | None  # The latest version before it that has a page.

    @property
    def is_first(self) -> bool:
        return self.earlier is None and self.version.number == 1 and self.version.first.kind == "added"


def page_history(store: Store, url: str, limit: int) -> PageHistory:
    """The latest versions, the oldest first."""
    steps = list(_steps(store.crawldb, url))
    with store.segment_reader() as reader:
        versions = Versions(store.crawldb, reader)
        rows = [_row(versions, url, step) for step in steps[-limit:]]
    note = None
    if len(steps) > limit:
        note = f"only the latest {limit:,} of {len(steps):,} versions are listed"
    elif not steps[0].is_first:
        note = f"earlier versions are {_why_missing(store)}"
    return PageHistory(url, rows, note)


def _row(versions: Versions, url: str, step: _Step) -> PageVersion:
    state = step.version.first
    parse = versions.parse(url, step.version.last) if state.is_page else None
    texts = _texts(versions, url, step)
    added, removed = count_lines(*texts) if texts else (None, None)
    return PageVersion(
        version=step.version.number,
        change=state.kind,
        fetched_at=rfc3339(state.at) or "",
        stored=parse is not None,
        title=parse.title if parse else None,
        lines_added=added,
        lines_removed=removed,
        status=Status.FETCHED if state.is_page else state.status,
        moved_to=None if state.is_page else state.moved_to or None,
    )


def page_diff(store: Store, url: str, old: int | None, new: int | None) -> PageDiff:
    """Without `new`, up to the latest version. Without `old`, from the version before."""
    steps = {step.version.number: step for step in _steps(store.crawldb, url)}
    for number in (old, new):
        if number is not None and number not in steps:
            why = f"is {_GONE}" if 0 < number < min(steps) else "does not exist"
            raise CrawlerdError(f"version {number} of {url} {why}; `crawlerd history` lists the versions")
    step = steps[max(steps) if new is None else new]
    if old is not None:
        step = _Step(step.version, steps[old].version)
    state = step.version.first
    before = step.earlier.last if step.earlier else None
    with store.segment_reader() as reader:
        versions = Versions(store.crawldb, reader)
        texts = None if step.is_first else _texts(versions, url, step)
        parse = versions.parse(url, state if state.is_page else before or state)
    note = None
    if step.is_first:
        note = "this is the page's first version, so there is no change to show"
    elif texts is None:
        note = f"{'the earlier' if parse else 'this'} version is {_GONE if before else _why_missing(store)}"
    elif texts[0] == texts[1]:
        note = "the Markdown is the same in both versions"
    added, removed = count_lines(*texts) if texts else (None, None)
    return PageDiff(
        url=url,
        change=state.kind,
        at=rfc3339(state.at) or "",
        title=parse.title if parse else "",
        old=step.earlier.number if step.earlier else None,
        new=step.version.number,
        diff=unified_diff(*texts, label(url, before), label(url, state)) if texts else None,
        lines_added=added,
        lines_removed=removed,
        moved_to=None if state.is_page else state.moved_to or None,
        note=note,
    )


def _texts(versions: Versions, url: str, step: _Step) -> tuple[str, str] | None:
    """The states on either side of the change are compared, so that a later parse adds nothing to it."""
    if step.earlier is None and not step.is_first:
        return None
    if step.earlier == step.version:
        return "", ""
    return versions.texts(url, step.earlier.last if step.earlier else None, step.version.first)


def _why_missing(store: Store) -> str:
    return _GONE if has_found_all(store.crawldb) else _NOT_FOUND_YET


def _steps(crawldb: CrawlDb, url: str) -> Iterator[_Step]:
    """The oldest comes first. Raises if the URL has never been a page."""
    datum = crawldb.get(url)
    if datum is None:
        raise CrawlerdError(f"{url} is not in the crawl")
    known = list(states(crawldb, url, datum))
    if not known:
        why = (
            f"it redirects to {datum.moved_to}" if datum.moved_to else datum.reason or f"it is {datum.status}"
        )
        raise CrawlerdError(f"no version of {url} is stored: {why}")
    first_number = 1 + (datum.history.found if datum.history else 0)
    earlier = None
    for revision, group in groupby(reversed(known), lambda state: state.revision):
        first, *later = group
        last = next((state for state in reversed(later) if state.is_page), first)
        version = _Version(first_number + revision, first, last)
        yield _Step(version, earlier)
        if last.is_page:
            earlier = version


class Mirror:
    """What the reader of an export's cursor has. That export began at feed entry `start`, and ended at `end`."""

    def __init__(self, crawldb: CrawlDb, meta: Meta, start: int, end: int, has_lists: bool) -> None:
        self._crawldb = crawldb
        self._start = start
        self._end = end
        self._has_lists = has_lists
        self._predates_history = is_from_earlier_format(crawldb, meta, start + 1)
        self._knows_all_pages = has_found_all(crawldb) and not meta.visits_dropped
        # An upgrade changes pages without sending them, until it ends.
        self._lags = start < meta.upgraded_seq or bool(meta.upgrade and meta.upgrade.owes_export)

    def may_have(self, datum: CrawlDatum) -> bool:
        """A page that came and went since the cursor counts, because an export that was cut short may have sent it."""
        if datum.searchable:
            return True
        if self._predates_history:
            may_have_been_page = page_state_of(datum) is not None or not self._knows_all_pages
            return datum.history is not None or (may_have_been_page and datum.changed_seq > self._start)
        return datum.history is not None and datum.history.exported_until > (0 if self._lags else self._start)

    def may_have_as_no_list(self, url: str, datum: CrawlDatum, reader: SegmentReader) -> bool:
        """Whether a page that is now a list may have been sent as an ordinary page."""
        if self._lags or self._predates_history or ERASED.has(self._crawldb, url):
            return True
        versions = Versions(self._crawldb, reader)
        try:
            seen = versions.since(url, datum, self._start)
        except Forgotten:
            return True
        parses = (versions.parse(url, state) for state in seen if state and state.searchable)
        return any(parse is None or not parse.is_list for parse in parses)

    def diff_row(self, url: str, datum: CrawlDatum, markdown: str, reader: SegmentReader) -> Row:
        versions = Versions(self._crawldb, reader)
        if (ERASED.get(self._crawldb, url) or 0) > self._start:
            return no_diff("gone")
        try:
            seen, *later = versions.since(url, datum, self._start)
        except Forgotten:
            return no_diff("gone")
        has_changed_meanwhile = any(state and state.seq <= self._end for state in later)
        if has_changed_meanwhile or self._predates_history:
            return no_diff("unknown")
        if seen is None or (not seen.searchable and not self._lags):
            return no_diff("none")
        if self._lags or seen.is_outdated:
            return no_diff("unknown")
        parse = versions.parse(url, seen)
        if parse is None:
            return no_diff("gone")
        if parse.is_list and not self._has_lists:
            return no_diff("none")
        diff = unified_diff(markdown_of(parse), markdown, label(url, seen), label(url, [seen, *later][-1]))
        return {"diff": diff, "earlier_version": "stored"}


def no_diff(earlier_version: str) -> Row:
    return {"diff": None, "earlier_version": earlier_version}
