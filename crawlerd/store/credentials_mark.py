"""The mark on a crawl that has been run with credentials, and so may hold pages that are not public.

The mark is a file in the crawl directory itself, so that it outlasts `rebuild crawldb` and `reshard`.
"""

from pathlib import Path

from crawlerd.store.directory import CrawlDirectory, write_atomically

MARK_FILE = "PRIVATE"


def has_credentials_mark(directory: Path) -> bool:
    return (directory / MARK_FILE).exists()


def put_credentials_mark(directory: Path) -> None:
    if not has_credentials_mark(directory):
        write_atomically(directory / MARK_FILE, b"This crawl has been run with credentials.\n")
        CrawlDirectory(directory).restore_ownership()
