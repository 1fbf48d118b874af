"""Holding the answers that lose a page, and acting on what a sample then says of their site."""

import logging
import math
from collections import deque
from random import Random

from crawlerd.core.update.reducer import BaseParts
from crawlerd.features.outages import moves
from crawlerd.features.outages.losses import Loss
from crawlerd.features.outages.pages import has_other_pages, is_at_stake, loss_in, random_pages
from crawlerd.features.outages.sample import Sample
from crawlerd.features.outages.tables import LOST, WATCHES, Watch, outage_rows
from crawlerd.model import lifecycle
from crawlerd.model.records import DAY_S, SUCCESSES, CrawlDatum, Outcome, Slot, Status
from crawlerd.model.results import Row
from crawlerd.plugins.urls.parts import host_of, origin_of
from crawlerd.store import keys
from crawlerd.util.slices import run_slice

log = logging.getLogger(__name__)
# Keys of `CrawlDatum.state`.
_CLEARED = "site_is_well"  # The URL's next answer takes effect. The value is the site's new origin, if any.
_LOST_AT = "lost_at"
# One sample serves all the losses of this time. In an outage the gap doubles, up to a day.
_FIRST_GAP_S = 60.0
# An outage is taken to be final only if it has been seen so often, however long it has lasted.
_MIN_LOOKS = 3
_RECENT_LOSSES = 4
_WAIT_FOR_PEER_S = 600.0
# After a loss has taken effect, since part of a site can be down too.
_SECOND_LOOKS_S = (300.0, 3600.0, DAY_S)


class OutageMonitor:
    """The reducer's `AnswerGuard`. For the update thread, but any thread may call `outages`."""

    def __init__(self, parts: BaseParts) -> None:
        self._watches = dict(WATCHES.items(parts.crawldb))
        self._parts = parts
        self._tx = parts.tx
        self._now = parts.context.now
        self._samples: dict[str, Sample] = {}  # By origin.
        self._askers: dict[str, set[Sample]] = {}  # By URL: the samples that wait for its answer.
        self._recent_losses: dict[str, deque[Loss]] = {}  # By origin.
        self._tried: set[str] = set()
        self._loss: Loss | None = None  # What `holds` has just found, for `after_answer`.
        for watch in self._watches.values():
            if watch.reason:
                watch.next_look_at = self._now()

    def outages(self) -> list[Row]:
        return outage_rows(self._watches.copy())

    def holds(self, old: CrawlDatum, outcome: Outcome) -> bool:
        url = outcome.url
        self._loss = None
        for sample in self._askers.get(url, ()):
            sample.count(outcome)
        if old.slot is Slot.REFUSED:
            return False
        if moves.is_on_trial(old):
            return True
        watch = self._watches.get(origin_of(url))
        if not (old.fetched_at or old.page or watch):
            return False
        self._loss = loss = loss_in(self._tx, url, outcome)
        if loss is None or not loss.may_hold:
            return False
        if _CLEARED in old.state and not (watch and watch.reason):
            if loss.location and origin_of(loss.location) == old.state[_CLEARED]:
                moves.follow(self._parts, url, loss.location)
            return False
        # An outage's page also appears at URLs that were dead, and at new ones.
        has_come_to_life = old.status in (Status.GONE, Status.REDIR_PERM) and outcome.page is not None
        if is_at_stake(old) or has_come_to_life:
            # Nothing can tell the loss of a site's only page from its removal.
            return watch is not None or has_other_pages(self._tx, url)
        return any(map(loss.is_like, self._recent_losses.get(origin_of(url), ())))

    def after_answer(self, old: CrawlDatum, datum: CrawlDatum, outcome: Outcome, was_held: bool) -> None:
        url = outcome.url
        if was_held and moves.is_on_trial(old):
            datum.kept = False
            self._tried.add(url)
            return
        loss = self._loss if is_at_stake(old) else None
        new_origin = datum.state.pop(_CLEARED, None)
        if was_held:
            datum.reason += ", which is not believed while its site may be in an outage or under maintenance"
        if was_held or (loss and not loss.may_hold and not old.retries and new_origin is None):
            self._note_loss(url, loss)
        elif watch := self._watches.get(origin_of(url)):
            if outcome.result in SUCCESSES and is_at_stake(datum):
                if watch.reason and LOST.get(self._tx, url):
                    watch.next_look_at = self._now()
                LOST.delete(self._tx, url)
            elif (watch.reason or origin_of(url) in self._samples) and not LOST.has(self._tx, url):
                LOST.put(self._tx, url, False)
        if not was_held and datum.slot is Slot.DUE:
            may_be_a_fault = loss is not None and loss.may_hold and (loss.is_empty or bool(loss.label))
            _plan_second_look(old, datum, outcome.at, may_be_a_fault and not new_origin)

    def erase(self, url: str) -> None:
        LOST.delete(self._tx, url)

    def _note_loss(self, url: str, loss: Loss | None) -> None:
        origin = origin_of(url)
        LOST.put(self._tx, url, True)
        if loss:
            self._recent_losses.setdefault(origin, deque(maxlen=_RECENT_LOSSES)).append(loss)
        if origin not in self._watches:
            self._watches[origin] = Watch(self._now() + _FIRST_GAP_S)
            WATCHES.put(self._tx, origin, self._watches[origin])

    def step(self) -> bool:
        has_worked = bool(self._tried)
        while self._tried:
            self._end_trial(self._tried.pop())
        if ready := [origin for origin, watch in self._watches.items() if not self._waits(origin, watch)]:
            run_slice(ready, self._advance)
        return has_worked or bool(ready)

    def _end_trial(self, url: str) -> None:
        old = self._tx.get(url)
        if old and moves.is_on_trial(old):
            self._parts.chain.record_removed(url, old.copy())
            self._tx.put(url, old, None)
        elif old and old.slot is Slot.DUE:  # A link has reached the URL since its answer was held.
            self._parts.records.make_due(url, old)

    def _waits(self, origin: str, watch: Watch) -> bool:
        if sample := self._samples.get(origin):
            return sample.is_waiting()
        # A time that lies more than a day ahead was set before the clock went back.
        if not 0 < watch.next_look_at - self._now() <= DAY_S:
            return False
        # The lost pages may yet turn up at other URLs, so the wait ends early only once the host has none queued.
        root = f"{watch.moved_to or origin}/"
        if watch.reason or self._tx.meta.is_rescanning or not self._parts.peers.owns(root):
            return True
        queues = (keys.queue_prefix(host_of(root), slot) for slot in (Slot.NEW, Slot.RECRAWL))
        return any(map(self._parts.crawldb.has_key_with, queues))

    def _advance(self, origin: str) -> None:
        watch = self._watches[origin]
        prefix = f"{origin}/"
        if sample := self._samples.get(origin):
            for url in sample.asked:
                self._askers[url].discard(sample)
                if not self._askers[url]:
                    del self._askers[url]
            if (reason := sample.go_on()) is not None:
                del self._samples[origin]
                self._judge(origin, watch, sample, reason)
        elif watch.after is not None:
            table = keys.RECORD if watch.moved_to else LOST.prefix
            urls = self._parts.crawldb.urls_with(prefix, watch.after, table)
            watch.after = run_slice(urls, lambda url: self._fetch_again(url, watch))
            if watch.after is None:
                self._watches[origin] = Watch(self._now() + _FIRST_GAP_S, sampled_at=watch.sampled_at)
        elif lost_url := next(self._parts.crawldb.urls_with(prefix, "", LOST.prefix), None):
            pages = random_pages(self._tx, lost_url, seed=watch.next_look_at + watch.sampled_at)
            if len(pages) > 1:
                self._samples[origin] = Sample(self._parts, pages, in_outage=bool(watch.reason))
            else:
                self._watches[origin] = Watch(0.0, sampled_at=math.inf, after="")
        else:
            del self._watches[origin]
            self._recent_losses.pop(origin, None)
            WATCHES.delete(self._tx, origin)
            return
        WATCHES.put(self._tx, origin, self._watches[origin])
        if sample := self._samples.get(origin):
            for url in sample.asked:
                self._askers.setdefault(url, set()).add(sample)

    def _judge(self, origin: str, watch: Watch, sample: Sample, reason: str) -> None:
        now = sample.answered_at
        if reason:
            if not watch.reason:
                log.warning("%s seems to be in an outage: %s", origin, reason)
                watch.since = now
            watch.reason = reason
            watch.looks += 1
            lasted_s = now - watch.since
            grace_s = self._parts.context.settings.schedule.grace_s
            if grace_s and (lasted_s < grace_s or watch.looks < _MIN_LOOKS):
                # The extra looks at each start must not widen the gap, so it is never longer than the outage so far.
                gap_s = min(_FIRST_GAP_S * 2 ** min(watch.looks - 1, 20), _FIRST_GAP_S + abs(lasted_s), DAY_S)
                # With regular gaps, each look could meet the same periodic fault, such as a nightly backup.
                watch.next_look_at = now + gap_s * Random(now).uniform(0.5, 1)
                return
        # A site that has just come back may fail again, so a page that is then still lost needs a new sample.
        is_back = watch.reason and not reason
        self._watches[origin] = watch = Watch(0.0, sampled_at=0.0 if is_back else now, after="")
        if not reason and (new_origin := sample.new_origin()):
            log.info("%s has moved to %s", origin, new_origin)
            for url, target in sample.redirects.items():
                if origin_of(target) == new_origin:
                    moves.follow(self._parts, url, target)
            # The new site is crawled before the old pages go.
            watch.moved_to = new_origin
            watch.next_look_at = now + (
                DAY_S if self._parts.peers.owns(f"{new_origin}/") else _WAIT_FOR_PEER_S
            )

    def _fetch_again(self, url: str, watch: Watch) -> None:
        old = self._tx.get(url)
        LOST.delete(self._tx, url)
        if old is None or old.slot in (Slot.HELD, Slot.REFUSED):
            return
        datum = old.copy()
        if watch.moved_to or old.requested_at <= watch.sampled_at:
            if not (old.retries or watch.moved_to):
                return  # No answer was held.
            datum.state[_CLEARED] = watch.moved_to
        if old.slot is Slot.DUE:
            lifecycle.make_due(datum, self._now())
        self._parts.records.save(url, old, datum)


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
