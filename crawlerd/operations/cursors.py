"""The cursors of `export`.

A cursor reads RUN-SEQ, where RUN is the id of the run that wrote entry SEQ: see store/history.py. If the crawl
changed during the export, the cursor reads RUN-END-SEQ. RUN then wrote entry END, the last that any row may show.
"""

import re

from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.store.crawldb import CrawlDb, Meta
from crawlerd.store.history import run_of

START_AFRESH = "export everything again, without a cursor, and replace what the other system holds"


def present_cursor(crawldb: CrawlDb, meta: Meta) -> str:
    return f"{run_of(crawldb, meta, meta.feed_head)}-{meta.feed_head}"


def cursor_after_export(at_start: str, at_end: str) -> str:
    """The cursor to keep, given those from before an export's first row and after its last. Shards' are joined by +."""
    parts = zip(at_start.split("+"), at_end.split("+"), strict=True)
    return "+".join(start if start == end else f"{end}-{start.rpartition('-')[2]}" for start, end in parts)


def seq_of(cursor: str, crawldb: CrawlDb, meta: Meta) -> int:
    """The feed entry from which an export goes on. Raises unless this crawl has given the cursor."""
    return span_of(cursor, crawldb, meta)[0]


def span_of(cursor: str, crawldb: CrawlDb, meta: Meta) -> tuple[int, int]:
    """The feed entries at which the cursor's export began and ended."""
    parts = re.fullmatch(r"([0-9a-f]{32})-([0-9]{1,19})(?:-([0-9]{1,19}))?(\+[0-9a-f+-]+)?", cursor)
    if parts is None:
        raise UsageError(f"{cursor[:80]!r} is not a cursor; `crawlerd export` ends by giving one")
    end = int(parts[2])
    start = int(parts[3] or end)
    if parts[4] or parts[1] != run_of(crawldb, meta, end):
        raise CrawlerdError(
            "the cursor is from another crawl, or from before `rebuild crawldb` or `reshard`, or from after the "
            f"copy that this crawl was restored from; {START_AFRESH}"
        )
    if max(start, end) > meta.feed_head:
        raise CrawlerdError(f"the cursor is ahead of this crawl, which may be an older copy; {START_AFRESH}")
    return start, end
