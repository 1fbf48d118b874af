"""The stages that decide, stepped by hand on real stores, so that a test chooses the order of events."""

import pytest

from crawlerd.cli.commands.config import toml_value
from crawlerd.core.messages import Lease, ParseTask, PendingCommit, Want
from crawlerd.core.workers.page import Processor
from crawlerd.engine.stages import Stages
from crawlerd.maintenance.purge import order_ban
from crawlerd.maintenance.verify.run import verify
from crawlerd.model.lifecycle import is_legal
from crawlerd.model.records import Seed, Slot
from crawlerd.model.results import Injected
from crawlerd.operations.read import Reads
from crawlerd.operations.table import ExportPages, GetExportCursor
from crawlerd.plugins.loading import Context, load
from crawlerd.plugins.protocols.base import Response
from crawlerd.plugins.scoring.ledger import Ledger
from crawlerd.search.indexing.embedded import EmbeddedWriter
from crawlerd.search.indexing.fields import DocumentMaker
from crawlerd.store import keys
from crawlerd.store.lasting_settings import SettingsSource
from crawlerd.store.store import Store
from tests.support.web import Reply, html

SCHEMES = ["http", "https"]
G = {"a": "bc", "b": "cd", "c": "ad", "d": "e", "e": ""}  # The graph of Nutch's worked examples.


def url_of(name):
    """Never resolved: a simulation makes no request."""
    return name if "://" in name else f"http://{name}.test/"


class Sim:
    def __init__(self, directory):
        self.directory = directory
        self.time_s = 1_800_000_000.0
        self.pages = {}
        self.fallback = lambda url: Reply(status=404)
        self.settings = {"scope.mode": "web", "agent.contact": "tests@example.org"}
        self.docs = {}
        self.docs_sent = 0
        self.store = None
        self._cursor = None
        self.real_index = False
        self.writer = None

    def open(self, **settings):
        """Also a restart. Two underscores in a name stand for a dot."""
        self.close()
        self.settings |= {key.replace("__", "."): value for key, value in settings.items()}
        overrides = tuple(
            f"{key}={toml_value(value)}" for key, value in self.settings.items() if value is not None
        )
        self.context = Context(
            SettingsSource(self.directory, None, overrides).load(), self.directory, lambda: self.time_s
        )
        self.store = Store(self.directory, may_create=True)
        self.reducer = None
        self.stages = stages = Stages(self.store, self.context, SCHEMES, lambda queues: None, once=False)
        self.reducer = stages.reducer
        self.generator = stages.reducer.generator
        self.inverter = stages.inverter
        self.ranker = stages.ranker
        self.processor = Processor(self.context, SCHEMES)
        maker = DocumentMaker(self.context, self.reducer.chain)
        if self.real_index:
            self.writer = EmbeddedWriter(self.context)
            self._cursor = self.writer.open(None)
        self.documents = stages.open_documents(maker, self._cursor, EmbeddedWriter(self.context))
        self.reads = Reads(self.store, lambda: self.context)
        return self

    def reopen_with_filters(self, change):
        """A restart, with the scoring filters that `change` makes of the enabled ones."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("crawlerd.plugins.scoring.chain.load", lambda *arguments: change(load(*arguments)))
            self.open()

    def close(self):
        if self.writer:
            self.writer.close()
        if self.store:
            if self.reducer:
                self.reducer.tx.close()
            self.store.close()
            self.store = None

    def add_graph(self, graph):
        for name, targets in graph.items():
            self.add_page(name, links=targets)

    def add_page(self, name, text=None, links=(), head=""):
        pairs = [(link, "link") if isinstance(link, str) else link for link in links]
        text = f"page {name}" if text is None else text
        self.pages[url_of(name)] = Reply(
            html(text, [(url_of(to), anchor) for to, anchor in pairs], head=head)
        )

    def inject(self, *names, mode="keep", **values):
        return self.reducer.injector.inject(
            [Seed(url_of(name), **values) for name in names], mode, Injected()
        )

    def report(self, lease):
        reply = self.pages.get(lease.url) or self.fallback(lease.url)
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        headers = {"content-type": reply.content_type or ""} | {
            k.lower(): v for k, v in reply.headers.items()
        }
        return self.processor.process(
            ParseTask(
                lease.url,
                lease.datum,
                self.time_s,
                0.0,
                Response(reply.status, headers, body),
            )
        )

    def commit(self, leases):
        self.reducer.commit_pending(PendingCommit([(lease, self.report(lease)) for lease in leases]))

    def ban(self, ban, lifted=False):
        order_ban(self.reducer.tx, self.reducer.admission, ban, lifted, self.time_s)
        self.reducer.commit()

    def visit(self, *names):
        """These URLs, due or not, in one commit."""
        self.commit([Lease(url_of(name), 0.0, self.datum(name), self.time_s) for name in names])

    def frontier(self):
        with self.store.crawldb.level.iterator(prefix=keys.FRONTIER, include_value=False) as rows:
            return sorted(map(keys.split_frontier_key, rows), key=lambda row: -row[2])

    def take(self, queue, count=1):
        (supply,) = self.generator.take([Want(queue, count, frozenset())])
        self.reducer.commit()
        return supply.leases

    def crawl(self, limit=10**9):
        """Best first, a commit for each page, until nothing is due. Returns the order."""
        order = []
        while len(order) < limit:
            self.tend()
            if not (waiting := self.frontier()):
                break
            leases = self.take((waiting[0][0], Slot(waiting[0][1])))
            self.commit(leases)
            order += [lease.url for lease in leases]
        self.settle()
        assert all(is_legal(d.status, d.slot, d.live) for _, d in self.store.crawldb.items())
        return order

    def recrawl(self, days=100):
        self.time_s += days * 86_400
        return self.crawl()

    def tend(self):
        while self.stages.step_background():
            pass

    def settle(self):
        """Let the followers catch up. `docs` plays the index."""
        while True:
            self.tend()
            while self.inverter.step() or (self.ranker.in_chain and self.ranker.step()):
                pass
            if (shipment := self.documents.next_shipment(hurry=True)) is None:
                if self.reducer.meta.purge is None:
                    return
                continue
            if self.writer:
                self.writer.write(shipment.docs, shipment.deletes)
                if shipment.walk_ended:
                    self.writer.delete_stale(self.documents.cursor.epoch)
                self.writer.commit(str(self.documents.cursor))
            self.docs_sent += len(shipment.docs)
            self.docs |= {doc["id"]: doc for doc in shipment.docs}
            stale = (
                [u for u, d in self.docs.items() if d["epoch"] != self.documents.cursor.epoch]
                if shipment.walk_ended
                else []
            )
            for url in shipment.deletes + stale:
                self.docs.pop(url, None)
            self._cursor = self.reducer.meta.cursors["embedded"] = str(self.documents.cursor)

    def upgrade_some(self):
        work = self.stages.upgrader.plan()
        self.stages.upgrader.apply(
            [ref for _, ref in work], [self.processor.process(task) for task, _ in work]
        )

    def export_since(self, cursor):
        """The URLs that changed, and the next cursor."""
        next_cursor = GetExportCursor().run(self.reads)
        return [row["url"] for row in ExportPages(since=cursor).run(self.reads).rows], next_cursor

    def problems(self):
        return [
            f"{row['store']}: {row['problem']} ({row['url']})"
            for row in verify(self.store, self.context).problems
        ]

    def compact(self, keep_versions=1):
        self.stages.compactor.begin(keep_versions)
        self.settle()

    def state(self):
        """What must not depend on crashes, rebuilds or compaction."""
        records = dict(self.store.crawldb.items())
        ledger = Ledger(self.store.meta().scoring["opic"])
        return {
            "records": {
                url: (
                    datum.status.replace("notmodified", "fetched"),
                    datum.depth,
                    datum.duplicate_of,
                    self.inlinks(url),
                )
                for url, datum in records.items()
            },
            "texts": {
                url: self.reducer.tx.reader.parse(datum.page).text
                for url, datum in records.items()
                if datum.live
            },
            "cash": round(
                sum(ledger.read(datum)[0] for datum in records.values()) + ledger.totals["pool"], 6
            ),
        }

    def datum(self, name):
        return self.store.crawldb.get(url_of(name))

    def row(self, name):
        return self.reads.record(url_of(name))

    def column(self, field):
        rows = self.reads.records()["rows"]
        return {row["url"].removeprefix("http://").removesuffix(".test/"): row[field] for row in rows}

    def inlinks(self, name):
        return sorted(tuple(inlink) for inlink in self.store.linkdb.inlinks(url_of(name)))
