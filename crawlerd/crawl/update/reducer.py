"""The parts of the streaming reducer, wired together for one store and one set of settings."""

from collections.abc import Callable, Iterable

from crawlerd.crawl.messages import Lease, PendingCommit
from crawlerd.crawl.update.admission import Admission
from crawlerd.crawl.update.dedup import Duplicates
from crawlerd.crawl.update.generate import Generator
from crawlerd.crawl.update.inheritance import Inheritance
from crawlerd.crawl.update.inject import Injector
from crawlerd.crawl.update.links import Links
from crawlerd.crawl.update.outcomes import OutcomeRules
from crawlerd.crawl.update.peers import OpenPeers
from crawlerd.crawl.update.records import Records
from crawlerd.crawl.update.recrawl import Recrawler
from crawlerd.crawl.update.redirects import Redirects
from crawlerd.crawl.update.rescan import Rescanner, rescan_if_settings_changed
from crawlerd.crawl.update.visits import Visits
from crawlerd.crawl.update.widening import Widener
from crawlerd.crawl.update.writer import RecordWriter
from crawlerd.features.assets.needs import Assets
from crawlerd.features.outages.monitor import OutageMonitor
from crawlerd.features.outages.moves import Moves
from crawlerd.features.traps.budgets import Budgets
from crawlerd.features.traps.held import HeldUrls
from crawlerd.features.traps.patterns import Patterns
from crawlerd.plugins.loading import Context, Kind, load_one
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.plugins.urls.bans import Bans
from crawlerd.plugins.urls.policy import UrlPolicy
from crawlerd.plugins.urls.rules import UrlRules
from crawlerd.plugins.urls.scope import Scope
from crawlerd.store.crawldb import Host
from crawlerd.store.frontier import Frontier, Queue
from crawlerd.store.migration import Migration
from crawlerd.store.store import Store
from crawlerd.store.tables import ORIGINS, SCOPE_MARKS
from crawlerd.store.transaction import Transaction

OnQueued = Callable[[dict[Queue, float]], None]


class Reducer:
    """Owns the transaction, and makes each part with just the parts that it needs. For the update thread.

    No part is handed the reducer itself. Whoever opens one takes from it the parts that it uses.
    """

    def __init__(
        self,
        store: Store,
        context: Context,
        schemes: Iterable[str],
        open_peers: OpenPeers,
        on_queued: OnQueued = lambda queues: None,
    ) -> None:
        """`on_queued` is told of the queues that gain URLs, each with the best new sort value."""
        settings = context.settings
        now = context.now
        self.crawldb = crawldb = store.crawldb
        rules = UrlRules(context, schemes)
        outcome_rules = OutcomeRules(settings, load_one(Kind.SCHEDULE, context))
        leased: set[str] = set()
        self._on_queued = on_queued
        self.store = store
        self.context = context
        self.tx = tx = Transaction(store, settings.segments, now)
        self.meta = tx.meta
        self.reader = tx.reader
        self.chain = chain = ScoringChain.load(context, tx.meta.scoring)
        self.peers = peers = open_peers(tx, chain)
        self.frontier = Frontier(crawldb.level)

        scope = Scope(settings.scope.mode, lambda mark: SCOPE_MARKS.has(tx, mark))
        self.policy = policy = UrlPolicy(rules, scope, Bans(crawldb.bans()))
        self.admission = admission = Admission(tx, policy, peers, crawldb.grants())

        writer = RecordWriter(tx, chain, settings, leased, now)
        inheritance = Inheritance(settings, now)
        self.duplicates = Duplicates(tx, crawldb, writer, settings.dedup.mode)
        self.records = records = Records(
            tx, chain, inheritance, self.duplicates, writer, peers, self._note_new_keys, now
        )
        self.links = links = Links(records, policy, chain, inheritance, peers, settings)
        self.assets = assets = Assets(tx, records, policy, chain, peers, settings, now)
        self.redirects = Redirects(records, policy, peers)

        patterns = Patterns(tx, tx.get, settings)
        interval_s = settings.schedule.min_interval_s
        held = HeldUrls(tx, crawldb, records, self.frontier, leased, patterns, interval_s, now)
        budgets = Budgets(tx, patterns, held)
        moves = Moves(tx, records, links, policy, admission, peers)
        self.outages = OutageMonitor(tx, records, moves, settings.schedule, now)
        self.recrawler = Recrawler(tx, crawldb, records)
        self.injector = Injector(
            tx, records, policy, admission, chain, outcome_rules, leased, settings.scoring.injected, now
        )
        self.generator = Generator(
            tx,
            records,
            self.frontier,
            leased,
            policy,
            chain,
            budgets,
            assets,
            settings.generate.max_per_host,
            now,
        )
        self.visits = Visits(
            tx,
            records,
            links,
            assets,
            self.redirects,
            policy,
            admission,
            chain,
            outcome_rules,
            self.outages,
            budgets,
            now,
        )
        self.rescanner = Rescanner(
            tx, crawldb, records, links, assets, policy, outcome_rules, leased, settings, now
        )
        widener = Widener(store, tx, self.rescanner.judge_in_wider_scope)
        self.background_jobs = (
            Migration(tx).delete_some,
            self.outages.step,
            held.release_some,
            widener.widen_some,
            self.rescanner.apply_bans_some,
            self.rescanner.expand_some,
            self.rescanner.expire_some,
            self.rescanner.rescan_some,
        )
        rescan_if_settings_changed(tx.meta, settings)

    def _note_new_keys(self, keys: list[bytes]) -> None:
        if queues := self.frontier.entered(keys):
            self._on_queued(queues)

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
        for url, sitemaps in pending.sitemaps.items():
            if not self.assets.is_foreign(url):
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

    def take_back(self, leases: list[Lease]) -> None:
        """Fetch has given up these leases, so their URLs wait in the frontier again."""
        keys = [key for lease in leases if (key := self.generator.take_back(lease))]
        self.commit()
        self._note_new_keys(keys)

    def host(self, name: str) -> Host:
        return self.tx.host(name)

    def close(self) -> None:
        self.tx.close()
