"""Deciding which answers are held, and keeping the list of lost URLs. `checks.py` decides what becomes of those."""

from collections.abc import Callable

from crawlerd.crawl.update.records import Records
from crawlerd.features.outages.checks import CLEARED, Checks
from crawlerd.features.outages.losses import Loss
from crawlerd.features.outages.moves import TRIAL_FOR, Moves
from crawlerd.features.outages.pages import SitePages, is_at_stake
from crawlerd.features.outages.tables import LOST, Outage, State, outages_among
from crawlerd.model import lifecycle
from crawlerd.model.records import DAY_S, SUCCESSES, CrawlDatum, Outcome, Slot, Status
from crawlerd.plugins.urls.parts import origin_of
from crawlerd.settings.schema import Schedule
from crawlerd.store.transaction import Transaction

_SECOND_LOOKS_S = (
    300.0,
    3600.0,
    DAY_S,
)  # After a loss has taken effect, since part of a site can be down too.
_LOST_AT = "lost_at"  # A key of `CrawlDatum.state`.


class OutageMonitor:
    """The reducer's `AnswerGuard`. For the update thread, but any thread may call `outages`."""

    def __init__(
        self, tx: Transaction, records: Records, moves: Moves, schedule: Schedule, now: Callable[[], float]
    ) -> None:
        self._tx = tx
        self._moves = moves
        self._pages = SitePages(tx)
        self._checks = Checks(tx, records, self._pages, moves, schedule.grace_s, now)
        self._watches = self._checks.watches
        self._losses: dict[str, Loss | None] = {}  # What `holds` has just found, for `after_answer`.
        self.step = self._checks.step

    def outages(self) -> list[Outage]:
        return outages_among(self._watches.copy())

    def holds(self, old: CrawlDatum, outcome: Outcome) -> bool:
        url = outcome.url
        if source := old.state.get(TRIAL_FOR):
            self._checks.count(source, outcome, self._pages.loss_in(source, outcome))
            return old.slot is not Slot.REFUSED
        watch = self._watches.get(origin_of(url))
        if old.slot is Slot.REFUSED or not (old.fetched_at or old.page or watch):
            return False
        loss = self._pages.loss_in(url, outcome)
        self._losses = {url: loss}
        self._checks.count(url, outcome, loss)
        if loss is None or not loss.may_hold:
            return False
        if CLEARED in old.state and not (watch and watch.state is State.OUTAGE):
            if loss.location and origin_of(loss.location) == old.state[CLEARED]:
                self._moves.follow(url, loss.location)
            return False
        # An outage's page also appears at URLs that were dead, and at new ones.
        has_come_to_life = old.status in (Status.GONE, Status.REDIR_PERM) and outcome.page is not None
        if is_at_stake(old) or has_come_to_life:
            # Nothing can tell the loss of a site's only page from its removal.
            return watch is not None or self._pages.has_others(url)
        return watch is not None and self._checks.is_like_recent_loss(url, loss)

    def after_answer(self, old: CrawlDatum, datum: CrawlDatum, outcome: Outcome, was_held: bool) -> None:
        url = outcome.url
        if TRIAL_FOR in datum.state:
            self._moves.end_trial(url, datum)
            return
        if datum.page:
            self._pages.set_listed(url, datum.live)
        loss = self._losses.pop(url, None)
        if not is_at_stake(old):
            loss = None
        was_cleared = datum.state.pop(CLEARED, None) is not None
        is_new_refusal = loss is not None and not loss.may_hold and not old.retries and not was_cleared
        if was_held or is_new_refusal:
            self._checks.note_loss(url, loss)
        elif origin_of(url) in self._watches:
            if outcome.result in SUCCESSES and is_at_stake(datum):
                self._checks.note_page(url)
            else:
                self._checks.note_failure(url)
        if not was_held and datum.slot is Slot.DUE:
            _plan_second_look(old, datum, outcome.at, loss is not None and loss.may_be_a_fault)

    def erase(self, url: str) -> None:
        """Keep nothing of a purged page."""
        self._pages.set_listed(url, False)
        LOST.delete(self._tx, url)


def _plan_second_look(old: CrawlDatum, datum: CrawlDatum, now: float, is_lost_now: bool) -> None:
    lost_at = datum.state.pop(_LOST_AT, None)
    if lost_at is None:
        if not is_lost_now:
            return
        lost_at = now
    elif is_at_stake(datum) and (datum.modified_at > lost_at or not is_at_stake(old)):
        return  # The page is back.
    if later := [lost_at + wait_s for wait_s in _SECOND_LOOKS_S if now < lost_at + wait_s < datum.due_at]:
        datum.state[_LOST_AT] = lost_at
        datum.interval_s = old.interval_s  # These visits say nothing of how often the page changes.
        lifecycle.schedule(datum, later[0])
