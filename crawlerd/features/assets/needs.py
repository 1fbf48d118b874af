"""Giving a record to each asset that a page needs, and keeping back those that no page needs any more."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable

from crawlerd.core.update.asset_roles import make_asset
from crawlerd.core.update.peers import Peers
from crawlerd.core.update.records import Records
from crawlerd.model import lifecycle
from crawlerd.model.errors import DamageError
from crawlerd.model.records import DAY_S, MAX_ASSETS, MAX_HOPS, CrawlDatum, Need, Parse, Slot, Status
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.plugins.urls.policy import UrlPolicy
from crawlerd.settings.schema import Settings
from crawlerd.store.transaction import Transaction

log = logging.getLogger(__name__)
_COUNTED_PAGES = 10_000


class Assets:
    """The reducer's `Needs`. It turns the assets that a document names into records. For the update thread."""

    def __init__(
        self,
        tx: Transaction,
        records: Records,
        policy: UrlPolicy,
        chain: ScoringChain,
        peers: Peers,
        settings: Settings,
        now: Callable[[], float],
    ) -> None:
        self._enabled = settings.fetch.assets
        self._tx = tx
        self._records = records
        self._policy = policy
        self._chain = chain
        self._peers = peers
        self._now = now
        # Every page is visited well within this time, and then says again what it needs.
        self._unneeded_after_s = (
            2 * max(settings.schedule.max_interval_s, settings.schedule.interval_s) + DAY_S
        )
        # By page: the new assets that its assets have named. Style sheets could else import each other without end.
        self._nested: Counter[str] = Counter()

    def follow(self, url: str, datum: CrawlDatum, parse: Parse | None) -> None:
        """Ask for what the URL's document names; or, if the URL is needed and redirects, for its target."""
        if not self._enabled or datum.slot is Slot.REFUSED:
            return
        if datum.moved_to and datum.needed_by:
            named = [(datum.moved_to, datum.is_guess)]
        elif parse is not None and not datum.moved_to:
            named = [(each, False) for each in parse.assets] + [(each, True) for each in parse.guessed_assets]
        else:
            return
        is_nested = bool(datum.moved_to) or (parse is not None and parse.kind == "asset")
        page = (datum.needed_by or url) if is_nested else url
        hops = datum.hops + 1 if is_nested else 0
        if hops > MAX_HOPS:
            return
        for target, is_guess in named:
            need = Need(target, page, datum.depth, hops, is_guess)
            if not self._peers.owns(target):
                self._peers.forward_need(need)
            elif target != url:
                self._meet(need)

    def expand(self, url: str) -> None:
        datum = self._records.get(url) if self._enabled else None
        if datum is None:
            return
        try:
            parse = self._tx.reader.parse_data(datum.page) if datum.live and datum.page else None
        except DamageError as error:
            self._records.refetch_damaged(url, error)
        else:
            self.follow(url, datum, parse)

    def receive(self, needs: Iterable[Need]) -> None:
        for need in needs:
            self._meet(need)

    def why_not_fetched(self, datum: CrawlDatum) -> str | None:
        if not self._enabled:
            return "it is an asset, and fetch.assets is off"
        page = datum.needed_by
        if not page or page not in self._policy.scope or self._policy.ban_on(page):
            return "it is an asset that no page in the crawl's scope needs"
        if self._now() - datum.needed_at > self._unneeded_after_s:
            return "it is an asset that no page needs any more"
        return None

    def _meet(self, need: Need) -> None:
        url = need.url
        now = self._now()
        old = self._records.get(url)
        # Like a seed, an asset is exempt from the scope and from `scope.include`.
        if (old is not None and not _is_news(need, old, now)) or self._policy.refusal(url, seed=True):
            return
        if old is None and need.hops and not self._has_room_for(need.page):
            return
        datum = CrawlDatum(due_at=now, is_asset=True) if old is None else old.copy()
        is_first_need = not datum.needed_by
        if datum.slot is Slot.REFUSED:
            self._chain.record_removed(url, datum)
            make_asset(datum, now)
        elif datum.slot is Slot.HELD or (is_first_need and datum.status is Status.PARSE_FAILED):
            # As a page, its download may have been cut short because no parser reads it.
            lifecycle.make_due(datum, now)
            datum.reason = ""
        if datum.is_asset:
            datum.is_guess = need.is_guess and (is_first_need or datum.is_guess)
            datum.hops = need.hops if is_first_need else min(need.hops, datum.hops)
            datum.depth = need.depth
            datum.parent = need.page
        datum.needed_by = need.page
        datum.needed_at = now
        self._records.save(url, old, datum)
        if is_first_need and datum.moved_to:
            self.follow(url, datum, None)

    def _has_room_for(self, page: str) -> bool:
        if len(self._nested) >= _COUNTED_PAGES and page not in self._nested:
            self._nested = Counter(dict(self._nested.most_common(_COUNTED_PAGES // 2)))
        self._nested[page] += 1
        if self._nested[page] == MAX_ASSETS + 1:
            log.warning("the assets of %s name over %d others, and the rest are left out", page, MAX_ASSETS)
        return self._nested[page] <= MAX_ASSETS


def _is_news(need: Need, target: CrawlDatum, now: float) -> bool:
    """Most pages of a site need the same assets, whose records must not be written for each."""
    if target.slot in (Slot.HELD, Slot.REFUSED) or not 0 <= now - target.needed_at < DAY_S:
        return True
    return target.is_asset and (need.hops < target.hops or (target.is_guess and not need.is_guess))
