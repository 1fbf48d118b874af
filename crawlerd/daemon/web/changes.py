"""What the web page shows of changes: the latest of all pages, and the versions of one. Each method gives a template's values."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from crawlerd.daemon.web.readable_diff import BRIEF, FULL, ReadableDiff, Size, readable
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.model.results import PageChange, PageDiff
from crawlerd.operations.base import Call
from crawlerd.operations.table import GetDiff, GetHistory, ListChanges, Spell
from crawlerd.plugins.urls.parts import host_of

Values = dict[str, Any]
PAGE_CHANGES = 20
PAGE_ADDED = 100
NEWEST_ADDED = 10  # Only so many added pages are mixed with the changes, so that a first crawl buries none.
PAGE_VERSIONS = 10
DIFFS_WAIT_S = 1.0  # After this, a page links to the diffs that it has not made yet.
_FEED_CHANGES = 100
_FEED_ADDED = 25
_FEED_WAIT_S = 10.0
_MAX_VERSIONS = 1000
_KEPT_DIFFS = 1000
_MAX_HOST_CHARS = 255


class ShownDiff(NamedTuple):
    diff: ReadableDiff
    note: str


class ShownChange(NamedTuple):
    change: PageChange
    shown: ShownDiff | None

    @property
    def word(self) -> str:
        return "moved" if self.change.moved_to else self.change.kind


class Changes:
    """For the event loop only. It keeps the brief diffs that it has made, as a feed is asked for again and again."""

    def __init__(self, read: Call) -> None:
        self._read = read
        self._kept: dict[tuple[str, str], ShownDiff] = {}

    async def host_in(self, query: Mapping[str, str]) -> str:
        typed = query.get("host", "").strip()
        if len(typed) > _MAX_HOST_CHARS:
            raise UsageError(f"a host's name has at most {_MAX_HOST_CHARS} characters")
        return await self._read(Spell(typed, host=True)) if typed else ""

    async def recent(self, query: Mapping[str, str]) -> Values:
        host = await self.host_in(query)
        after = query.get("after", "")
        if query.get("kind", "") not in ("", "added"):
            raise UsageError("kind must be added, or left out")
        only_added = bool(query.get("kind"))
        limit = PAGE_ADDED if only_added else PAGE_CHANGES
        changes = await self._read(ListChanges(host, after=after, limit=limit + 1, added=only_added))
        added = []
        if not (after or only_added):
            added = await self._read(ListChanges(host, limit=NEWEST_ADDED + 1, added=True))
        by_host = defaultdict(list)
        for row in await self._with_diffs(changes[:limit] + added[:NEWEST_ADDED], DIFFS_WAIT_S):
            by_host[host_of(row.change.url)].append(row)
        return {
            "host": host,
            "only_added": only_added,
            "by_host": by_host,
            "has_more_added": len(added) > NEWEST_ADDED,
            "after": changes[limit - 1].place if len(changes) > limit else None,
        }

    async def for_feed(self, host: str) -> list[ShownChange]:
        changes = await self._read(ListChanges(host, limit=_FEED_CHANGES, added=False))
        added = await self._read(ListChanges(host, limit=_FEED_ADDED, added=True))
        return await self._with_diffs(changes + added, _FEED_WAIT_S)

    async def versions(self, url: str, wants_all: bool) -> Values:
        try:
            history = await self._read(GetHistory(url, _MAX_VERSIONS if wants_all else PAGE_VERSIONS))
        except CrawlerdError:  # The URL has never been a page, and its explanation says why.
            return {"versions": [], "earlier": None, "has_more_versions": False}
        deadline = time.monotonic() + DIFFS_WAIT_S
        rows = []
        for version in reversed(history.versions):
            shown = None
            if version.version > 1 and version.change != "removed":
                name = f"{version.version} {version.fetched_at}"
                shown = await self._brief(GetDiff(url, new=version.version), name, deadline)
            rows.append((version, shown))
        has_more = not wants_all and len(rows) == PAGE_VERSIONS and history.versions[0].version > 1
        return {"versions": rows, "earlier": history.earlier, "has_more_versions": has_more}

    async def one(self, url: str, query: Mapping[str, str]) -> PageDiff:
        version = query.get("version", "")
        if version and not (version.isdecimal() and len(version) < 10):
            raise UsageError("version must be a number")
        return await self._read(GetDiff(url, new=int(version) if version else None))

    async def _with_diffs(self, changes: list[PageChange], wait_s: float) -> list[ShownChange]:
        deadline = time.monotonic() + wait_s
        rows = []
        for change in sorted(changes, key=lambda change: change.place):
            shown = None
            if change.kind == "changed":
                shown = await self._brief(GetDiff(change.url), change.place, deadline)
            rows.append(ShownChange(change, shown))
        return rows

    async def _brief(self, operation: GetDiff, change_name: str, deadline: float) -> ShownDiff | None:
        key = operation.url, change_name
        if key in self._kept or time.monotonic() >= deadline:
            return self._kept.get(key)
        try:
            found = await self._read(operation)
        except CrawlerdError:  # The page has just been purged, say. The link to its diff gives the reason.
            return None
        shown = await shown_diff(found, BRIEF)
        if found.diff is not None:
            self._kept[key] = shown
        if len(self._kept) > _KEPT_DIFFS:
            del self._kept[next(iter(self._kept))]
        return shown


async def shown_diff(found: PageDiff, size: Size = FULL) -> ShownDiff:
    diff = await asyncio.to_thread(readable, found.diff or "", size)
    if found.diff is None:
        note = found.note or ""
        return ShownDiff(diff, f"{note[:1].upper()}{note[1:]}.")
    if not diff.lines:
        return ShownDiff(diff, "Its content has the same words. Something else changed, such as its title.")
    return ShownDiff(diff, "")
