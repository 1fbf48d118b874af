"""The parts of the streaming reducer, wired together for one store and one set of settings."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from crawlerd.core.messages import Lease, PendingCommit
from crawlerd.core.update.admission import Admission
from crawlerd.core.update.dedup import Duplicates
from crawlerd.core.update.generate import Generator
from crawlerd.core.update.hooks import Hooks
from crawlerd.core.update.inheritance import Inheritance
from crawlerd.core.update.inject import Injector
from crawlerd.core.update.links import Links
from crawlerd.core.update.outcomes import OutcomeRules
from crawlerd.core.update.peers import OpenPeers
from crawlerd.core.update.records import Records
from crawlerd.core.update.recrawl import Recrawler
from crawlerd.core.update.redirects import Redirects
from crawlerd.core.update.rescan import Rescanner, rescan_if_settings_changed
from crawlerd.core.update.visits import Visits
from crawlerd.core.update.widening import Widener
from crawlerd.core.update.writer import RecordWriter
from crawlerd.plugins.loading import Context, Kind, load_one
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.plugins.urls.bans import Bans
from crawlerd.plugins.urls.parts import host_of
from crawlerd.plugins.urls.policy import UrlPolicy
from crawlerd.plugins.urls.rules import UrlRules
from crawlerd.plugins.urls.scope import Scope
from crawlerd.store.crawldb import Failure, Host
from crawlerd.store.frontier import Frontier, Queue
from crawlerd.store.migration import Migration
from crawlerd.store.store import Store
from crawlerd.store.tables import ORIGINS, SCOPE_MARKS
from crawlerd.store.transaction import Transaction

OnQueued = Callable[[dict[Queue, float]], None]


class BaseParts:
    """The transaction, and the parts that change records without asking any feature. Features are built on these."""

    def __init__(
        self,
        store: Store,
        context: Context,
        schemes: Iterable[str],
        open_peers: OpenPeers,
        on_queued: OnQueued,
    ) -> None:
        """`on_queued` is told of the queues that gain URLs, each with the best new sort value."""
        settings = context.settings
        now = context.now
        rules = UrlRules(context, schemes)
        self._on_queued = on_queued
        self.store = store
        self.context = context
        self.crawldb = crawldb = store.crawldb
        self.leased: set[str] = set()
        self.tx = tx = Transaction(store, settings.segments, now)
        self.meta = tx.meta
        self.reader = tx.reader
        self.chain = chain = ScoringChain.load(context, tx.meta.scoring)
        self.peers = peers = open_peers(tx, chain)
        self.frontier = Frontier(crawldb.level)

        scope = Scope(settings.scope.mode, lambda mark: SCOPE_MARKS.has(tx, mark))
        self.policy = policy = UrlPolicy(rules, scope, Bans(crawldb.bans()))
        self.admission = Admission(tx, policy, peers, crawldb.grants())

        self.privacy = privacy = store.indexed_privacy(settings)
        writer = RecordWriter(tx, chain, settings, self.leased, now)
        inheritance = Inheritance(settings, now)
        self.duplicates = Duplicates(tx, crawldb, writer, settings.dedup.mode, privacy)
        self.records = Records(
            tx, chain, inheritance, self.duplicates, writer, peers, self._note_new_keys, now, privacy
        )
        self.links = Links(self.records, policy, chain, inheritance, peers, settings)

    def _note_new_keys(self, keys: list[bytes]) -> None:
        if queues := self.frontier.entered(keys):
            self._on_queued(queues)


class Reducer(BaseParts):
    """Makes each part with just the parts that it needs. For the update thread. `features/wiring.py` opens one."""

    def __init__(
        self,
        store: Store,
        context: Context,
        schemes: Iterable[str],
        open_peers: OpenPeers,
        on_queued: OnQueued,
        make_hooks: Callable[[BaseParts], Hooks],
    ) -> None:
        super().__init__(store, context, schemes, open_peers, on_queued)
        settings = context.settings
        now = context.now
        tx = self.tx
        records = self.records
        policy = self.policy
        chain = self.chain
        rules = OutcomeRules(settings, load_one(Kind.SCHEDULE, context))
        self.hooks = hooks = make_hooks(self)
        self.redirects = Redirects(records, policy, self.peers)
        self.recrawler = Recrawler(tx, self.crawldb, records)
        self.injector = Injector(
            tx, records, policy, self.admission, chain, rules, self.leased, settings.scoring.injected, now
        )
        self.generator = Generator(
            tx, records, self.frontier, self.leased, policy, chain, hooks, settings.generate.max_per_host, now
        )
        self.visits = Visits(
            tx, records, self.links, self.redirects, policy, self.admission, chain, rules, hooks, now
        )
        self.rescanner = Rescanner(
            tx, self.crawldb, records, self.links, hooks, policy, rules, self.leased, settings, now
        )
        self.background_jobs = (
            Migration(tx).step,
            *hooks.jobs,
            Widener(store, tx, self.rescanner.judge_in_wider_scope).widen_some,
            self.rescanner.apply_bans_some,
            self.rescanner.expand_some,
            self.rescanner.expire_some,
            self.rescanner.rescan_some,
        )
        rescan_if_settings_changed(tx.meta, settings, hooks.rules)

    def commit(self) -> None:
        self.records.commit()

    def commit_pending(self, pending: PendingCommit) -> None:
        """Commit all that fetch and parse have brought since the last time."""
        for name, origin in pending.origins.items():
            ORIGINS.put(self.tx, name, origin)
        for name, (not_before, crawl_delays) in pending.waits.items():
            host = self.tx.edit_host(name)
            host.not_before = not_before
            host.crawl_delays = crawl_delays
        for name, failure in pending.failures.items():
            self._note_failure(name, failure)
        for url, sitemaps in pending.sitemaps.items():
            self.links.add_sitemaps(url, sitemaps)
        freed: dict[Queue, float] = {}
        for lease, report in pending.visits:
            if lease.is_guess:
                self.links.add_sitemaps(lease.datum.sitemap_of, [lease.url])
                self.records.deliver(lease.url)
            else:
                freed |= self.generator.end_lease(lease)
            self.visits.add(lease, report)
        self.visits.commit()
        if freed:
            self._on_queued(freed)

    def _note_failure(self, origin: str, failure: Failure | None) -> None:
        name = host_of(f"{origin}/")
        known = self.tx.host(name).failures.get(origin)
        if failure and (known or failure.is_proof):
            self.tx.edit_host(name).failures[origin] = replace(failure, since=(known or failure).since)
        elif known:
            del self.tx.edit_host(name).failures[origin]

    def take_back(self, leases: list[Lease]) -> None:
        """Fetch has given up these leases, so their URLs wait in the frontier again."""
        keys = [key for lease in leases if (key := self.generator.take_back(lease))]
        self.commit()
        self._note_new_keys(keys)

    def host(self, name: str) -> Host:
        return self.tx.host(name)

    def close(self) -> None:
        self.tx.close()
