"""The public index: a second embedded index, with only the pages and the anchors that the public may see.

Search has many ways to reveal a page, such as counts, corrections and completions. None can reveal what its index was
never given. The index's folder is named for the `Privacy` that it was built under, so a change of that leaves public
search with no index until a new one is whole.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from crawlerd.model.records import CrawlDatum, Inlink, Parse
from crawlerd.plugins.loading import Context
from crawlerd.plugins.scoring.base import Fields
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.search.indexing.embedded import EmbeddedWriter
from crawlerd.search.indexing.fields import DocumentMaker
from crawlerd.store.directory import (
    CrawlDirectory,
    delete_atomically,
    is_marked_for_rebuild,
    make_private_folder,
)
from crawlerd.store.linkdb import LinkDb
from crawlerd.store.privacy import Privacy

PUBLIC_WRITER = "public"


def public_folder(directory: CrawlDirectory, privacy: Privacy) -> Path:
    return directory.public_index / hashlib.sha256(msgspec.json.encode(privacy)).hexdigest()[:16]


def delete_unused_index(directory: CrawlDirectory, privacy: Privacy | None) -> None:
    """No purge would reach an index that is not kept up. `privacy` is None if the crawl is to have none."""
    is_kept = privacy is not None and public_folder(directory, privacy).exists()
    if not is_kept or is_marked_for_rebuild(directory.indexes):
        delete_atomically(directory.public_index)


class PublicWriter(EmbeddedWriter):
    def __init__(self, context: Context, privacy: Privacy) -> None:
        super().__init__(context)
        self._path = public_folder(CrawlDirectory(context.directory), privacy)

    def open(self, saved_cursor: str | None) -> str | None:
        make_private_folder(self._path.parent)
        return super().open(saved_cursor)


class PublicDocumentMaker(DocumentMaker):
    def __init__(self, context: Context, chain: ScoringChain, linkdb: LinkDb, privacy: Privacy) -> None:
        super().__init__(context, chain)
        self._linkdb = linkdb
        self._privacy = privacy

    def make(self, url: str, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink]) -> Fields | None:
        if not self._privacy.shows(url, datum):
            return None
        if self._privacy.has_doubt:  # A link does not tell whether the page that it is on is in doubt.
            return super().make(url, datum, parse, [])
        with self._linkdb.keys() as rows:
            return super().make(url, datum, parse, self._linkdb.anchors(url, rows, self._privacy.is_private))
