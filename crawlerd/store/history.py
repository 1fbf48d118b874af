"""Which run of the crawl wrote each entry of the change feed.

A crawl that is restored from a copy writes other changes under numbers that it has used before. So each run that
writes to the feed takes a random id, and an export's cursor names the run that wrote its entry. A restored crawl
has not heard of the runs that came after its copy, and has given the later numbers to runs of its own.

crawldb, key `@` ~SEQ(8)    the id of the run whose first entry is SEQ; inverted, so that a seek finds an entry's run
"""

from crawlerd.store.crawldb import CrawlDb, Meta
from crawlerd.store.level import rows_from

BOOKMARK_FILE = "UNREAD"  # A place in the feed that the Python API keeps. See api/bookmark.py.
_PREFIX = b"@"


def run_key(first_seq: int) -> bytes:
    return _PREFIX + ((1 << 64) - 1 - first_seq).to_bytes(8)


def is_from_earlier_format(crawldb: CrawlDb, meta: Meta, seq: int) -> bool:
    """Whether format 1 or 2 wrote that entry. Those formats did not store what the pages had been before."""
    return 0 < seq <= meta.feed_head and run_of(crawldb, meta, seq) == meta.crawl_id


def run_of(crawldb: CrawlDb, meta: Meta, seq: int) -> str:
    """An entry that format 1 or 2 wrote has the crawl's id, as the cursors of those formats do."""
    row = next(rows_from(crawldb.level, run_key(seq), _PREFIX), None)
    return meta.crawl_id if row is None else row[1].decode()
