"""Holding back the URLs of barren groups, sampling them, and releasing them when a group turns out well."""

import time

from crawlerd import lifecycle
from crawlerd.model import SLICE_S, CrawlDatum, Slot
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.tables import TO_RELEASE
from crawlerd.store.transaction import Transaction
from crawlerd.store.yields import write_counts
from crawlerd.update.records import Records
from crawlerd.update.yields.judge import HELD, Group, Groups, Judge, promise_of
from crawlerd.update.yields.learner import Learner
from crawlerd.update.yields.sampler import Sampler
from crawlerd.urls.parts import host_of

_FIRST_GAP = 4
_LEAST_TRIALS = 8
_TRIAL_ROOM = 1000
_UNTRIED_WEIGHT = 5  # A URL of a shape that has never been tried brings the next sample this much nearer.
_DEMOTION_RATIO = 4  # A smaller fall of a URL's promise is not worth moving its frontier key for.


class YieldGate:
    """Has the last word on a URL's first request. For the update thread."""

    def __init__(
        self,
        tx: Transaction,
        crawldb: CrawlDb,
        records: Records,
        judge: Judge,
        learner: Learner,
        sampler: Sampler,
    ) -> None:
        self._tx = tx
        self._crawldb = crawldb
        self._records = records
        self._judge = judge
        self._learner = learner
        self._sampler = sampler
        # By host: the leases of doubtful groups, each with its weight.
        self._trials: dict[str, dict[str, int]] = {}
        # The trials whose leases were given back. A sample would not be chosen a second time.
        self._postponed: set[str] = set()
        if not tx.meta.learns_yields:  # What an earlier release held back is judged again.
            tx.meta.learns_yields = True
            if tx.meta.by_status:
                tx.meta.request_rescan(full=True)

    def put_off(self, url: str, old: CrawlDatum, host_is_new: bool) -> CrawlDatum | None:
        """The changed record of a URL that is held back, or moved behind better ones. None if its turn has come."""
        was_postponed = url in self._postponed
        self._postponed.discard(url)
        if self._judge.exemption(url, old):
            return None
        groups = self._judge.groups(self._judge.form_of(url), old, host_is_new)
        if was_postponed:
            self._note_trial(url, groups)
            return None
        objector = self._judge.objector(groups)
        promise = promise_of(url, groups)
        # Samples, too, wait for the better URLs. But no factor moves a sort value of 0, and a URL whose frontier
        # key stays as it is would never be offered to its host again.
        if old.sort > 0 and promise * _DEMOTION_RATIO <= old.promise:
            datum = old.copy()
            datum.promise = promise
            lifecycle.park(datum)
            # If an untried group turns out well, its URLs get back the places that the scoring chain gave them.
            if not groups.own.counts.tries:
                self._await_useful_page(groups.own)
            return datum
        if (
            self._sampler.takes(url)
            or objector is None
            or self._judge.is_new_among_views(url, objector)
            or self._is_sample(objector, groups)
        ):
            self._learner.note_paths(url)
            self._note_trial(url, groups)
            return None
        datum = old.copy()
        lifecycle.hold(datum, self._judge.reason(objector))
        if not self._judge.is_over_limit(objector):
            self._sampler.note_held(url, objector.key)
        return datum

    def _await_useful_page(self, group: Group) -> None:
        """Have the group's next useful page start a pass of `release_some`."""
        if not group.counts.skipped:
            group.counts.skipped = 1
            write_counts(self._tx, group.key, group.counts)

    def _note_trial(self, url: str, groups: Groups) -> None:
        """The more useful pages a group has had, the more of its URLs may be leased at once."""
        own = groups.own
        is_unproven = groups.parameters > 0 and not own.is_good
        if is_unproven or any(group.counts.tries and not group.is_good for group in groups.all):
            weight = _TRIAL_ROOM // (_LEAST_TRIALS + own.counts.useful)
            self._trials.setdefault(host_of(url), {})[url] = weight

    def awaits_answers(self, host: str) -> bool:
        """Whether the host's leases should pause. A fast host would else fetch a whole group before its first verdict."""
        return host in self._trials and sum(self._trials[host].values()) >= _TRIAL_ROOM

    def postpone_trial(self, url: str) -> None:
        """The URL's lease is about to end with no visit. If it is a trial, it is let through when it comes again."""
        if url in self._trials.get(host_of(url), ()):
            self._postponed.add(url)

    def end_lease(self, url: str) -> bool:
        """Returns whether the host's leases may have been waiting for this one."""
        host = host_of(url)
        self._sampler.note_answer(host)
        trials = self._trials.get(host)
        if trials is None or trials.pop(url, None) is None:
            return False
        if not trials:
            del self._trials[host]
        return True

    def _is_sample(self, group: Group, groups: Groups) -> bool:
        """Each barren sample widens the gap to the next. So the samples of an endless group come to an end."""
        if not self._judge.is_barren(group) or self._judge.is_over_limit(group):
            return False
        counts = group.counts
        is_untried = not groups.own.counts.tries and group in groups.broad
        counts.skipped += _UNTRIED_WEIGHT if is_untried else 1
        is_sample = counts.skipped > _FIRST_GAP + counts.gap // 2
        if is_sample:
            counts.skipped = 1  # It stays above 0, which says that there are URLs to release.
        write_counts(self._tx, group.key, counts)
        if not groups.own.counts.skipped and groups.own.counts.tries and groups.own is not group:
            groups.own.counts.skipped = 1  # If this group turns out well, it overrules the broader one.
            write_counts(self._tx, groups.own.key, groups.own.counts)
        return is_sample

    def release_some(self) -> bool:
        """A slice of the pass over an origin one of whose groups has opened again. Returns whether there was any."""
        origin, after = next(TO_RELEASE.items(self._crawldb), ("", ""))
        if not origin:
            return False
        deadline = time.monotonic() + SLICE_S
        for url, datum in self._crawldb.items(after or origin):
            if url.startswith(f"{origin}/"):
                self._release(url, datum)
            elif url > f"{origin}/":
                break
            if time.monotonic() > deadline:
                TO_RELEASE.put(self._tx, origin, url)
                return True
        TO_RELEASE.delete(self._tx, origin)
        return True

    def _release(self, url: str, stored: CrawlDatum) -> None:
        if not (_is_held(stored) or _is_demoted(stored)):
            return
        old = self._records.get(url)
        if old is None or not (_is_held(old) or _is_demoted(old)):
            return
        host_is_new = not self._tx.host(host_of(url)).requested
        groups = self._judge.groups(self._judge.form_of(url), old, host_is_new)
        if objector := self._judge.objector(groups):
            if _is_held(old) and not self._judge.is_over_limit(objector):
                # One useful page was not enough, so the group's next one must bring another pass.
                self._await_useful_page(objector)
                self._sampler.note_held(url, objector.key)
            return
        datum = old.copy()
        datum.promise = promise_of(url, groups)
        if _is_held(old):
            lifecycle.release(datum)
        elif datum.promise < old.promise * _DEMOTION_RATIO:
            return
        self._records.save(url, old, datum)


def _is_held(datum: CrawlDatum) -> bool:
    return datum.slot is Slot.HELD and datum.reason.startswith(HELD)


def _is_demoted(datum: CrawlDatum) -> bool:
    return datum.slot is Slot.NEW and datum.promise < 1 and not datum.requested_at
