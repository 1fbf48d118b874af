"""Each page's history: the states that its record has left, and where their parses lie.

A record enters a new state when what `export` gives for it changes. The same commit stores the state that it leaves,
so a page that never changes has no row. The record's `History` says which numbers its states have.

crawldb, key `Bs` URL 00 NUMBER     a PageState
crawldb, key `Bp` URL 00 DIGEST     a Page with that `parse_digest`, for its refs

Copying a segment moves those refs. One that still leads into a deleted segment means that the version is gone.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from crawlerd.model.changes import PageState, change_between, page_state_of
from crawlerd.model.errors import DamageError
from crawlerd.model.records import (
    MAX_VERSIONS,
    NOWHERE,
    ChangeKind,
    CrawlDatum,
    History,
    Outcome,
    Page,
    Parse,
    Status,
    rfc3339,
)
from crawlerd.plugins.parsers.markdown import from_text, markdown_of
from crawlerd.store import keys
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.segments import SegmentReader
from crawlerd.store.tables import SEGMENTS, Readable, Writable, struct_table
from crawlerd.util.diffs import unified_diff

STATES = struct_table(keys.STATE, PageState)
PARSES = struct_table(keys.PARSE, Page)
KEPT_STATES = 3 * MAX_VERSIONS  # A compaction leaves so many, since removals and new parses are states too.
_BEFORE_FEED = -1  # The `seq` of a state that the migration has found.


class Rows(Readable, Writable, Protocol):
    """A transaction."""


class Forgotten(Exception):
    """The history does not reach back to that feed entry."""


class Step(NamedTuple):
    """One change of a page. `before` is None if there was no page, or if that state is forgotten."""

    kind: ChangeKind
    before: PageState | None
    after: PageState


class Versions:
    """Reads what is committed, so any thread may call it."""

    def __init__(self, crawldb: CrawlDb, reader: SegmentReader) -> None:
        self._crawldb = crawldb
        self._reader = reader

    def since(self, url: str, datum: CrawlDatum, seq: int) -> list[PageState | None]:
        """The state as of that feed entry, which is None for no page, and the later ones. Raises Forgotten."""
        later: list[PageState | None] = []
        for state in states(self._crawldb, url, datum):
            if state.seq == _BEFORE_FEED:
                break
            later.append(state)
            if state.seq <= seq:
                return later[::-1]
        if datum.history and datum.history.is_trimmed:
            raise Forgotten
        return [None, *reversed(later)]

    def at(self, url: str, seq: int) -> PageState | None:
        datum = self._crawldb.get(url)
        return self.since(url, datum, seq)[0] if datum else None

    def changes(self, url: str, after_seq: int, through_seq: int) -> list[Step]:
        """The changes that those feed entries have announced, the oldest first."""
        if (datum := self._crawldb.get(url)) is None:
            return []
        steps = []
        for before, after in self.moves(url, datum):
            if after.seq <= after_seq:
                break
            if before and before.seq == _BEFORE_FEED:
                before = None
            if after.seq <= through_seq and (kind := change_between(before, after)):
                steps.append(Step(kind, before, after))
        return steps[::-1]

    def moves(self, url: str, datum: CrawlDatum) -> Iterator[tuple[PageState | None, PageState]]:
        """Each state with the one before it, the newest first."""
        after = None
        for state in states(self._crawldb, url, datum):
            if after:
                yield state, after
            after = state
        if after:
            yield None, after

    def parse(self, url: str, state: PageState) -> Parse | None:
        """None if the version is gone."""
        for _ in range(2):  # Compaction may move the frames between the look-up and the reading.
            datum = self._crawldb.get(url)
            page = datum.page if datum else None
            if page is None or page.parse_digest != state.parse_digest:
                page = PARSES.get(self._crawldb, _name(url, state.parse_digest))
            if page and is_stored(self._crawldb, page):
                with suppress(DamageError):
                    return self._reader.parse(page)
        return None

    def texts(self, url: str, before: PageState | None, after: PageState) -> tuple[str, str] | None:
        """The Markdown of two states, which is empty where there is no page. None if a version is gone."""
        pages = [state for state in (before, after) if state and state.is_page]
        # An earlier release stored no Markdown, so its versions are compared by their plain text.
        is_plain = any(state.is_outdated for state in pages)
        texts = []
        for state in (before, after):
            parse = self.parse(url, state) if state and state.is_page else Parse()
            if parse is None:
                return None
            texts.append(from_text(parse.text) if is_plain else markdown_of(parse))
        return texts[0], texts[1]

    def diff(self, url: str, before: PageState | None, after: PageState) -> str | None:
        texts = self.texts(url, before, after)
        return None if texts is None else unified_diff(*texts, label(url, before), label(url, after))

    def step_diff(self, url: str, step: Step) -> str | None:
        if step.before is None and step.kind != "added":
            return None
        return self.diff(url, step.before, step.after)


def label(url: str, state: PageState | None) -> str:
    """What a diff's header says of a version."""
    return f"{url}\t{rfc3339(state.at)}" if state and state.is_page else "/dev/null"


def states(source: Readable, url: str, datum: CrawlDatum) -> Iterator[PageState]:
    """The present state and those before it, the newest first. There are none if the URL has never been a page."""
    if present := page_state_of(datum):
        yield present
    for number in reversed(state_numbers(datum)):
        if state := STATES.get(source, _name(url, number)):
            yield state


def state_numbers(datum: CrawlDatum) -> range:
    return range(datum.history.first, datum.history.present) if datum.history else range(0)


def is_stored(source: Readable, page: Page) -> bool:
    return SEGMENTS.has(source, page.parse_data.segment)


def leave_state(
    tx: Rows, url: str, old: CrawlDatum | None, datum: CrawlDatum, seq: int, is_change: bool
) -> None:
    """Store the state of `old`, and let the next one begin in `datum`, at that feed entry."""
    left = page_state_of(old) if old else None
    if old is None or left is None:
        datum.history = History(seq=seq)
        return
    history = old.history or History()
    STATES.put(tx, _name(url, history.present), left)
    if left.is_page and old.page:
        PARSES.put(tx, _name(url, left.parse_digest), old.page)
    datum.history = replace(
        history,
        seq=seq,
        present=history.present + 1,
        revision=history.revision + 1 if is_change else history.revision,
        # A state that began in this commit has never been exported.
        exported_until=seq if left.searchable and left.seq < seq else history.exported_until,
    )


def add_earlier_version(tx: Rows, datum: CrawlDatum, outcome: Outcome) -> History | None:
    """Put a visit that an earlier format has logged before all known states. Returns the record's new history.

    The visits must come newest first. One that is known already changes nothing.
    """
    url = outcome.url
    page = outcome.page
    history = datum.history or History()
    if page is None or page.parse_data == NOWHERE or page.noindex or page.is_asset or outcome.held:
        return datum.history
    stored = STATES.get(tx, _name(url, history.first))
    oldest = stored or page_state_of(replace(datum, history=history))
    if oldest is None or history.is_trimmed or page.fetched_at > oldest.at:
        return datum.history
    if oldest.is_page and (
        page.signature == oldest.signature or page.fetched_at in (oldest.fetched_at, oldest.at)
    ):
        if stored:
            STATES.put(tx, _name(url, history.first), replace(stored, at=page.fetched_at))
        return datum.history
    if stored and stored.seq == _BEFORE_FEED:
        STATES.put(tx, _name(url, history.first), replace(stored, kind="changed"))
    found = CrawlDatum(Status.FETCHED, page=page, live=True, modified_at=page.fetched_at)
    found.history = History(seq=_BEFORE_FEED, revision=oldest.revision - 1)
    STATES.put(tx, _name(url, history.first - 1), page_state_of(found) or oldest)
    if not PARSES.has(tx, _name(url, page.parse_digest)):
        PARSES.put(tx, _name(url, page.parse_digest), page)
    return replace(history, first=history.first - 1, found=history.found + 1)


def move_parse(tx: Rows, url: str, page: Page, copy: Page) -> None:
    """The frames of a logged page have been copied."""
    name = _name(url, page.parse_digest)
    stored = PARSES.get(tx, name)
    if stored and stored.parse_data == page.parse_data:
        PARSES.put(tx, name, replace(stored, parse_data=copy.parse_data, parse_text=copy.parse_text))


def points_to_parse(source: Readable, url: str, page: Page) -> bool:
    """Whether the history reads a logged page's own parse. Other visits may have stored equal ones."""
    stored = PARSES.get(source, _name(url, page.parse_digest))
    return stored is not None and stored.parse_data == page.parse_data


def stored_parses(source: Readable, url: str, datum: CrawlDatum) -> Iterator[Page]:
    """The pages of the earlier states, except those that are gone."""
    if not state_numbers(datum):
        return
    for digest in {state.parse_digest for state in states(source, url, datum)}:
        page = PARSES.get(source, _name(url, digest))
        if page and is_stored(source, page):
            yield page


def trim(tx: Rows, url: str, datum: CrawlDatum, kept: int = KEPT_STATES) -> History | None:
    """Delete the rows of all but the latest states. Returns the record's new history."""
    numbers = state_numbers(datum)
    if datum.history is None or len(numbers) <= kept:
        return datum.history
    first = numbers.stop - kept
    needed = set()
    for number in reversed(numbers):
        state = STATES.get(tx, _name(url, number))
        digest = state.parse_digest if state else ""
        if number >= first:
            needed.add(digest)
            continue
        STATES.delete(tx, _name(url, number))
        if digest not in needed:
            PARSES.delete(tx, _name(url, digest))
    return replace(datum.history, first=first, is_trimmed=True)


def copy_history(source: CrawlDb, tx: Rows, url: str, datum: CrawlDatum) -> History | None:
    """Copy the rows into a crawldb whose feed starts afresh. Returns the history for the record there."""
    for number in state_numbers(datum):
        if state := STATES.get(source, _name(url, number)):
            STATES.put(tx, _name(url, number), replace(state, seq=min(state.seq, 0)))
    for page in stored_parses(source, url, datum):
        PARSES.put(tx, _name(url, page.parse_digest), page)
    return datum.history and replace(datum.history, seq=0, exported_until=0)


def _name(url: str, number_or_digest: int | str) -> str:
    return f"{url}\0{number_or_digest}"
