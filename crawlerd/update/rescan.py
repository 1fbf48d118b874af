"""Background passes that bring what is already known in line with the settings, the scope and new depths.

Their progress is committed with their changes, so a crash neither loses nor repeats any.
"""

import time
from itertools import islice

from msgspec.structs import replace

from crawlerd.errors import DamageError
from crawlerd.model import DAY_S, CrawlDatum, Slot, Status
from crawlerd.store import keys
from crawlerd.store.crawldb import Rescan
from crawlerd.update.lifecycle import make_due, readmit, refuse
from crawlerd.update.updater import FIRST, Updater
from crawlerd.urls.bans import Bans

SLICE_S = 0.05
_SLICE_RECORDS = 2000


class Rescanner:
    def __init__(self, updater: Updater) -> None:
        self._updater = updater
        self._tx = updater.tx
        self._swept_visits = updater.tx.meta.visits

    def expand_some(self) -> bool:
        """Follow again the links of pages whose depth fell. Returns whether there were any."""
        deadline = time.monotonic() + SLICE_S
        urls = [url for url, _ in islice(self._tx.store.crawldb.scan(keys.EXPAND), _SLICE_RECORDS)]
        for url in urls:
            self._tx.put_raw(keys.EXPAND + url.encode(), None)
            self._updater.expand(url)
            if time.monotonic() > deadline:
                break
        self._updater.commit()
        return bool(urls)

    def review_some(self) -> bool:
        """Returns whether a review was under way."""
        review = self._tx.meta.review
        if review is None:
            return False
        deadline = time.monotonic() + SLICE_S
        for url, datum in self._tx.store.crawldb.items(review.after):
            self._check_refs(url, datum)
            if (
                review.full
                or datum.slot is Slot.LOW
                or datum.status is Status.BLOCKED
                or (datum.kept and datum.slot is Slot.HELD)
            ):
                self._judge(url)
            if datum.live or datum.moved_to or datum.slot is Slot.REFUSED:
                self._updater.expand(url)
            review.after = url
            if time.monotonic() > deadline:
                break
        else:
            self._tx.meta.review = Rescan(full=False) if review.again else None
            self._tx.meta.reviews += 1
        self._updater.commit()
        return True

    def sweep_some(self, now: float, last_chance: bool) -> bool:
        """Show the chain the records that no page links to. Returns whether a sweep was under way."""
        updater, meta = self._updater, self._tx.meta
        period_s = min(DAY_S, updater.settings.scoring.orphan.gone_after_s / 4)
        due = not 0 <= now - meta.swept_at < period_s or (last_chance and meta.visits != self._swept_visits)
        if not updater.chain.uses("orphaned_score") or (meta.sweep_after is None and not due):
            return False
        deadline = time.monotonic() + SLICE_S
        for url, _ in self._tx.store.crawldb.items(meta.sweep_after or ""):
            if next(self._tx.store.linkdb.inlinks(url), None) is None and (old := self._tx.get(url)):
                datum = old.copy()
                updater.chain.orphaned_score(url, datum)
                if datum != old:
                    updater.save(url, old, datum)
            meta.sweep_after = url
            if time.monotonic() > deadline:
                break
        else:
            meta.sweep_after, meta.swept_at, self._swept_visits = None, now, meta.visits
        updater.commit()
        return True

    def judge_matching(self, bans: Bans, after: str) -> str | None:
        deadline, last = time.monotonic() + SLICE_S, None
        for url, _ in self._tx.store.crawldb.scan(keys.RECORD, after):
            if bans.match(url):
                self._judge(url)
            if time.monotonic() > deadline:
                last = url
                break
        self._updater.commit()
        return last

    def _check_refs(self, url: str, datum: CrawlDatum) -> None:
        """When a damaged segment has been rewritten, whatever still points into it is lost."""
        page, segments = datum.page, self._tx.segments
        refs = [page.content, page.parse_data] if page else [datum.response] if datum.response else []
        if lost := next((ref.segment for ref in refs if ref.segment not in segments), None):
            self._updater.lose(url, DamageError(f"its stored copy was lost in damage to segment {lost}"))
        elif datum.visit and datum.visit.crawl_fetch.segment not in segments and (old := self._tx.get(url)):
            self._tx.put(url, old, replace(old, visit=None))

    def _judge(self, url: str) -> None:
        updater = self._updater
        old = self._tx.get(url)
        if old is None:
            return
        datum = old.copy()
        if reason := updater.verdict(url, old)[0]:
            refuse(datum, reason)
        else:
            self._reopen(url, datum)
        updater.save(url, old, datum)

    def _reopen(self, url: str, datum: CrawlDatum) -> None:
        if datum.slot is Slot.REFUSED:
            readmit(datum)
        if datum.slot is Slot.HELD:
            datum.slot, datum.reason = Slot.DUE if datum.fetched_at else Slot.LOW, ""
        elif datum.slot <= Slot.RECRAWL:
            if datum.sort != FIRST and url not in self._updater.leased:
                datum.slot = Slot.LOW  # So that it gets its exact sort value.
        elif datum.status is Status.BLOCKED:
            make_due(datum, self._updater.now())
        else:
            self._updater.transitions.reschedule(url, datum)
