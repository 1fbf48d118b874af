"""The last step of a change to a record: its place in the frontier, and what the followers are told."""

from collections.abc import Callable, Container

from crawlerd.model import lifecycle
from crawlerd.model.changes import change_after, enters_new_state, known_change
from crawlerd.model.reasons import Reason
from crawlerd.model.records import CrawlDatum, Link, Slot
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.plugins.urls.shapes import has_token
from crawlerd.settings.schema import Settings
from crawlerd.store.tables import TO_EXPAND
from crawlerd.store.transaction import Transaction
from crawlerd.store.versions import leave_state

REAL_BOOST_MOVE = 1.07  # A smaller change of a page's boost is not worth rewriting its document for.
_REKEY_RATIO = 1.1  # A smaller change of a sort value does not move the frontier key.
_RETRY_FACTOR = 0.01  # URLs that have not been tried go before those that failed.
# A long id in a query often names a revision or a session, so the page without it should be fetched first.
_LONG_ID_FACTOR = 1e-6


class RecordWriter:
    """Ranks a record, announces it in the feed and puts it into the transaction. For the update thread."""

    def __init__(
        self,
        tx: Transaction,
        chain: ScoringChain,
        settings: Settings,
        leased: Container[str],
        now: Callable[[], float],
    ) -> None:
        self._tx = tx
        self._chain = chain
        self._leased = leased
        self._now = now
        self._min_score = settings.generate.min_score
        self._fetches_assets = settings.fetch.assets
        self._interval_s = settings.schedule.interval_s
        self._max_depth = settings.scoring.depth.max
        boost_power = getattr(chain.filters.get("opic"), "power", 1.0)
        self._real_score_move: float = REAL_BOOST_MOVE ** (1 / max(boost_power, 0.1))

    def write(self, url: str, old: CrawlDatum | None, datum: CrawlDatum) -> None:
        if datum.slot.in_frontier or datum.slot is Slot.LOW:
            self._rank(url, old, datum)
        if not datum.is_asset:
            # To the followers, an asset that has become a page is new.
            self._announce(url, None if old is None or old.is_asset else old, datum)
        if datum.page is not None:
            datum.last_change = change_after(old, datum, self._now())
        if enters_new_state(old, datum):
            is_change = old is None or datum.last_change not in (None, known_change(old))
            leave_state(self._tx, url, old, datum, self._tx.announce_change(url), is_change)
        self._chain.make_storable(url, datum)
        self._tx.put(url, old, datum)

    def _announce(self, url: str, old: CrawlDatum | None, datum: CrawlDatum) -> None:
        if old is not None and self._links_reach_further(old, datum):
            TO_EXPAND.add(self._tx, url)
        if _differs_for_followers(old, datum):
            datum.indexed_score = datum.score
            self._tx.announce_change(url)
            self._mark_for_export(old, datum)
        elif datum.live and _has_moved(datum.indexed_score, datum.score, self._real_score_move):
            datum.indexed_score = datum.score
            self._tx.announce_touch(url)

    def _mark_for_export(self, old: CrawlDatum | None, datum: CrawlDatum) -> None:
        upgrade = self._tx.meta.upgrade
        if old is not None and upgrade is not None and _may_come_from_upgrade(old, datum):
            upgrade.owes_export = True
        elif old is None or _differs_for_export(old, datum):
            datum.changed_seq = self._tx.next_feed_seq

    def _links_reach_further(self, old: CrawlDatum, datum: CrawlDatum) -> bool:
        """Whether a limit on depth or on redirects may no longer cut the record's stored links."""
        if datum.moved_to and datum.hops < old.hops:
            return True
        return bool(datum.live or datum.moved_to) and reaches_further(datum, old, self._max_depth)

    def _rank(self, url: str, old: CrawlDatum | None, datum: CrawlDatum) -> None:
        is_queued = datum.slot.in_frontier
        if is_queued and (datum.sort == lifecycle.FIRST or url in self._leased):
            return
        if datum.is_asset or (datum.needed_by and self._fetches_assets):
            lifecycle.enqueue_asset(datum)
            return
        sort = self._chain.generator_sort_value(url, datum)
        if self._min_score is not None and self._chain.value_for_min_score(url, datum) <= self._min_score:
            self._leave_out(datum)
            return
        sort *= _RETRY_FACTOR ** min(datum.retries, 4)
        if not (datum.requested_at or datum.seed) and has_token(url.partition("?")[2]):
            sort *= _LONG_ID_FACTOR
        has_its_place = is_queued and old is not None and old.depth == datum.depth
        if not has_its_place or _has_moved(datum.sort, sort, _REKEY_RATIO):
            lifecycle.enqueue(datum, sort)
        if datum.cause is Reason.LOW_SCORE:
            datum.reason = ""
            datum.stored_cause = Reason.OTHER

    def _leave_out(self, datum: CrawlDatum) -> None:
        if datum.fetched_at:  # A fetched page may earn enough by its next due time, with no link to say so.
            lifecycle.schedule(datum, self._now() + (datum.interval_s or self._interval_s))
        else:
            lifecycle.park(datum)
            datum.reason = "its sort value is not above generate.min_score"
            datum.stored_cause = Reason.LOW_SCORE


def reaches_further(new: CrawlDatum | Link, old: CrawlDatum, default_max_depth: int) -> bool:
    """Whether `new` lies nearer to a seed than `old`, or has a higher limit on depth."""
    if new.depth < old.depth:
        return True
    return (new.max_depth or default_max_depth) > (old.max_depth or default_max_depth)


def _has_moved(before: float, after: float, ratio: float) -> bool:
    return after > before * ratio or before > after * ratio


def _differs_for_followers(old: CrawlDatum | None, datum: CrawlDatum) -> bool:
    if old is None:
        return datum.live or bool(datum.moved_to)
    if _differs_for_export(old, datum):
        return True
    return bool(datum.live and old.page and datum.page and old.page.parse_digest != datum.page.parse_digest)


def _differs_for_export(old: CrawlDatum, datum: CrawlDatum) -> bool:
    if old.live != datum.live or old.moved_to != datum.moved_to or old.duplicate_of != datum.duplicate_of:
        return True
    if old.is_soft_404 != datum.is_soft_404:
        return True
    if old.status is not datum.status and datum.moved_to:
        return True
    if not (datum.live and old.page and datum.page):
        return False
    return old.page.export_digest != datum.page.export_digest or old.metadata != datum.metadata


def _may_come_from_upgrade(old: CrawlDatum, datum: CrawlDatum) -> bool:
    """Whether the page has the body that it had, and only its parser or its place among duplicates is new."""
    if not (old.live and datum.live and old.page and datum.page):
        return False
    if old.page.payload_digest != datum.page.payload_digest or old.page.noindex != datum.page.noindex:
        return False
    if old.page.dom_digest != datum.page.dom_digest:
        return False
    return old.page.parser_version != datum.page.parser_version or old.duplicate_of != datum.duplicate_of
