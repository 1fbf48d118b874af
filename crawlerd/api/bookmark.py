"""How far the loops over `crawlerd.crawl` have read a crawl's pages.

The crawl runs ahead of its reader, so a loop that is left early leaves pages that are committed and unread. The
bookmark lets the next loop start with those. Its file exists only until a loop has read every page.
"""

from pathlib import Path

import msgspec
from msgspec import Struct

from crawlerd.store.directory import write_atomically
from crawlerd.store.history import BOOKMARK_FILE


class Bookmark(Struct):
    """The reader makes passes over the changes between two cursors of `export`, and each pass comes in batches."""

    since: str | None  # None stands for the crawl's beginning.
    until: str | None = None  # None between passes.
    after: str = ""  # Where the present batch starts.
    given: set[str] = set()  # The URLs from there on that the reader has had.


def read_bookmark(directory: Path) -> Bookmark | None:
    try:
        return msgspec.json.decode((directory / BOOKMARK_FILE).read_bytes(), type=Bookmark)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError:  # To give pages twice is better than to lose some.
        return Bookmark(None)


def write_bookmark(directory: Path, bookmark: Bookmark) -> None:
    write_atomically(directory / BOOKMARK_FILE, msgspec.json.encode(bookmark))


def delete_bookmark(directory: Path) -> None:
    (directory / BOOKMARK_FILE).unlink(missing_ok=True)
