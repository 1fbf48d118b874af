"""Following a site whose pages have moved for good to another origin.

A parking or sign-in service can keep the path of each URL too. So before the scope takes in a new host, a few of the
redirects' targets are fetched on trial, and are judged in place of the pages that led there. Their answers are held.
"""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from crawlerd.crawl.update.admission import Admission
from crawlerd.crawl.update.links import Links
from crawlerd.crawl.update.peers import Peers
from crawlerd.crawl.update.records import Records
from crawlerd.model import lifecycle
from crawlerd.model.records import DAY_S, CrawlDatum, Link, Slot
from crawlerd.plugins.urls.parts import host_of, origin_of, path_of
from crawlerd.plugins.urls.policy import UrlPolicy
from crawlerd.store import keys
from crawlerd.store.transaction import Transaction

TRIAL_FOR = "trial_for"  # A key of `CrawlDatum.state`: the page that redirects to this URL.
_MAX_ANCESTORS = 100
_WAIT_FOR_PEER_S = 600.0


class Moves:
    """It keeps no state. For the update thread."""

    def __init__(
        self,
        tx: Transaction,
        records: Records,
        links: Links,
        policy: UrlPolicy,
        admission: Admission,
        peers: Peers,
    ) -> None:
        self._tx = tx
        self._records = records
        self._links = links
        self._policy = policy
        self._admission = admission
        self._peers = peers

    def seeds_of(self, urls: Collection[str]) -> list[str]:
        """The seeds that lead to these URLs from the same origin, other than the URLs themselves."""
        return sorted({seed for url in urls if (seed := self._seed_of(url))}.difference(urls))

    def _seed_of(self, url: str) -> str | None:
        origin = origin_of(url)
        for _ in range(_MAX_ANCESTORS):
            if (datum := self._records.get(url)) is None:
                break
            if datum.sets_scope:
                return url if origin_of(url) == origin else None
            url = datum.parent
        return None

    def begin_trials(self, redirects: Iterable[tuple[str, str]]) -> list[str]:
        """Give a record to each target that only a seed's move could bring into the scope. Returns those targets."""
        trials = []
        for url, target in redirects:
            is_out_of_reach = self._policy.refusal(target, seed=True) or not self._peers.owns(target)
            if target in self._policy.scope or is_out_of_reach or not self._seed_of(url):
                continue
            old = self._records.get(target)
            if old and TRIAL_FOR not in old.state and not self._policy.verdict(target, old).refusal:
                continue  # The URL is in the crawl for a reason of its own.
            datum = old.copy() if old else self._records.new_record(self._link(url, target))
            if datum.slot is Slot.REFUSED:
                lifecycle.readmit(datum)
            datum.kept = True
            datum.state[TRIAL_FOR] = url
            self._records.save(target, old, datum)
            trials.append(target)
        return trials

    def end_trial(self, url: str, datum: CrawlDatum) -> None:
        del datum.state[TRIAL_FOR]
        datum.kept = False
        lifecycle.end_failures(datum)
        datum.reason = ""
        if refusal := self._policy.verdict(url, datum).refusal:
            lifecycle.refuse(datum, refusal)
        else:
            lifecycle.make_due(datum, datum.requested_at)

    def follow(self, url: str, target: str) -> None:
        """Have the target crawled, while `url` keeps its page. A seed takes the scope along, as on its first fetch."""
        datum = self._records.get(url)
        if datum is None or self._policy.rules.refusal(target, seed=datum.sets_scope):
            return
        if datum.sets_scope and target not in self._policy.scope:
            self._take_in(url, target)
            path = path_of(url)
            if self._policy.scope.mode != "prefix" and target.endswith(path):
                self._take_in(url, target.removesuffix(path) + "/")  # The whole host was in scope.
        if not self._policy.refusal(target):
            self._records.send([self._link(url, target)])

    def _take_in(self, seed: str, target: str) -> None:
        """The log of the target's visit tells a rebuild of the wider scope."""
        self._admission.follow_moved_seed(target)
        self._links.extend_scope_to(self._link(seed, target))
        if old := self._records.get(target):
            self._records.save(target, old, replace(old.copy(), sets_scope=True))

    def longest_wait_s(self, origin: str) -> float:
        return DAY_S if self._peers.owns(f"{origin}/") else _WAIT_FOR_PEER_S

    def is_crawled(self, origin: str) -> bool:
        """Whether no new URL of the origin's host waits to be fetched. That is not known of another shard's host."""
        root = f"{origin}/"
        if self._tx.meta.is_rescanning or not self._peers.owns(root):
            return False
        return not self._tx.store.crawldb.has_key_with(keys.queue_prefix(host_of(root), Slot.NEW))

    def _link(self, url: str, target: str) -> Link:
        datum = self._records.get(url) or CrawlDatum()
        return Link(target, url, datum.depth, 0.0, datum.max_depth, datum.hops + 1, datum.metadata)
