"""Bans, and the erasing of what a purge covers from every store. A purge's progress survives a crash."""

import shutil
from collections.abc import Iterable

from crawlerd.core.update.admission import Admission
from crawlerd.core.update.dedup import Duplicates
from crawlerd.core.update.hooks import AnswerGuard
from crawlerd.core.update.peers import Peers
from crawlerd.maintenance.compact import Compactor
from crawlerd.model import lifecycle
from crawlerd.model.errors import UsageError
from crawlerd.model.records import Part
from crawlerd.plugins.loading import SEMANTIC_WRITER
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.plugins.urls.bans import Ban
from crawlerd.plugins.urls.parts import host_of
from crawlerd.plugins.urls.policy import UrlPolicy
from crawlerd.plugins.urls.ranges import around_bans
from crawlerd.search.indexing.feed import parse_cursor
from crawlerd.store.crawldb import BanPass, Purge
from crawlerd.store.directory import delete_atomically
from crawlerd.store.history import is_from_earlier_format
from crawlerd.store.lines import GenerateLine
from crawlerd.store.segments import frame
from crawlerd.store.store import Store
from crawlerd.store.tables import ERASED
from crawlerd.store.transaction import Transaction
from crawlerd.store.versions import trim
from crawlerd.util.slices import run_slice


def order_ban(
    tx: Transaction, admission: Admission, ban: Ban, lifted: bool, now: float, duplicates: Iterable[str] = ()
) -> None:
    """Add or lift a ban, log that in the segment, and start the pass that applies it. The caller commits.

    A purge also covers `duplicates`, the other URLs that have the text of its pages, and their own assets.
    """
    if lifted and not admission.has_ban(ban):
        raise UsageError(f"the {ban.kind} {ban.value} has not been purged or excluded")
    if lifted and tx.meta.purge is not None:
        raise UsageError("a purge is still under way; run this again when it has ended")
    bans = [ban, *(Ban("url", url, erases=True, duplicate_of=ban.name) for url in duplicates)]
    admission.set_bans(bans, lifted)
    tx.segment().append(
        Part.CRAWL_GENERATE, frame(GenerateLine("", now, ban=each, lifted=lifted) for each in bans)
    )
    if ban.erases and not lifted:
        running = tx.meta.purge
        if running is not None and running.after is not None:  # An earlier purge still has records to erase.
            bans = [*running.bans, *bans] if running.bans else []
        tx.meta.purge = Purge(bans=bans)
        return
    others = [each for each in tx.meta.ban_passes if each.ban.name != ban.name]
    tx.meta.ban_passes = [*others, BanPass(ban)]
    if lifted:  # The links that the ban has cut may be on any page.
        tx.meta.request_rescan(full=True)


class Purger:
    """Carries out `Meta.purge`: first the peers' pages, then the records, then the segments. For the update thread."""

    def __init__(
        self,
        store: Store,
        tx: Transaction,
        policy: UrlPolicy,
        duplicates: Duplicates,
        chain: ScoringChain,
        peers: Peers,
        guard: AnswerGuard,
        compactor: Compactor,
        is_semantic: bool,
    ) -> None:
        self._crawldb = store.crawldb
        self._set_aside = store.directory.set_aside
        self._tx = tx
        self._meta = tx.meta
        self._policy = policy
        self._duplicates = duplicates
        self._chain = chain
        self._peers = peers
        self._guard = guard
        self._compactor = compactor
        self._vectors = store.directory.vectors
        self._is_semantic = is_semantic
        self._erase_unused_vectors()  # Semantic search may have been switched off just after a purge.

    def step(self, linkdb_caught_up: bool) -> bool:
        """One slice, which the caller commits. Returns whether there was anything to do."""
        meta = self._meta
        purge = meta.purge
        if purge is None:
            return False
        if purge.remote_after is not None:
            purge.remote_after = run_slice(
                self._peers.remote_pages(purge.remote_after), self._erase_remote_page
            )
        elif purge.after is not None:
            self._erase_records(purge, purge.after)
        elif meta.compaction is not None or meta.replaced_segments or not linkdb_caught_up:
            return False
        else:
            shutil.rmtree(self._set_aside, ignore_errors=True)
            meta.purge = None
            meta.purges += 1  # LevelDB and tantivy only mark what is deleted. This has their files rewritten.
            self._erase_unused_vectors()
        return True

    def _erase_unused_vectors(self) -> None:
        """With semantic search off, no writer erases purged pages from the vectors. So all of them are deleted."""
        if self._is_semantic or not self._meta.purges:
            return
        cursor = parse_cursor(self._meta.cursors.get(SEMANTIC_WRITER))
        if cursor is None or not cursor.has_erased(self._meta.purges):
            delete_atomically(self._vectors)

    def _erase_remote_page(self, url: str) -> None:
        """Erase the copy of a peer's purged page. The peer withdraws it too, but perhaps after the files' rewriting."""
        if self._policy.erases(url):
            self._peers.forget_remote_page(url)

    def _erase_records(self, purge: Purge, after: str) -> None:
        crawldb = self._crawldb
        urls = around_bans(crawldb.urls_from, purge.bans, after) if purge.bans else crawldb.urls(after)
        purge.after = run_slice(urls, self._erase)
        if purge.after is None:
            purge.bans = []
            self._compactor.begin(keep_versions=None)

    def _erase(self, url: str) -> None:
        tx = self._tx
        old = tx.get(url) if self._policy.erases(url) else None
        if old is None:
            return
        datum = old.copy()
        lifecycle.refuse(datum, "purged")
        self._duplicates.place(url, old, datum)
        self._chain.record_removed(url, datum)
        tx.put(url, old, None)
        seq = tx.announce_change(url)
        trim(tx, url, old, kept=0)
        # The page may have been exported, and then the next export must name it.
        if old.has_been_searchable or is_from_earlier_format(self._crawldb, self._meta, old.changed_seq):
            ERASED.put(tx, url, seq)
        tx.edit_host(host_of(url)).unused = None
        self._guard.erase(url)
        self._meta.scope_version += 1
