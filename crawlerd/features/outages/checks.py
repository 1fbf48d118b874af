"""Sampling each site that has lost pages, and acting on the verdict. `State` lists the stages."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from crawlerd.crawl.update.records import Records
from crawlerd.features.outages.losses import Loss, outage_reason, redirects_elsewhere
from crawlerd.features.outages.moves import Moves
from crawlerd.features.outages.pages import SitePages
from crawlerd.features.outages.tables import LOST, WATCHES, State, Watch, load_watches
from crawlerd.model import lifecycle
from crawlerd.model.records import DAY_S, SLICE_S, SUCCESSES, Outcome, Slot
from crawlerd.plugins.urls.parts import host_of, origin_of
from crawlerd.store import keys
from crawlerd.store.transaction import Transaction

log = logging.getLogger(__name__)
# A key of `CrawlDatum.state`: the URL's next answer takes effect. The value is the site's new origin, if any.
CLEARED = "site_is_well"
_FIRST_FEW = 4  # If so many pages agree, and bear out what is known of the site, the rest of the sample is not fetched.
_FIRST_GAP_S = (
    60.0  # One sample serves all the losses of this time. In an outage the gap doubles, up to a day.
)
_MIN_LOOKS = (
    3  # An outage is taken to be final only if it has been seen so often, however long it has lasted.
)


@dataclass
class _Sample:
    """A sample that is being fetched. After a restart it is begun again."""

    began_at: float
    unasked: list[str]
    pending: set[str] = field(default_factory=set)
    answers: dict[str, Loss | None] = field(default_factory=dict)
    redirects: dict[str, str] = field(default_factory=dict)  # Set once the site seems to have moved.


class Checks:
    """Owns `WATCHES`. For the update thread."""

    def __init__(
        self,
        tx: Transaction,
        records: Records,
        pages: SitePages,
        moves: Moves,
        grace_s: float,
        now: Callable[[], float],
    ) -> None:
        self._tx = tx
        self._crawldb = tx.store.crawldb
        self._records = records
        self._pages = pages
        self._moves = moves
        self._grace_s = grace_s
        self._now = now
        self._samples: dict[str, _Sample] = {}
        self._recent_losses: dict[str, list[Loss]] = {}  # By origin.
        self.watches = load_watches(tx, self._crawldb)
        for origin in self.watches:
            self._look_now(origin)

    def count(self, page_url: str, outcome: Outcome, loss: Loss | None) -> None:
        """Take an answer that tells what has become of a page."""
        sample = self._samples.get(origin_of(page_url))
        if sample and outcome.url in sample.pending:
            sample.pending.remove(outcome.url)
            if loss or outcome.result in SUCCESSES:
                sample.answers[page_url] = loss

    def is_like_recent_loss(self, url: str, loss: Loss) -> bool:
        return any(map(loss.is_like, self._recent_losses.get(origin_of(url), ())))

    def note_loss(self, url: str, loss: Loss | None) -> None:
        origin = origin_of(url)
        if loss:
            self._recent_losses[origin] = [loss, *self._recent_losses.get(origin, ())][:_FIRST_FEW]
        if origin not in self.watches:
            self.watches[origin] = Watch(self._now() + _FIRST_GAP_S)
            WATCHES.put(self._tx, origin, self.watches[origin])
        number = self.watches[origin].next_sample
        if (sample := self._samples.get(origin)) and url in sample.answers:
            number -= 1  # A sample decides on its own pages too.
        LOST.put(self._tx, url, LOST.get(self._tx, url) or number)

    def note_failure(self, url: str) -> None:
        """The URL had no page to lose. If this turns out to be an outage, it is fetched again afterwards."""
        origin = origin_of(url)
        is_suspect = self.watches[origin].state is State.OUTAGE or origin in self._samples
        if is_suspect and not LOST.has(self._tx, url):
            LOST.put(self._tx, url, 0)

    def note_page(self, url: str) -> None:
        if LOST.get(self._tx, url):
            self._look_now(origin_of(url))
        LOST.delete(self._tx, url)

    def _look_now(self, origin: str) -> None:
        if self.watches[origin].state is State.OUTAGE:
            self.watches[origin].next_look_at = self._now()

    def step(self) -> bool:
        """Returns whether it changed anything."""
        deadline = time.monotonic() + SLICE_S
        has_worked = False
        for origin, watch in list(self.watches.items()):
            if self._waits(origin, watch):
                continue
            has_worked = True
            if sample := self._samples.get(origin):
                self._go_on(origin, watch, sample)
            elif watch.state in (State.IN_DOUBT, State.OUTAGE):
                self._begin_sample(origin, watch)
            else:
                self._refetch_some(origin, watch, deadline)
            if origin in self.watches:
                WATCHES.put(self._tx, origin, watch)
            if time.monotonic() > deadline:
                break
        return has_worked

    def _waits(self, origin: str, watch: Watch) -> bool:
        if sample := self._samples.get(origin):
            return any((datum := self._records.get(url)) and datum.slot.in_frontier for url in sample.pending)
        # A time that lies more than a day ahead was set before the clock went back.
        if not 0 < watch.next_look_at - self._now() <= DAY_S:
            return False
        if watch.state is State.IN_DOUBT:
            return self._crawldb.has_key_with(keys.queue_prefix(host_of(f"{origin}/"), Slot.RECRAWL))
        return watch.state is State.OUTAGE or not self._moves.is_crawled(watch.moved_to)

    def _begin_sample(self, origin: str, watch: Watch) -> None:
        lost_url = next(self._lost_urls(origin), None)
        if lost_url is None:
            del self.watches[origin]
            WATCHES.delete(self._tx, origin)
            self._recent_losses.pop(origin, None)
            return
        watch.next_sample += 1
        if pages := self._pages.sample(lost_url, seed=watch.next_look_at + watch.next_sample):
            self._samples[origin] = sample = _Sample(self._now(), unasked=pages[_FIRST_FEW:])
            self._ask(sample, pages[:_FIRST_FEW])
        else:
            watch.enter(State.WELL)

    def _ask(self, sample: _Sample, urls: list[str]) -> None:
        for url in urls:
            old = self._records.get(url)
            if old is not None and old.slot is not Slot.REFUSED:
                datum = old.copy()
                lifecycle.put_first(datum, self._now())
                self._records.save(url, old, datum)
                sample.pending.add(url)

    def _go_on(self, origin: str, watch: Watch, sample: _Sample) -> None:
        """All that was asked for has answered. Ask for more, or come to a verdict."""
        sample.pending.clear()
        answers = sample.answers
        reason = outage_reason([answers[url] for url in sample.redirects or answers if url in answers])
        in_outage = watch.state is State.OUTAGE
        is_unanimous = len({loss is None for loss in answers.values()}) == 1
        if sample.unasked and not (is_unanimous and bool(reason) == in_outage):
            self._ask(sample, sample.unasked)
            sample.unasked = []
            return
        if not reason and not sample.redirects and (redirects := redirects_elsewhere(origin, answers)):
            sample.redirects = redirects
            sample.unasked = []
            trials = self._moves.begin_trials(list(redirects.items())[:_FIRST_FEW])
            if trials:
                sample.answers = {}
            self._ask(sample, trials + self._moves.seeds_of(redirects))
            return
        del self._samples[origin]
        if reason:
            self._declare_outage(origin, watch, reason, sample.began_at)
        elif sample.redirects:
            self._declare_move(origin, watch, sample)
        else:
            watch.enter(State.RECOVERED if in_outage else State.WELL)

    def _declare_outage(self, origin: str, watch: Watch, reason: str, now: float) -> None:
        if watch.state is not State.OUTAGE:
            log.warning("%s seems to be in an outage: %s", origin, reason)
            watch.since = now
            watch.looks = 0
        watch.looks += 1
        watch.reason = reason
        lasted_s = now - watch.since
        if lasted_s >= self._grace_s and (watch.looks >= _MIN_LOOKS or not self._grace_s):
            watch.enter(State.WELL)
        else:
            # The extra looks at each start must not widen the gap, so it is never longer than the outage so far.
            gap_s = min(_FIRST_GAP_S * 2 ** min(watch.looks - 1, 20), _FIRST_GAP_S + abs(lasted_s), DAY_S)
            watch.enter(State.OUTAGE, now + gap_s)

    def _declare_move(self, origin: str, watch: Watch, sample: _Sample) -> None:
        watch.moved_to = origin_of(next(iter(sample.redirects.values())))
        log.info("%s has moved to %s", origin, watch.moved_to)
        redirects = {url: loss.location for url, loss in sample.answers.items() if loss} | sample.redirects
        for url, target in redirects.items():
            if target.startswith(f"{watch.moved_to}/"):
                self._moves.follow(url, target)
        watch.enter(State.WELL, self._now() + self._moves.longest_wait_s(watch.moved_to))
        watch.is_whole_site = True

    def _refetch_some(self, origin: str, watch: Watch, deadline: float) -> None:
        """Make a slice of the lost URLs due."""
        watch.next_look_at = 0.0
        urls = self._pages.urls if watch.is_whole_site else self._lost_urls
        for url in urls(origin, watch.resume_at):
            if time.monotonic() > deadline and url != watch.resume_at:
                watch.resume_at = url
                return
            if not watch.is_whole_site and LOST.get(self._tx, url) == watch.next_sample:
                continue  # The URL was lost after the sample began.
            LOST.delete(self._tx, url)
            old = self._records.get(url)
            if old is None or old.slot in (Slot.HELD, Slot.REFUSED):
                continue
            datum = old.copy()
            if watch.state is State.WELL:
                if not old.retries and not watch.is_whole_site:
                    continue  # No answer was held.
                datum.state[CLEARED] = watch.moved_to
            if old.slot is Slot.DUE:
                lifecycle.make_due(datum, self._now())
            self._records.save(url, old, datum)
        watch.enter(State.IN_DOUBT, self._now() + _FIRST_GAP_S)
        watch.resume_at = ""
        watch.moved_to = ""
        watch.is_whole_site = False

    def _lost_urls(self, origin: str, start: str = "") -> Iterator[str]:
        return self._pages.urls(origin, start, keys.LOST)
