"""Watching each origin whose pages have begun to answer badly, until it is clear whether the site is in an outage.

1. A good page answers 404, or seems to have been replaced. Its answer is logged but held: the stored page stays.
2. The origin's next answers are the evidence. If no recrawl is queued, a witness is fetched early.
3. If the site turns out well, the held answers are released, and take effect as they are.
4. If not, it is an outage. Held pages keep their documents for the grace period. One of the pages is fetched
   again after a minute, and then at doubling intervals.
5. When such a page answers well, every URL that the outage touched is made due.

A ban in robots.txt or a noindex is never held. It opens a watch all the same, for the sake of steps 4 and 5.
"""

import logging
import math
from collections.abc import Callable, Container

from crawlerd import lifecycle
from crawlerd.config import Schedule
from crawlerd.model import DAY_S, CrawlDatum, Outcome, Slot, Status
from crawlerd.store import keys
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.transaction import Transaction
from crawlerd.store.watches import RECOVERIES, WATCHES, Outage, Recovery, Watch, outage_of
from crawlerd.update.outage import verdicts
from crawlerd.update.outage.second_looks import FIRST_LOOK_AFTER_S, SecondLooks
from crawlerd.update.outage.signs import Kind, Sign, SignReader, is_at_stake
from crawlerd.update.outage.verdicts import Verdict
from crawlerd.update.outage.witnesses import Witnesses
from crawlerd.update.outcomes import OutcomeRules
from crawlerd.update.records import Records
from crawlerd.urls.parts import host_of, origin_of

log = logging.getLogger(__name__)
_MAX_HELD = 1000  # Any further held page is simply fetched again at its next retry.
_ORIGINS_PER_SLICE = 20
_HELD_KINDS = (Kind.MISSING, Kind.REPLACED, Kind.OUTAGE_PAGE)


class OutageMonitor:
    """Owns the crawldb's watches. For the update thread, but any thread may call `outages`."""

    def __init__(
        self,
        tx: Transaction,
        crawldb: CrawlDb,
        records: Records,
        outcome_rules: OutcomeRules,
        leased: Container[str],
        schedule: Schedule,
        now: Callable[[], float],
    ) -> None:
        self._tx = tx
        self._crawldb = crawldb
        self._records = records
        self._outcome_rules = outcome_rules
        self._leased = leased
        self._signs = SignReader(tx)
        self._witnesses = Witnesses(tx, crawldb, leased)
        self._second_looks = SecondLooks(tx, crawldb, records, now)
        self._longest_watch_s = schedule.grace_s + schedule.interval_s
        self._now = now
        self._released: list[str] = []
        # For each watched origin, when `step` is to attend to it. A new run attends to all of them at once.
        self._due_at: dict[str, float] = {}
        self._outages: dict[str, Outage] = {}
        for origin, watch in WATCHES.items(crawldb):
            self._due_at[origin] = 0.0
            if watch.is_outage:
                self._outages[origin] = outage_of(origin, watch)

    def outages(self) -> list[Outage]:
        return list(self._outages.values())

    def take_released(self) -> list[str]:
        """The URLs whose held answers are now to take effect."""
        released = self._released
        self._released = []
        return released

    def weigh(self, old: CrawlDatum, outcome: Outcome, may_hold: bool = True) -> bool:
        """Count an answer as evidence. Returns whether it is to be held."""
        if old.page is None and not self._due_at:
            return False  # This is the usual case in a first crawl, so it is kept quick.
        if old.slot is Slot.REFUSED:  # The URL left the crawl while it was in flight.
            return False
        self._second_looks.hear(outcome)
        url = outcome.url
        origin = origin_of(url)
        watch = WATCHES.get(self._tx, origin) if origin in self._due_at else None
        sign = self._signs.sign_of(old, outcome, watch)
        if sign.kind is Kind.NEUTRAL or (sign.kind in _HELD_KINDS and not may_hold):
            return False
        if watch is not None and watch.is_outage:
            if not verdicts.ends_outage(watch, url, old, sign):
                if sign.replacement is not None:
                    self._follow_up(origin, watch)
                return sign.kind in _HELD_KINDS and self._has_grace_left(old, outcome)
            self._end_outage(origin, watch, outcome)
            watch = None
        if sign.kind is Kind.GOOD or _has_returned(old, sign, watch):
            if watch is not None and (sign.kind is Kind.GOOD or url in watch.examples):
                watch.good_answers += 1
                self._decide(origin, watch, verdicts.verdict(watch))
            return False
        is_held = sign.kind in _HELD_KINDS and self._has_grace_left(old, outcome)
        if watch is None:
            watch = Watch(outcome.at)
            if is_held and not self._witnesses.exist_for(url):
                is_held = False  # Nothing can tell this from the page's removal.
        if is_held and len(watch.held) < _MAX_HELD and url not in watch.held:
            watch.held.append(url)
        if sign.kind is not Kind.OUTAGE_PAGE and url not in watch.examples:
            verdicts.count_suspect(watch, url, sign)
        self._decide(origin, watch, verdicts.verdict(watch))
        if url in self._released:  # This very answer has shown the site to be well.
            self._released.remove(url)
            return False
        return is_held

    def _follow_up(self, origin: str, watch: Watch) -> None:
        """After a page has given a new text during an outage, another page must show at once what that means."""
        WATCHES.put(self._tx, origin, watch)
        if watch.rewritten:
            self._due_at[origin] = 0.0

    def _has_grace_left(self, old: CrawlDatum, outcome: Outcome) -> bool:
        return not self._outcome_rules.would_confirm(old, outcome.at)

    def _decide(self, origin: str, watch: Watch, verdict: Verdict) -> None:
        if verdict is Verdict.SITE_IS_WELL:
            self._released += watch.held
            if watch.missing >= verdicts.ENOUGH_SUSPECTS:
                self._second_looks.begin(watch.examples[0], watch.since)
            self._forget(origin)
        elif verdict is Verdict.OUTAGE and self._is_lone_loss(watch):
            self._second_looks.begin(watch.examples[0], watch.since)
            self._forget(origin)
        elif verdict is Verdict.OUTAGE:
            log.warning("%s seems to be in an outage: %s", origin, watch.reason)
            watch.held = []
            self._plan_next_look(origin, watch)
        else:
            WATCHES.put(self._tx, origin, watch)
            self._due_at[origin] = 0.0

    def _is_lone_loss(self, watch: Watch) -> bool:
        """Whether the origin's only page has left search, by its own answer."""
        datum = self._records.get(watch.examples[0])
        if watch.suspects > 1 or watch.asked or datum is None:
            return False
        return not is_at_stake(datum) and datum.status is not Status.BLOCKED

    def _end_outage(self, origin: str, watch: Watch, outcome: Outcome) -> None:
        log.info("%s is well again", origin)
        self._forget(origin)
        began_at = watch.since
        if unfinished := RECOVERIES.get(self._tx, origin):
            began_at = min(began_at, unfinished.began_at)
        RECOVERIES.put(self._tx, origin, Recovery(began_at, outcome.at, outcome.url))

    def erase(self, url: str) -> None:
        """Keep nothing of a purged page: neither its URL, nor hashes that may be of its words."""
        self._second_looks.forget(url)
        origin = origin_of(url)
        if (watch := WATCHES.get(self._tx, origin)) is None:
            return
        watch.replacements = []
        for urls in (watch.examples, watch.held, watch.asked, watch.rewritten):
            urls[:] = [each for each in urls if each != url]
        watch.examples = watch.examples or watch.held[:1] or watch.asked[:1]
        if watch.examples:
            WATCHES.put(self._tx, origin, watch)
        else:
            self._forget(origin)

    def _forget(self, origin: str) -> None:
        if self._due_at.pop(origin, None) is not None:
            self._outages.pop(origin, None)
            WATCHES.delete(self._tx, origin)

    def step(self) -> bool:
        """Fetch witnesses, and look again at origins in an outage. Returns whether it changed anything."""
        now = self._now()
        # A time that lies further ahead than any gap was set before the clock went back.
        due = [origin for origin, at in self._due_at.items() if not now < at <= now + DAY_S]
        attended = 0
        for origin in due:
            watch = WATCHES.get(self._tx, origin)
            assert watch is not None
            if watch.is_outage:
                self._look(origin, watch)
            elif not self._awaits_answers(origin, watch):
                self._hear_witness(origin, watch)
            else:
                continue
            attended += 1
            if attended == _ORIGINS_PER_SLICE:
                break
        return self._second_looks.step() or attended > 0

    def _awaits_answers(self, origin: str, watch: Watch) -> bool:
        """Whether evidence is on its way without a further request."""
        if watch.asked and (witness := self._records.get(watch.asked[-1])) and witness.slot.in_frontier:
            return True
        recrawls = self._crawldb.has_key_with(keys.queue_prefix(host_of(f"{origin}/"), Slot.RECRAWL))
        return recrawls and watch.suspects < verdicts.ENOUGH_SUSPECTS

    def _hear_witness(self, origin: str, watch: Watch) -> None:
        witness = None
        if not verdicts.has_heard_enough(watch):
            witness = self._witnesses.choose(watch)
        if witness is None:
            self._decide(origin, watch, verdicts.final_verdict(watch))
            return
        self._fetch_first(witness)
        watch.asked.append(witness)
        WATCHES.put(self._tx, origin, watch)

    def _look(self, origin: str, watch: Watch) -> None:
        if watch.looks and self._now() - watch.since > self._longest_watch_s:
            self._forget(origin)  # The change has lasted, and the pages' own schedules take over.
            return
        pages = verdicts.pages_to_look_at(watch)
        pages = [url for url in pages if url not in watch.rewritten] or pages
        self._fetch_first(pages[watch.looks % len(pages)])
        if self._now() < watch.next_look_at <= self._now() + DAY_S:
            # An extra look, as at a start, does not widen the gaps.
            self._due_at[origin] = watch.next_look_at
        else:
            watch.looks += 1
            self._plan_next_look(origin, watch)

    def _plan_next_look(self, origin: str, watch: Watch) -> None:
        gap_s = min(math.ldexp(FIRST_LOOK_AFTER_S, min(watch.looks, 20)), DAY_S)
        watch.next_look_at = self._now() + gap_s
        WATCHES.put(self._tx, origin, watch)
        self._due_at[origin] = watch.next_look_at
        self._outages[origin] = outage_of(origin, watch)

    def _fetch_first(self, url: str) -> None:
        old = self._records.get(url)
        if old is not None and old.slot not in (Slot.REFUSED, Slot.HELD) and url not in self._leased:
            datum = old.copy()
            lifecycle.put_first(datum, self._now())
            self._records.save(url, old, datum)


def _has_returned(old: CrawlDatum, sign: Sign, watch: Watch | None) -> bool:
    """Whether a URL that had lost its page gives a new one, which is not what has replaced other pages."""
    if sign.replacement is None or is_at_stake(old):
        return False
    return watch is None or verdicts.twin_of(watch, sign.replacement) is None
