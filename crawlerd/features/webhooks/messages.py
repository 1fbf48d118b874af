"""What is posted for an event. It is made for each attempt from what is stored then, so purged text is never sent."""

import hashlib
from itertools import dropwhile
from typing import NamedTuple

import msgspec

from crawlerd.features.webhooks.tables import Event
from crawlerd.model.changes import PageState, change_between
from crawlerd.model.records import CrawlDatum, rfc3339
from crawlerd.model.results import Row
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.segments import SegmentReader
from crawlerd.store.tables import ERASED
from crawlerd.store.versions import Step, Versions, states

MAX_DIFF_BYTES = 64 * 1024  # Many servers refuse a body of over 100 kB.
_MAX_TITLE_CHARS = 1000
_NOTES = {
    "whole": None,
    "cut": f"The diff was cut at {MAX_DIFF_BYTES // 1024} KiB. `crawlerd history` and `crawlerd diff` have all of it.",
    "gone": "There is no diff, because a version that it needs is gone from the crawl.",
    "purged": "There is no diff, because the page was purged.",
}


class Message(NamedTuple):
    id: str
    body: bytes


class Messages:
    """Reads what is committed, on one thread. `since` is when the webhook was added."""

    def __init__(self, crawldb: CrawlDb, reader: SegmentReader, since: float) -> None:
        self._crawldb = crawldb
        self._versions = Versions(crawldb, reader)
        self._since = since

    def make(self, url: str, event: Event) -> Message | None:
        """None if the page has been purged since, which leaves only a removal to tell of."""
        datum = self._crawldb.get(url)
        if datum and self._predates_purge(url, datum, event):
            datum = None
        if datum is None and event.kind != "removed":
            return None
        data: Row = {
            "url": url,
            "title": None,
            "is_list": None,
            "moved_to": event.moved_to or None,
            "diff": None,
        }
        data["diff_state"] = "purged" if datum is None else "gone"
        if datum and (step := self._step(url, datum, event)):
            data |= self._content(url, step)
        data["note"] = _NOTES[data["diff_state"]]
        body = {"type": f"page.{event.kind}", "timestamp": rfc3339(event.at), "data": data}
        # A restore uses the feed's numbers again for other changes, so the id is made from the change itself.
        digest = hashlib.sha256(f"{event.kind} {event.at:.6f} {url}".encode()).hexdigest()
        return Message(f"msg_{digest[:32]}", msgspec.json.encode(body))

    def _predates_purge(self, url: str, datum: CrawlDatum, event: Event) -> bool:
        """Whether the event is of a page that was purged, although its URL has since come back."""
        if not ERASED.has(self._crawldb, url) or (datum.history and datum.history.is_trimmed):
            return False
        return all(event.at < state.at for state in states(self._crawldb, url, datum))

    def _step(self, url: str, datum: CrawlDatum, event: Event) -> Step | None:
        """The event's change, from the version that the receiver last got. None if the history no longer has it."""

        def is_other(step: Step) -> bool:
            return (step.after.at, step.kind == "removed") != (event.at, event.kind == "removed")

        steps = (
            Step(kind, before, after)
            for before, after in self._versions.moves(url, datum)
            if (kind := change_between(before, after))
        )
        from_event = dropwhile(is_other, steps)
        if (step := next(from_event, None)) is None:
            return None
        before: PageState | None = step.before
        if event.kind == "added":
            before = None
        elif (previous := next(from_event, None)) and previous.after.at >= self._since:
            before = previous.after  # A reparse may lie between the two, and the receiver was not told of it.
        return Step(event.kind, before, step.after)

    def _content(self, url: str, step: Step) -> Row:
        shown = step.before if step.kind == "removed" else step.after
        parse = shown and self._versions.parse(url, shown)
        content: Row = {"title": parse.title[:_MAX_TITLE_CHARS], "is_list": parse.is_list} if parse else {}
        if (diff := self._versions.step_diff(url, step)) is None:
            return content
        data = diff.encode()
        if len(data) <= MAX_DIFF_BYTES:
            return content | {"diff": diff, "diff_state": "whole"}
        return content | {"diff": data[:MAX_DIFF_BYTES].decode(errors="ignore"), "diff_state": "cut"}
